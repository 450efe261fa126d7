//! The ways in which a worker ends before its runs do.

use rustix::process::Signal;

use super::{PREEMPTING, SAVER, SAVER_SCRIPT, URGENT_JOB, outcomes, pool, wait_for_notice_steps};
use crate::support::{Cluster, GATED, signal, wait_until};

/// Starts two runs of `SAVER` with these keys and flags, and leaves no launcher.
fn submit(settings: &str, keys: &str, flags: &str) -> Option<Cluster> {
    let cluster = Cluster::with_gpus(24000, settings)?;
    cluster.write("saver.sh", SAVER_SCRIPT);
    let sweep = format!("{SAVER}grid: {{i: [1, 2]}}\nmemory: 1000\n{}", pool(keys));
    let launcher = cluster.launch(&sweep, &format!("--on slurm {flags}"));
    wait_for_attempts(&cluster, "1\n1\n");
    launcher.kill();
    Some(cluster)
}

#[track_caller]
fn wait_for_attempts(cluster: &Cluster, attempts: &str) {
    let begun = || cluster.read("started-1") + &cluster.read("started-2");
    wait_until(&format!("the attempts are {attempts:?}"), || begun() == attempts);
}

/// Each has had one TERM, and then succeeded without a retry to spend.
fn both_go_on_after(cluster: &Cluster, outcome: &str) {
    wait_for_attempts(cluster, "2\n2\n");
    cluster.write("go", "");
    cluster.stoker("wait").exits(0);
    for i in [1, 2] {
        assert_eq!(outcomes(cluster, &format!("--where i={i}")), [outcome, "succeeded"]);
    }
    assert_eq!(cluster.shell("cat .stoker/runs/*/saved"), "TERM\nTERM\n");
}

/// Two workers, each with one run. Returns the `i` of the first one's, and its processes.
fn first_of_two(cluster: &Cluster) -> (usize, Vec<u32>) {
    let i = cluster.column("job").split(' ').position(|job| job == "1").unwrap() + 1;
    (
        i,
        cluster
            .workers()
            .into_iter()
            .chain(cluster.supervisors())
            .filter(is_in_first_job)
            .collect(),
    )
}

fn is_in_first_job(pid: &u32) -> bool {
    stoker_host::process::variable(*pid, "SLURM_JOB_ID").is_some_and(|id| id == "1")
}

#[test]
fn at_the_time_limit_a_run_goes_on_if_it_can_resume_and_otherwise_fits_no_worker() {
    let Some(cluster) = Cluster::start("") else { return };
    cluster.write("saver.sh", SAVER_SCRIPT);
    let sweep = format!(
        "{SAVER}gpus: 0\nslurm: {{workers: 1, time: 1m}}\nexperiments:\n\
         - {{name: resumes, params: {{i: 1}}, resume: {{again: true}}}}\n- {{name: endless, params: {{i: 2}}}}"
    );
    let launcher = cluster.launch(&sweep, "--on slurm -j 2");
    wait_for_attempts(&cluster, "1\n1\n");
    launcher.kill();
    wait_for_attempts(&cluster, "2\n1\n");
    cluster.write("go", "");
    cluster.stoker("wait").exits(1).says("fits no worker: it takes longer than one lasts");
    assert_eq!(outcomes(&cluster, "resumes"), ["reached Slurm's time limit", "succeeded"]);
    assert_eq!(cluster.shell("cat .stoker/runs/*/saved"), "TERM\nTERM\n");
}

#[test]
fn a_run_that_is_known_to_be_long_waits_for_a_fresh_worker() {
    let Some(cluster) = Cluster::with_gpus(24000, "") else { return };
    // The first outlasts the tenth of its time for which a worker is fresh.
    cluster.write("train.sh", "echo $2 ${SLURM_RESTART_COUNT:-0} >> seen; exec train --delay 0 --seconds $(($2 == 1 ? 6 : 0))");
    let sweep = format!(
        "command: sh train.sh\n{}experiments:\n\
         - {{name: short, params: {{epochs: 1}}, priority: 1}}\n- {{name: long, params: {{epochs: 100}}}}",
        pool("workers: 1, time: 1m")
    );
    cluster.run(&sweep, "--on slurm -j 1").exits(0);
    assert_eq!(cluster.read("seen"), "1 0\n100 1\n");
}

