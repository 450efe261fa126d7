//! Changing a queue.

use rustix::process::Signal;

use crate::support::{GATED, Sandbox, wait_until};

#[test]
fn a_live_queue_takes_a_priority_more_jobs_retries_and_a_timeout() {
    let sandbox = Sandbox::new();
    let launcher = sandbox.launch(&format!("{GATED}grid: {{i: [1, 2, 3]}}"), "-j 1");
    sandbox.pid_in("started-1");
    sandbox.stoker("set --where i=3 --priority 1").exits(0).says("changed 1 run");
    sandbox.stoker("set --jobs 2").exits(0).says("changed the options of `sweep`");
    sandbox.wait_for_states("running queued running");

    sandbox.stoker("set --where i=1 --retries 1 --timeout 1s").exits(0);
    sandbox.wait_for_states("failed running running");
    assert_eq!(
        (sandbox.column("attempts"), sandbox.column("reason")),
        ("2 1 1".into(), "timed out null null".into())
    );
    sandbox.write("go", "");
    launcher.wait().exits(1);
}

#[test]
fn what_would_be_ignored_is_refused() {
    let sandbox = Sandbox::with_gpus("3x8000");
    sandbox.stoker("set --jobs 2").exits(2).says("no run that is meant is queued");
    sandbox.write("sweep.yaml", format!("{GATED}gpus: 2\ngrid: {{i: [1, 2]}}"));
    let _masked =
        sandbox.start(sandbox.command("run sweep.yaml").env("CUDA_VISIBLE_DEVICES", "0,1"));
    sandbox.pid_in("started-1");
    let _on_cpu = sandbox.spawn("run --name cpu --cpu -- sleep 600");
    sandbox.wait_for_states("running queued running");
    for (line, told) in [
        ("set", "nothing to change"),
        ("set --memory 9G", "the most there is room for"),
        ("set --max-gpus 1", "needs 2 GPUs"),
        ("set --exclude 0", "needs 2 GPUs"),
        ("set --exclude 7", "does not have"),
        ("set --exclude 7 --for 1h", "--exclude names GPU `7`"),
        ("set --devices 0,1,2", "may not use GPU 2, for CUDA_VISIBLE_DEVICES=0,1"),
        ("set cpu --memory 1G", "would change nothing"),
        ("set cpu --jobs 2 --memory 1G", "`--memory` would change nothing"),
        ("set cpu --exclude 0 --for 1h", "for all runs of the store"),
    ] {
        sandbox.stoker(line).exits(2).says(told);
    }
}

#[test]
fn a_lent_gpu_gets_no_run_of_any_launch_until_it_is_taken_back() {
    let sandbox = Sandbox::with_gpus("2x8000");
    let first =
        sandbox.launch(&format!("{GATED}memory: 7000\ntimeout: 1h\ngrid: {{i: [1, 2, 3]}}"), "");
    sandbox.wait_for_states("running running queued");
    let lent = sandbox.stoker("set --exclude 0 --for 2h").exits(0);
    lent.says("no run starts on GPU 0 for 2h00m").says("GPU 0 has 1 run, and is free within 59m");
    sandbox.wait_for_reason("GPU 0 is lent");
    sandbox.write("go-1", "");
    let second = sandbox.spawn("run --name later -- sh -c 'until [ -e go ]; do sleep 0.02; done'");
    second.wait_to_say("GPU 0 is lent");
    sandbox.wait_for_states("succeeded running queued queued");

    sandbox.stoker("set --exclude none").exits(0).says("no GPU is lent any more").omits("changed");
    wait_until("GPU 0 has a run again", || sandbox.json("ls --state running").len() == 2);
    sandbox.stoker("set --exclude 7 --for 1h --priority 3").exits(2).omits("next attempt");
    sandbox.stoker("set --exclude 0,1 --for 1s").exits(0);
    sandbox.write("go", "");
    [first, second].into_iter().for_each(|launcher| _ = launcher.wait().exits(0));
}

