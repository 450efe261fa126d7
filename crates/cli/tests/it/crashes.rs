//! `kill -9`, of every part and at any moment.

use std::time::Duration;

use rustix::process::Signal;

use crate::support::{GATED, Sandbox, signal, wait_until};

#[test]
fn running_attempts_outlive_their_launcher_and_are_adopted() {
    let sandbox = Sandbox::new();
    let launcher = sandbox.launch(&format!("{GATED}grid: {{i: [1, 2, 3]}}"), "-j 2");
    _ = (sandbox.pid_in("started-1"), sandbox.pid_in("started-2"));
    launcher.kill();
    sandbox.write("go-1", "");
    sandbox.wait_for_states("succeeded running queued");
    let successor = sandbox.spawn("run sweep.yaml");
    successor.wait_to_say("adopted 1 attempt");
    sandbox.write("go", "");
    successor.wait().exits(0);
    assert_eq!(sandbox.column("attempts"), "1 1 1");
    assert_eq!(sandbox.sorted_lines("done"), ["1", "2", "3"]);
}

#[test]
fn resume_keeps_each_sweeps_options_and_leaves_served_runs_alone() {
    let sandbox = Sandbox::with_cards("3x8000");
    let mut launchers = Vec::new();
    for card in 0..3 {
        let name = format!("s{card}.yaml");
        sandbox.write(&name, format!("{GATED}grid: {{i: [a{card}, b{card}]}}"));
        launchers.push(sandbox.spawn(&format!("run {name} --devices {card}")));
        sandbox.pid_in(&format!("started-a{card}"));
    }
    let alive = launchers.pop().unwrap();
    launchers.into_iter().for_each(|launcher| _ = launcher.kill());
    let resumed = sandbox.spawn("resume");
    resumed.wait_to_say("adopted 2 attempts");
    sandbox.write("go", "");
    resumed.wait().exits(0).says("4 runs: 4 succeeded");
    alive.wait().exits(0);
    assert_eq!(sandbox.column("devices"), "[0] [0] [1] [1] [2] [2]");
    sandbox.stoker("resume").exits(0).says("no queued run");
}

#[test]
fn a_dead_supervisors_processes_are_ended_before_the_next_attempt() {
    let sandbox = Sandbox::new();
    // Each child holds the lock, and has shed one of the marks that it could be known by.
    sandbox.write(
        "t.sh",
        "exec 9> lock; flock -n 9 || exit 1; [ $STOKER_ATTEMPT = 2 ] && exit
         (setsid sleep 600 &); (env -i HOME=$HOME sleep 600 &); echo $$ > ready; sleep 600",
    );
    let launcher = sandbox.launch("command: sh t.sh", "");
    let supervisor = stoker_gpu::process::stat(sandbox.pid_in("ready")).unwrap().parent;
    signal(supervisor, Signal::KILL);
    launcher.wait().exits(0).says("its supervisor was lost");
    assert_eq!((sandbox.column("attempts").as_str(), sandbox.processes()), ("2", vec![]));
}

#[test]
fn a_booking_lasts_as_long_as_any_process_of_its_attempt() {
    let sandbox = Sandbox::with_cards("8000");
    let launcher =
        sandbox.launch("command: sh -c 'echo $$ > ready; exec sleep 600'\nmemory: 5000", "");
    let run = sandbox.pid_in("ready");
    launcher.kill();
    sandbox.supervisors().into_iter().for_each(|pid| signal(pid, Signal::KILL));
    wait_until("the supervisor is gone", || sandbox.supervisors().is_empty());
    assert_eq!(sandbox.json("gpus")[0]["booked_mib"], 5000);
    signal(run, Signal::KILL);
    wait_until("the booking is gone", || sandbox.json("gpus")[0]["booked_mib"] == 0);
    assert_eq!(sandbox.column("state"), "queued");
}

#[test]
fn random_kills_lose_no_run_repeat_none_and_never_give_two_live_attempts() {
    const RUNS: usize = 150;
    let sandbox = Sandbox::with_cards("2x8000");
    sandbox.write(
        "t.sh",
        "exec 9> $STOKER_RUN_DIR/lock; flock -n 9 || echo $STOKER_RUN_ID >> doubled
         (setsid sleep 0.1 &); sleep 0.03; echo $STOKER_RUN_ID >> done",
    );
    sandbox.write(
        "sweep.yaml",
        format!("command: sh t.sh\nmemory: 3000\ngrid: {{i: {{from: 1, to: {RUNS}}}}}"),
    );
    let mut random = fastrand::Rng::with_seed(2);
    let mut launchers = vec![sandbox.spawn("run sweep.yaml"), sandbox.spawn("run sweep.yaml")];
    let mut kills = 0;
    while kills < 150 || sandbox.read("done").lines().count() < RUNS / 2 {
        // Not a wait for anything: this is what makes the moment random.
        std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
        if let Some(supervisor) = random.choice(sandbox.supervisors()).filter(|_| random.bool()) {
            signal(supervisor, Signal::KILL);
        } else {
            let ended = launchers.swap_remove(random.usize(..2)).kill();
            assert!(matches!(ended.code, 0 | -9), "{ended:?}");
            launchers.push(sandbox.spawn("run sweep.yaml"));
        }
        kills += 1;
    }
    launchers.into_iter().for_each(|launcher| _ = launcher.wait().exits(0));

    assert_eq!(sandbox.read("doubled"), "");
    let (runs, done) = (sandbox.json("ls --state succeeded"), sandbox.read("done"));
    assert_eq!(runs.len(), RUNS);
    for id in runs.iter().map(|run| run["id"].as_str().unwrap()) {
        let folders = (1..).map(|number| format!(".stoker/attempts/{id}.{number}"));
        let folders = folders.take_while(|folder| sandbox.work.join(folder).exists());
        let finished: Vec<bool> = folders
            .map(|folder| sandbox.read(&format!("{folder}/outcome.json")).contains("succeeded"))
            .collect();
        assert_eq!(
            finished.iter().position(|&finished| finished),
            Some(finished.len() - 1),
            "{id}"
        );
        assert!(done.contains(id));
    }
    wait_until("no process is left", || sandbox.processes().is_empty());
    assert!(sandbox.json("gpus").iter().all(|card| card["booked_mib"] == 0));
}

#[test]
fn a_sweep_that_cannot_be_resumed_holds_up_no_other() {
    let sandbox = Sandbox::new();
    sandbox.shell("printf '#!/bin/sh\\necho no; [ -e fixed ]' | tee a > b; chmod +x a b");
    for name in ["a", "b"] {
        sandbox.stoker(&format!("run --seeds 4 -j 1 -- ./{name}")).exits(1);
    }
    sandbox.shell("rm b; touch fixed");
    sandbox.stoker("resume").exits(1).says("`b` stays queued: the program `./b` was not found");
    assert_eq!(
        sandbox.column("state"),
        "failed failed failed succeeded failed failed failed queued"
    );
}
