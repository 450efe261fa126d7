//! Stopping the runs that are losing, and those that meet a condition.

use serde_json::json;

use crate::support::{CURVE, Sandbox, Terminal, wait_until};

const GRID: &str =
    "command: sh curve.sh {x}\nstyle: none\ngoal: min loss\ngrid: {x: [2, 1, 7, 0, 8]}\n";
const STATES: &str = "succeeded succeeded stopped succeeded stopped";

fn with_curve() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("curve.sh", CURVE);
    sandbox
}

#[test]
fn a_stopped_run_gets_term_is_no_failure_and_is_in_no_mean() {
    let sandbox = with_curve();
    let done = sandbox.run(GRID, "-j 1 --stop-early").exits(0);
    done.says("5 runs: 3 succeeded, 2 stopped")
        .says("not shown: 2 points stopped early")
        .says("stopping 2 runs saved about");
    assert_eq!(sandbox.column("state"), STATES);
    let stopped = &sandbox.json("ls --state stopped")[0];
    assert_eq!(stopped["stopped_at"], 3.0);
    assert_eq!(
        stopped["reason"],
        "loss was 7.297 at step 3, behind 2 of 2 other points (best 1.297)"
    );
    sandbox.stoker("logs --where x=7").exits(0).says("saved");
    let rows = sandbox.json("results");
    assert_eq!((&rows[3]["stopped"], &rows[3]["metrics"]), (&json!(1), &json!({})));
    sandbox.stoker("results --format csv").exits(0).says(",stopped\n");
    sandbox.stoker("wait").exits(0);
    Terminal::start(&sandbox, "top").wait_to_display(&[
        "2 stopped",
        "best loss 0.2800",
        "saved about",
    ]);

    sandbox
        .run(GRID, "--stop-early")
        .exits(0)
        .omits("started")
        .says("2 stopped early; nothing to do");
    sandbox.write("go", "");
    sandbox.stoker("rerun --state stopped").exits(0);
    assert_eq!(sandbox.json("ls --state succeeded").len(), 5);
}

#[test]
fn nothing_comes_after_a_stopped_run_now_or_later() {
    let sandbox = with_curve();
    let sweep = "style: none\nstop_early: {from_step: 6}\nexperiments:\n\
        - {name: train, command: 'sh curve.sh {x}', goal: min loss, grid: {x: [2, 1, 7]}}\n\
        - {name: test, after: train, command: 'echo f1 1', metrics: [f1]}\n";
    sandbox.run(sweep, "-j 1").exits(0);
    let longer = format!("{sweep}- {{name: plot, after: test, command: 'true'}}");
    sandbox.run(&longer, "").exits(0).says("6 succeeded, 1 stopped, 2 skipped");
    assert_eq!(sandbox.json("ls --state stopped")[0]["stopped_at"], 6.0);
    assert_eq!(sandbox.json("ls plot --state skipped")[0]["reason"], "its parent was stopped");
    assert_eq!(sandbox.json("results test").len(), 2);
}

#[test]
fn runs_of_the_same_name_that_are_not_in_the_sweep_are_no_rivals() {
    let sandbox = with_curve();
    sandbox.run(GRID, "-j 1 --stop-early --grid x=0,1 --grid data=easy").exits(0);
    let short = GRID.replace("[2, 1, 7, 0, 8]", "[4, 3, 9]");
    sandbox
        .run(&short, "-j 1 --stop-early --grid data=hard")
        .exits(0)
        .says("behind 2 of 2 other points (best 3.297)");
}

#[test]
fn runs_are_stopped_only_by_those_on_their_own_data_set() {
    let sandbox = with_curve();
    let sweep = "command: sh curve.sh $(({x} + {dataset}))\nshell: true\nstyle: none\ngoal: min loss\n\
        grid: {dataset: [0, 2], x: [1, 0, 7]}";
    sandbox
        .run(sweep, "-j 1 --stop-early")
        .exits(0)
        .says("behind 2 of 2 other points (best 2.297)");
    assert_eq!(sandbox.column("state"), ["succeeded succeeded stopped"; 2].join(" "));
}