#[test]
fn a_second_run_says_that_the_first_launcher_keeps_its_options_and_set_changes_them() {
    let sandbox = Sandbox::with_gpus("2x8000");
    let sweep = format!("{GATED}memory: 7000\ngrid: {{i: [1, 2, 3, 4]}}");
    let first = sandbox.launch(&sweep, "");
    sandbox.wait_for_states("running running queued queued");
    let second = sandbox.spawn("run sweep.yaml --exclude 0");
    second.wait_to_say("`stoker set --exclude 0` changes that one too");
    sandbox.stoker("set --exclude 0").exits(0).says("no finished run tells when");
    sandbox.write("go", "");
    [first, second].into_iter().for_each(|launcher| _ = launcher.wait().exits(0));
    assert_eq!(sandbox.column("devices"), "[0] [1] [1] [1]");
}

#[test]
fn resume_keeps_to_the_gpus_of_the_first_shell_unless_told_otherwise() {
    let sandbox = Sandbox::with_gpus("3x8000");
    sandbox.write("sweep.yaml", format!("{GATED}grid: {{i: [1, 2, 3]}}"));
    let launcher =
        sandbox.start(sandbox.command("run sweep.yaml").env("CUDA_VISIBLE_DEVICES", "1"));
    sandbox.pid_in("started-1");
    launcher.signal(Signal::TERM);
    launcher.wait();
    sandbox.write("go", "");
    sandbox.stoker("resume --where i=1").exits(0).says("keeping to CUDA_VISIBLE_DEVICES=1");
    sandbox.shell("CUDA_VISIBLE_DEVICES=2 $STOKER resume --where i=2");
    sandbox.stoker("resume --devices 0").exits(0).omits("keeping to");
    assert_eq!(sandbox.column("devices"), "[1] [2] [0]");
}

#[test]
fn a_file_selects_its_runs_and_its_plan_tells_which_are_done() {
    let sandbox = Sandbox::new();
    let sweep = |values| {
        format!("command: echo score {{i}}\nstyle: none\nmetrics: [score]\ngrid: {{i: [{values}]}}")
    };
    sandbox.run(&sweep("1, 2"), "").exits(0);
    sandbox.write("sweep.yaml", sweep("2, 3"));
    let plan = sandbox.stoker("plan sweep.yaml").exits(0);
    plan.says("echo score 2  # done")
        .says("echo score 3  # new, about")
        .says("1 run done, and 1 to do, which take");
    let planned = sandbox.json("plan sweep.yaml");
    assert_eq!((&planned[0]["state"], planned[1]["seconds"].is_f64()), (&"succeeded".into(), true));
    assert_eq!((sandbox.json("ls sweep.yaml").len(), sandbox.json("ls sweep").len()), (1, 2));
    assert_eq!(sandbox.json("results sweep.yaml")[0]["metrics"]["score"]["mean"], 2.0);
    sandbox.write("other.yaml", sweep("9"));
    sandbox.stoker("ls other.yaml").exits(2).says("no run of other.yaml");
}

/// By processor time, which other tests do not change. Work that grows with the square takes 64 times as long.
#[test]
fn eight_times_the_runs_are_changed_in_about_eight_times_the_time() {
    let [few, many] = [750, 6000].map(|runs| {
        let sandbox = Sandbox::new();
        let launcher =
            sandbox.launch(&format!("{GATED}grid: {{i: {{from: 1, to: {runs}}}}}"), "-j 1");
        sandbox.pid_in("started-1");
        launcher.signal(Signal::TERM);
        launcher.wait();
        let times = sandbox.shell(
            "bash -c 'TIMEFORMAT=\"%U %S\"; time $STOKER set --priority 2 > /dev/null' 2>&1",
        );
        times.split_whitespace().map(|time| time.parse::<f64>().unwrap()).sum::<f64>()
    });
    assert!(many < 20.0 * few, "{few} s and {many} s");
}
