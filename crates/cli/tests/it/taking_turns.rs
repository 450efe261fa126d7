//! Several launchers that want the same cores or GPUs.

use rustix::process::Signal;

use crate::support::{Background, GATED, Sandbox, wait_until};

/// A sweep whose runs are the `i` from `first` to `last`, and which has had to wait.
fn queue(sandbox: &Sandbox, (first, last): (usize, usize), keys: &str, store: &str) -> Background {
    let name = format!("from{first}.yaml");
    sandbox.write(&name, format!("{GATED}{keys}grid: {{i: {{from: {first}, to: {last}}}}}"));
    let launcher = sandbox.start(sandbox.command(&format!("run {name}")).env("STOKER_DIR", store));
    launcher.wait_to_say("the next run waits");
    launcher
}

/// Ends run `i`, and returns the run that takes its place.
#[track_caller]
fn replace(sandbox: &Sandbox, i: usize) -> usize {
    let started = || sandbox.shell("ls started-* | cut -d- -f2");
    let before = started();
    sandbox.write(&format!("go-{i}"), "");
    crate::support::wait_for("another run starts", || {
        started().lines().find(|own| !before.lines().any(|old| old == *own))?.parse().ok()
    })
}

fn runs_keep_their_order(sandbox: &Sandbox, slots: usize, keys: &str) {
    let _old = queue(sandbox, (1, slots + 1), keys, ".stoker");
    sandbox.pid_in(&format!("started-{slots}"));
    let _young = queue(sandbox, (1001, 1002), keys, ".stoker");
    let _urgent = queue(sandbox, (2001, 2001), &format!("{keys}priority: 1\n"), ".stoker");
    assert_eq!(sandbox.json("ls --state running").len(), slots);
    assert_eq!(replace(sandbox, 1), 2001);
    assert_eq!(replace(sandbox, 2001), slots + 1);
    assert_eq!(replace(sandbox, slots + 1), 1001);
}

#[test]
fn the_sweeps_of_a_store_share_its_cores_by_priority_and_then_by_age() {
    runs_keep_their_order(&Sandbox::new(), stoker_host::machine::usable_cpus(), "");
}

#[test]
fn and_so_they_share_the_gpus() {
    runs_keep_their_order(&Sandbox::with_gpus("2x8000"), 2, "memory: 7000\n");
}

#[test]
fn a_launcher_that_is_suspended_or_dead_keeps_no_core_idle() {
    for fault in [Signal::STOP, Signal::KILL] {
        let sandbox = Sandbox::new();
        let cores = stoker_host::machine::usable_cpus();
        let old = queue(&sandbox, (1, cores + 1), "", ".stoker");
        sandbox.pid_in(&format!("started-{cores}"));
        let _young = queue(&sandbox, (1001, 1001), "", ".stoker");
        sandbox.wait_for_reason("another sweep of this store goes first");
        // Not in the midst of a commit, which would hold up everybody.
        wait_until("it has told of its wait", || {
            sandbox.column("reason").matches("a CPU core").count() == 2
        });
        old.signal(fault);
        assert_eq!(replace(&sandbox, 1), 1001);
    }
}

#[test]
fn a_run_may_start_a_sweep_of_its_own_in_the_same_store() {
    let sandbox = Sandbox::new();
    let cores = stoker_host::machine::usable_cpus();
    let inner = format!("{} run --name inner -- echo {{i}}", sandbox.program.display());
    sandbox
        .run(&format!("command: {inner}\nstyle: none\ngrid: {{i: {{from: 1, to: {cores}}}}}"), "")
        .exits(0);
}

#[test]
fn whoever_holds_less_goes_first_until_both_hold_the_same() {
    let sandbox = Sandbox::with_gpus("4x8000");
    let _first = queue(&sandbox, (1, 9), "memory: 7000\n", "one");
    sandbox.pid_in("started-4");
    let _second = queue(&sandbox, (101, 109), "memory: 7000\n", "other");
    let starts = [1, 2, 3, 101, 4].map(|i| replace(&sandbox, i));
    assert_eq!(starts, [101, 102, 5, 103, 6]);
}

#[test]
fn a_run_of_several_gpus_is_not_passed_over_while_its_launcher_holds_one() {
    let sandbox = Sandbox::with_gpus("5x8000");
    let _hog = queue(&sandbox, (1, 9), "memory: 7000\n", "one");
    sandbox.pid_in("started-5");
    let sweep = format!(
        "{GATED}memory: 7000\nexperiments:\n- {{params: {{i: 101}}, priority: 1}}\n- {{params: {{i: 102}}, gpus: 2}}"
    );
    let launcher = sandbox.launch(&sweep, "");
    launcher.wait_to_say("the next run waits");
    assert_eq!(replace(&sandbox, 1), 101);
    sandbox.write("go-2", "");
    sandbox.write("go-3", "");
    sandbox.pid_in("started-102");
}

#[test]
fn an_urgent_run_that_cannot_start_does_not_keep_a_gpu_idle() {
    let sandbox = Sandbox::with_gpus("2x8000");
    sandbox.other_process(1, 7000, 0);
    let _old = queue(&sandbox, (1, 2), "memory: 7000\n", ".stoker");
    sandbox.pid_in("started-1");
    let sweep = format!(
        "{GATED}memory: 7000\nexperiments:\n- {{params: {{i: 101}}, priority: 1, gpus: 2}}\n- {{params: {{i: 102}}}}"
    );
    let young = sandbox.launch(&sweep, "");
    young.wait_to_say("the next run waits");
    assert_eq!([1, 2].map(|i| replace(&sandbox, i)), [2, 102]);
}

#[test]
fn a_launcher_with_jobs_gives_way_to_a_higher_priority() {
    let sandbox = Sandbox::new();
    let cores = stoker_host::machine::usable_cpus();
    let _old = sandbox.launch(
        &format!("{GATED}grid: {{i: {{from: 1, to: {}}}}}", cores + 1),
        &format!("-j {cores}"),
    );
    sandbox.pid_in(&format!("started-{cores}"));
    let _urgent = queue(&sandbox, (1001, 1001), "priority: 1\n", ".stoker");
    assert_eq!(replace(&sandbox, 1), 1001);
    sandbox.pid_in(&format!("started-{}", cores + 1));
}

#[test]
fn each_rank_of_a_run_on_the_cpu_takes_a_core() {
    let sandbox = Sandbox::new();
    let keys = format!("ranks: {}\n", stoker_host::machine::usable_cpus() + 1);
    let _wide = queue(&sandbox, (1, 2), &keys, ".stoker");
    sandbox.pid_in("started-1");
    let _narrow = queue(&sandbox, (3, 3), "", ".stoker");
    assert_eq!(sandbox.column("state"), "running queued queued");
    assert_eq!(replace(&sandbox, 1), 2);
    assert_eq!(replace(&sandbox, 2), 3);
}