#[test]
fn each_condition_stops_a_run_at_its_step_with_no_launcher() {
    for (condition, values, reason) in [
        ("loss is nan", "3 2 nan", "loss was NaN at step 3"),
        ("Loss > 20 from step 2", "50 9 20.5 30", "loss was 20.5 at step 3, above 20"),
        ("loss<1e-3", "1 0.0001", "loss was 0.0001 at step 2, below 0.001"),
        (
            "loss not improved for 2 steps",
            "3 4 2 2 5 1",
            "at step 5, loss had not improved on 2 for 2 steps",
        ),
    ] {
        let sandbox = Sandbox::new();
        let script = format!(
            "until [ -e go ]; do sleep 0.02; done; for v in {values}; do echo step $((n += 1)) loss $v; done; sleep 600"
        );
        sandbox.write("t.sh", script);
        let launcher =
            sandbox.launch(&format!("command: sh t.sh\ngoal: min loss\nstop_if: {condition}"), "");
        sandbox.wait_for_states("running");
        wait_until("it has begun", || sandbox.processes().iter().any(|own| own.1.contains("t.sh")));
        launcher.kill();
        sandbox.write("go", "");
        sandbox.wait_for_states("stopped");
        assert_eq!(sandbox.json("ls")[0]["reason"], reason);
    }
}

#[test]
fn a_point_with_a_diverged_seed_has_no_rank_and_one_that_levelled_off_has_finished() {
    let sandbox = Sandbox::new();
    let script = "echo step 1 loss $1; case $1$2 in 12) echo step 2 loss nan;; 0*) echo step 9 loss 0;; *) exit;; esac
        until [ -e go ]; do sleep 0.02; done";
    sandbox.write("t.sh", script);
    let sweep = "goal: min loss\nstyle: none\nexperiments:\n\
        - {name: train, command: 'sh t.sh {x} {seed}', grid: {x: [0, 1, 2]}, seeds: [1, 2], stop_if: [loss is nan, loss not improved for 5 steps, los > 9]}\n\
        - {name: test, after: train, top: 1, command: 'echo loss 1'}";
    sandbox
        .run(sweep, "--grid x=1 --seeds 2,")
        .exits(0)
        .says("no run of `train` has reached its end");
    let done = sandbox.run(sweep, "").exits(0).says("1 diverged");
    done.says("`stop_if` names `los`, which was never found");
    assert_eq!(sandbox.json("best train")[0]["params"]["x"], 0);
    assert!(sandbox.json("ls test").iter().map(|run| &run["inherited"]["x"]).eq(&[0, 0]));

    let again = sandbox.spawn("rerun --where x=1 --state stopped");
    wait_until("it is past its NaN", || {
        sandbox.json("ls --state running").iter().any(|run| run["latest"]["step"] == 2.0)
    });
    sandbox.write("go", "");
    again.wait().exits(0);
    assert_eq!(sandbox.json("ls train --where x=1 --state succeeded").len(), 2);
}

#[test]
fn a_silent_run_has_hung_unless_its_gpu_is_at_work() {
    let sandbox = Sandbox::with_gpus("2x8192");
    let script = "train --delay 0 --seconds 0 --mem 100 --end-when go $@ &
        until [ -e quiet ]; do echo .; sleep 0.02; done; wait";
    sandbox.write("t.sh", script);
    let sweep = "command: sh t.sh\ngrid: {util: [90, 0]}\nstop_if: silent for 1s";
    let launcher = sandbox.launch(sweep, "--exclusive --retries 1");
    wait_until("one is at work", || {
        sandbox.json("gpus").iter().any(|gpu| gpu["utilization"] == 90)
    });
    sandbox.write("quiet", "");
    sandbox.wait_for_states("running failed");
    sandbox.write("go", "");
    launcher.wait().exits(1).says("hung: no output and no use of a GPU for 1 s");
    assert_eq!(sandbox.column("attempts"), "1 2");
}

