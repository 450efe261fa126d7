//! Ranks on two nodes.

use super::{SAVER, SAVER_SCRIPT};
use crate::support::{Cluster, wait_until};

#[test]
fn ranks_know_their_places_and_meet_at_the_first_node() {
    let Some(cluster) = Cluster::start("") else { return };
    let sweep = "command: echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK $SLURMD_NODENAME \
                 $CUDA_VISIBLE_DEVICES $MASTER_ADDR {rank}; echo $MASTER_PORT >> ports\n\
                 shell: true\nranks: 4\nnodes: 2";
    cluster.run(sweep, "--on slurm").exits(0);
    let logs = [0, 1, 2, 3].map(|rank| cluster.stoker(&format!("logs --rank {rank}")).stdout);
    assert_eq!(
        logs.concat(),
        "0/4 0/2 0 node1 0,1 node1 0\n1/4 1/2 0 node1 0,1 node1 1\n\
         2/4 0/2 1 node2 0,1 node1 2\n3/4 1/2 1 node2 0,1 node1 3\n"
    );
    let ports = cluster.sorted_lines("ports");
    assert!(ports[0].parse::<u16>().is_ok() && ports == [&*ports[0]; 4], "{ports:?}");
}

#[test]
fn one_failed_rank_ends_them_all_gently() {
    let Some(cluster) = Cluster::start("") else { return };
    let fail = "if [ $RANK = 3 ]; then until [ -e started-0 -a -e started-1 -a -e started-2 ]; do sleep 0.05; done\n\
                echo bad batch; exit 7; fi\n";
    cluster.write("saver.sh", format!("{fail}{SAVER_SCRIPT}"));
    let sweep = format!("{SAVER}params: {{i: '{{rank}}'}}\nranks: 4\nnodes: 2");
    cluster.run(&sweep, "--on slurm").exits(1).says("rank 3 exited with 7: bad batch");
    assert_eq!(cluster.shell("cat .stoker/runs/*/saved"), "TERM\n".repeat(3));
}

#[test]
fn a_requeue_and_a_cancel_reach_every_rank() {
    let Some(cluster) = Cluster::start("") else { return };
    cluster.write("saver.sh", SAVER_SCRIPT);
    let sweep = format!("{SAVER}params: {{i: '{{rank}}'}}\nranks: 2\nnodes: 2");
    cluster.run(&sweep, "--on slurm --detach").exits(0);
    let attempts = || cluster.read("started-0") + &cluster.read("started-1");
    wait_until("both have begun", || attempts() == "1\n1\n");
    cluster.shell("scontrol requeue 1");
    wait_until("both have begun again", || attempts() == "2\n2\n");
    cluster.stoker("cancel --all").exits(0).says("cancelled 1 run");
    assert_eq!(cluster.shell("cat .stoker/runs/*/saved"), "TERM\n".repeat(4));
    cluster.stoker("show").says("requeued by Slurm");
}
