//! The same runs and the same audit, in Slurm workers.

use std::process::Command;

use rustix::process::Signal;

use super::audit::audit;
use super::{RUN, SWEEP, check_ending, random, size};
use crate::support::{Background, Cluster, repository, signal, tell, wait_until};

/// Each node's GPUs have room for two runs, and locks of their own.
fn cluster(runs: usize) -> Option<Cluster> {
    let cluster = Cluster::with_gpus(8000, "")?;
    cluster.write("run.sh", RUN.replace("locks/$CUDA", "locks/$SLURMD_NODENAME.$CUDA"));
    cluster.write("locks/.keep", "");
    let slurm = "slurm: {setup: . ./node.sh, workers: 2, worker_gpus: 2}";
    cluster.write("sweep.yaml", format!("{SWEEP}{slurm}\ngrid: {{i: {{from: 1, to: {runs}}}}}"));
    Some(cluster)
}

#[test]
fn killed_requeued_and_cancelled_workers() {
    let runs = size(100, 1500);
    let Some(cluster) = cluster(runs) else { return };
    // On a slow machine the runs outpace the faults, so the first attempt of all waits for one.
    let hold = "if mkdir held 2>&-; then echo $SLURM_JOB_ID > held/job; sleep 600; fi";
    cluster.write("extra.sh", format!("{hold}; sleep 0.2"));
    let mut random = random();
    let done = || cluster.read("done").lines().count();
    let start = || cluster.spawn("run sweep.yaml --on slurm --keep-going");
    let mut launcher = Some(start());
    wait_until("a run is held", || cluster.read("held/job").ends_with('\n'));
    cluster.shell("scontrol requeue $(cat held/job)");
    // Each kind in turn, at a random moment.
    for fault in 0.. {
        let goal = runs.min(done() + random.usize(1..8));
        wait_until("more runs are done", || {
            let running = launcher.take().unwrap().try_wait().map(|ended| check_ending(&ended));
            launcher = Some(running.err().unwrap_or_else(start));
            done() >= goal
        });
        if goal == runs {
            tell(size("", &format!("workers: {fault} faults, {runs} runs\n")));
            break;
        }
        let job = cluster.shell("squeue -h -t running -o %i");
        let job = random.choice(Vec::from_iter(job.lines())).unwrap_or("0");
        match fault % 5 {
            0 => random
                .choice(cluster.workers())
                .into_iter()
                .for_each(|pid| signal(pid, Signal::KILL)),
            1 => random
                .choice(cluster.supervisors())
                .into_iter()
                .for_each(|pid| signal(pid, Signal::KILL)),
            2 => _ = cluster.shell(&format!("scontrol requeue {job}; true")),
            3 => _ = cluster.shell(&format!("scancel {job}; true")),
            _ => check_ending(&launcher.replace(start()).unwrap().kill()),
        }
        // A launcher asks Slurm ever more rarely, and a command asks at once.
        check_ending(&cluster.stoker("ls"));
    }
    check_ending(&launcher.unwrap().wait());
    cluster.stoker("run sweep.yaml --on slurm").exits(0);
    assert!(finish(cluster, runs) > runs, "no fault has struck a run");
}

/// Returns how many attempts there were.
fn finish(cluster: Cluster, runs: usize) -> usize {
    cluster.wait_for_empty_queue();
    cluster.controller("down");
    audit(&cluster, runs)
}

/// The store as each of three hosts sees it.
struct Mounts(Vec<Background>, std::path::PathBuf);

impl Mounts {
    fn of(cluster: &Cluster) -> Self {
        cluster.shell("mkdir .stoker ../shared");
        let mut mounts = Self(Vec::new(), cluster.work.join(".stoker"));
        let node = |name| cluster.read(&format!("../slurm/run/{name}.pid")).trim().to_owned();
        // A mount of this host shows on the nodes too, beneath their own.
        for pid in [std::process::id().to_string(), node("node1"), node("node2")] {
            let listed = || std::fs::read_to_string(format!("/proc/{pid}/mounts")).unwrap();
            let count = || listed().matches(mounts.1.to_str().unwrap()).count();
            let before = count();
            let mut command = cluster.program("nsenter");
            command
                .args(["--mount", "--target", &pid])
                .arg(repository().join("testing/stale_fs.py"));
            let client = cluster.start(command.arg(cluster.root.join("shared")).arg(&mounts.1));
            wait_until("the store is mounted", || count() > before);
            mounts.0.push(client);
        }
        mounts
    }
}

impl Drop for Mounts {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.1).status();
        self.0.drain(..).for_each(|client| _ = client.kill());
    }
}

#[test]
fn two_workers_race_on_a_file_system_like_nfs() {
    // Containers often lack it, and nothing can be installed in its place.
    if std::fs::File::open("/dev/fuse").is_err() {
        return tell("skipped: there is no FUSE\n");
    }
    let runs = size(40, 400);
    let Some(cluster) = cluster(runs) else { return };
    let mounts = Mounts::of(&cluster);
    // Neither takes a run before both can, so that they reach for the same ones.
    let gate =
        "; touch up-$SLURMD_NODENAME; until [ -e up-node1 -a -e up-node2 ]; do sleep 0.01; done";
    cluster.write("node.sh", cluster.read("node.sh") + gate);
    cluster.stoker("run sweep.yaml --on slurm").exits(0);
    assert_eq!(
        cluster.shell("od -An -j18 -N1 -tu1 ../shared/stoker.db").trim(),
        "1",
        "it uses WAL"
    );
    assert!(["1", "2"].iter().all(|job| cluster.column("job").contains(job)));
    assert_eq!(cluster.read("done").lines().count(), runs, "a run has started twice");

    cluster.wait_for_empty_queue();
    drop(mounts);
    cluster.shell("cp -a ../shared/. .stoker");
    assert_eq!(finish(cluster, runs), runs);
}