#[test]
fn wandbs_early_terminate_judges_at_its_bands_and_without_it_nothing_is_stopped() {
    let sandbox = with_curve();
    sandbox.write("t.sh", "exec sh curve.sh ${1#--x=}");
    let sweep = "command: [sh, t.sh, '${args}']\nmethod: grid\nmetric: {name: loss}\nparameters: {x: {values: [2, 1, 7, 0, 8]}}\n";
    let bands = "early_terminate: {type: hyperband, max_iter: 27, s: 2}";
    sandbox.run(&format!("{sweep}{bands}"), "-j 1").exits(0).omits("warning");
    assert_eq!(sandbox.column("state"), STATES);
    assert_eq!(sandbox.json("ls --state stopped")[0]["stopped_at"], 4.0);
    let bayes = sweep.replace("grid", "bayes\nrun_cap: 3");
    sandbox.write("w.yaml", &bayes);
    sandbox.stoker("plan w.yaml").exits(0).says("a search of 3 points").omits("stopped");
}

#[test]
fn stopped_runs_go_on_once_the_goal_is_turned_round_or_stopping_is_turned_off() {
    for change in ["--stop-early --goal 'max loss'", ""] {
        let sandbox = with_curve();
        sandbox.run(GRID, "-j 1 --stop-early").exits(0);
        assert_eq!(sandbox.column("state"), STATES);
        sandbox.write("go", "");
        sandbox.run(GRID, &format!("-j 1 {change}")).exits(0);
        assert_eq!(sandbox.json("ls --where x=8")[0]["state"], "succeeded");
    }
}

#[test]
fn runs_that_trailed_a_leader_go_on_when_it_diverges() {
    let sandbox = Sandbox::new();
    let script = "[ $1 = 1 ] || until [ -e led ]; do sleep 0.02; done
        for step in $(seq 12); do echo step $step loss $1; done
        until [ -e go ]; do sleep 0.02; done; [ $1 != 1 ] || echo step 13 loss nan";
    sandbox.write("t.sh", script);
    let sweep = "command: sh t.sh {x}\nstyle: none\ngoal: min loss\ngrid: {x: [1, 2]}\n\
        stop_early: true\nstop_if: loss is nan";
    let launcher = sandbox.launch(sweep, "-j 2");
    // A run is judged beside the numbers that have been read, which lag behind those printed.
    sandbox.wait_for_states("running running");
    wait_until("the leader's numbers are read", || sandbox.json("ls")[0]["latest"]["step"] == 12.0);
    sandbox.write("led", "");
    sandbox.wait_for_states("running stopped");
    sandbox.write("go", "");
    launcher.wait().exits(0).says("no longer holds");
    assert_eq!(sandbox.json("best")[0]["params"]["x"], 2);
}

#[test]
fn a_run_that_another_experiment_wants_in_full_reaches_its_end() {
    let sandbox = with_curve();
    sandbox.run(GRID, "-j 1 --stop-early").exits(0);
    sandbox.write("go", "");
    sandbox.run(GRID, "--name table --grid x=7").exits(0);
    assert_eq!(sandbox.column("state"), "succeeded succeeded succeeded succeeded stopped");
}

#[test]
fn a_stopped_run_goes_on_once_the_points_that_beat_it_have_left_the_sweep() {
    for change in ["--grid x=7,8", "--only-if 'x > 2'"] {
        let sandbox = with_curve();
        sandbox.run(GRID, "-j 1 --stop-early").exits(0);
        sandbox.write("go", "");
        sandbox.run(GRID, &format!("-j 1 --stop-early {change}")).exits(0);
        assert_eq!(sandbox.json("ls --where x=7")[0]["state"], "succeeded", "{change}");
    }
}