#[test]
fn a_preempted_worker_comes_back_also_where_the_site_would_cancel_it() {
    let settings = format!("{PREEMPTING}PartitionName=harsh Nodes=node[1-2] PreemptMode=CANCEL");
    let Some(cluster) = submit(&settings, "workers: 1, partition: harsh", "") else { return };
    cluster.shell(URGENT_JOB);
    both_go_on_after(&cluster, "preempted by Slurm");
}

#[test]
fn a_worker_makes_way_when_the_grace_begins() {
    let Some(cluster) = submit(PREEMPTING, "workers: 1, partition: patient", "") else { return };
    wait_for_notice_steps(&cluster, 1);
    cluster.shell(URGENT_JOB);
    both_go_on_after(&cluster, "preempted by Slurm");
}

#[test]
fn a_cancelled_worker_leaves_its_run_to_the_other_and_the_last_takes_the_runs_with_it() {
    let Some(cluster) = submit("", "workers: 2", "-j 1") else { return };
    let (i, _) = first_of_two(&cluster);
    cluster.shell("scancel 1");
    cluster.wait_for_reason("cancelled in Slurm");
    cluster.stoker(&format!("cancel --where i={}", 3 - i)).exits(0);
    wait_until("it has begun again", || cluster.read(&format!("started-{i}")) == "2\n");

    let launcher = cluster.spawn("resume");
    cluster.shell("scancel 2");
    launcher.wait().omits("submitted");
    cluster.wait_for_states("cancelled cancelled");
    assert_eq!(cluster.tasks("%T"), "CANCELLED CANCELLED");
}

#[test]
fn the_run_of_a_dead_node_is_taken_over_once_slurm_shows_its_job_gone() {
    let Some(cluster) = submit("", "workers: 2, worker_gpus: 1, options: --exclusive", "-j 1")
    else {
        return;
    };
    let (i, processes) = first_of_two(&cluster);
    // A node that dies gives its processes no time to write anything.
    processes.into_iter().for_each(|pid| signal(pid, Signal::STOP));
    cluster.stoker("ls").exits(0);
    assert_eq!(cluster.column("state"), "running running");
    cluster.shell("scontrol update nodename=node1 state=down reason=test");
    wait_until("its job is requeued", || cluster.tasks("%T") == "PENDING RUNNING");
    // This node is only said to be dead, so its trainer could still finish.
    wait_until("its processes are gone", || {
        !cluster.processes().iter().any(|own| is_in_first_job(&own.0))
    });
    // No command looks from here on, so the other worker must find out by itself.
    cluster.write("go", "");
    cluster.wait_for_empty_queue();
    assert_eq!(outcomes(&cluster, &format!("--where i={i}")), ["its node failed", "succeeded"]);
    assert_eq!(
        (cluster.column("job"), cluster.sorted_lines("done").concat()),
        ("2 2".into(), "12".into())
    );
}

#[test]
fn runs_do_not_outlive_a_killed_worker_and_a_launcher_submits_another() {
    let Some(cluster) = submit("", "workers: 1", "") else { return };
    signal(cluster.workers()[0], Signal::KILL);
    wait_until("its runs are gone", || {
        !cluster.processes().iter().any(|(_, line)| line.contains("saver.sh"))
    });
    cluster.write("go", "");
    cluster.stoker("resume").exits(0).says("submitted 1 worker");
    assert_eq!(outcomes(&cluster, "--where i=1"), ["its supervisor was lost", "succeeded"]);
}

#[test]
fn workers_go_on_while_the_controller_is_restarted() {
    let Some(cluster) = Cluster::start("MessageTimeout=2") else { return };
    let sweep = format!("{}gpus: 0\ngrid: {{i: [1, 2, 3]}}\nslurm: {{workers: 2}}", GATED);
    let launcher = cluster.launch(&sweep, "--on slurm -j 1");
    cluster.wait_for_states("running running queued");
    cluster.controller("pause");
    cluster.write("go-1", "");
    cluster.wait_for_states("succeeded running running");
    cluster.controller("resume");
    cluster.write("go", "");
    launcher.wait().exits(0);
    assert_eq!(cluster.column("attempts"), "1 1 1");
    cluster.wait_for_tasks("COMPLETED COMPLETED");
}
