//! Searches: what they make, what they go on from, and what they survive.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{CURVE, GATED, Sandbox, wait_until};

const SEARCH: &str =
    "command: echo loss {x}\nstyle: none\ngoal: min loss\nsearch: {x: {uniform: [1, 2]}}\n";

fn values(sandbox: &Sandbox, selection: &str, key: &str) -> Vec<Value> {
    sandbox.json(&format!("ls {selection}")).iter().map(|run| run["params"][key].clone()).collect()
}

fn distinct(values: &[Value]) -> usize {
    HashSet::<String>::from_iter(values.iter().map(Value::to_string)).len()
}

#[test]
fn a_seed_makes_it_repeatable_and_a_higher_count_or_a_wider_range_goes_on() {
    let [whole, parts, other] = [(); 3].map(|()| Sandbox::new());
    whole.run(SEARCH, "-j 1 --count 12").exits(0).says("at the lower edge of its range");
    parts.run(SEARCH, "-j 1 --count 7").exits(0);
    parts.run(SEARCH, "-j 1 --count 7").exits(0).omits("started");
    parts.run(SEARCH, "-j 1 --count 12").exits(0).says("12 runs: 12 succeeded");
    let flags = "--search x=uniform:1,2 --search-seed 5 --count 12 --goal 'min loss' --style none";
    other.stoker(&format!("run -j 1 {flags} -- echo loss {{x}}")).exits(0);
    assert_eq!(values(&whole, "", "x"), values(&parts, "", "x"));
    assert_ne!(values(&whole, "", "x"), values(&other, "", "x"));

    parts.run(SEARCH, "-j 1 --count 15 --search x=uniform:0,2").exits(0);
    assert!(parts.json("best")[0]["params"]["x"].as_f64() < Some(1.0));
    assert_eq!(distinct(&values(&parts, "", "x")), 15);
    parts.run(SEARCH, "--count 3 --search x=uniform:5,6").exits(0);
    assert!(parts.json("best")[0]["params"]["x"].as_f64() >= Some(5.0));
}

#[test]
fn steps_on_a_log_scale_stay_within_the_range() {
    let sandbox = Sandbox::new();
    sandbox.run(SEARCH, "-j 1 --count 9 --search x=log_uniform:20,200,64").exits(0);
    let mut tried = Vec::from_iter(values(&sandbox, "", "x").iter().filter_map(Value::as_i64));
    tried.sort();
    assert_eq!(tried, [64, 128, 192]);
}

#[test]
fn a_grid_gives_a_search_for_each_point_with_its_own_parameters() {
    let sandbox = Sandbox::new();
    let sweep = "command: echo loss {n}\nstyle: none\ngoal: min loss\ncount: 5\ngrid: {method: [full, lora]}\n\
        search:\n  n: {int: [2, 6], step: 2}\n  rank: {choice: [4, 8], when: {method: lora}}";
    sandbox.write("s.yaml", sweep);
    let plan = sandbox.stoker("plan s.yaml").exits(0).says("2 searches, each of 5 points");
    plan.says("#   rank: one of 4, 8, if method is lora").says("echo loss 4");
    sandbox
        .run(sweep, "")
        .exits(0)
        .says("has tried every point")
        .says("sweep method=lora: 5 points");
    assert_eq!(json!(values(&sandbox, "--where method=full", "rank")), json!([null, null, null]));
    assert_eq!(distinct(&values(&sandbox, "--where method=lora", "rank")), 2);
}

#[test]
fn losers_are_stopped_by_default_the_best_gets_every_seed_and_top_waits_for_the_end() {
    let sandbox = Sandbox::new();
    sandbox.write("curve.sh", CURVE);
    let sweep = "style: none\ngoal: min loss\ncount: 7\nexperiments:\n\
        - {name: search, command: 'sh curve.sh {x}', seeds: 3, search: {x: {choice: [0, 1, 2, 3, 4, 50, 60]}}}\n\
        - {name: test, after: search, top: 1, command: 'true'}";
    // The two that never end by themselves come once there are others to compare them with.
    sandbox.run(&sweep.replace(", 50, 60", ""), "-j 1").exits(0);
    sandbox.run(sweep, "-j 1").exits(0);
    assert_eq!(sandbox.json("ls --where x=50,60 --state stopped").len(), 2);
    assert_eq!(sandbox.json("ls search --where x=0 --state succeeded").len(), 3);
    assert_eq!(sandbox.json("ls search --where x=4").len(), 1);
    assert!(sandbox.json("ls test").iter().map(|run| &run["inherited"]["x"]).eq(&[0, 0, 0]));
}

fn gated(count: usize) -> String {
    let command = GATED.replacen("echo {i} >> done", "echo {i} >> done; echo loss {i}", 1);
    format!("{command}goal: min loss\nsearch: {{i: {{int: [1, 1000]}}}}\ncount: {count}\n")
}

#[test]
fn it_makes_only_what_can_start_and_after_a_kill_resume_goes_on_with_no_file() {
    let sandbox = Sandbox::new();
    let launcher = sandbox.launch(&gated(9), "-j 2");
    sandbox.wait_for_states("running running");
    wait_until("both have begun", || sandbox.shell("ls | grep -c started- || true").trim() == "2");
    launcher.kill();
    sandbox.shell("rm sweep.yaml; touch go");
    sandbox.stoker("wait").exits(1).says("`sweep` has yet to make all its runs");
    sandbox.stoker("ls").exits(0).says("`stoker resume` goes on");
    sandbox.stoker("resume --detach").exits(0);
    sandbox.stoker("wait").exits(0).says("9 runs: 9 succeeded");
    assert_eq!(sandbox.sorted_lines("done").len(), 9);
    sandbox.stoker("resume").exits(0).says("no queued run");
}

#[test]
fn two_launchers_never_exceed_the_count() {
    let sandbox = Sandbox::new();
    sandbox.write("sweep.yaml", gated(30));
    let launchers =
        [0, 1].map(|seed| sandbox.spawn(&format!("run sweep.yaml -j 2 --search-seed {seed}")));
    sandbox.wait_for_states("running running running running");
    sandbox.write("go", "");
    launchers.into_iter().for_each(|launcher| _ = launcher.wait().exits(0));
    assert_eq!(
        (distinct(&values(&sandbox, "", "i")), sandbox.sorted_lines("done").len()),
        (30, 30)
    );
}

#[test]
fn it_fills_the_gpus_and_cancel_ends_it_while_cancelling_one_run_does_not() {
    let sandbox = Sandbox::with_gpus("2x8192");
    let launcher = sandbox.launch(&gated(50), "--memory 3G");
    sandbox.wait_for_states("running running running running queued");
    let first = sandbox.json("ls")[0]["id"].clone();
    sandbox.stoker(&format!("cancel {first}")).exits(0);
    sandbox.wait_for_states("cancelled running running running running queued");
    sandbox.stoker("cancel sweep").exits(0).says("makes no further runs");
    launcher.wait().exits(1).says("6 runs: 6 cancelled").omits("has yet to");
}

#[test]
fn a_budget_ends_it_and_so_do_a_wrong_goal_and_a_trainer_that_always_fails() {
    let sandbox = Sandbox::new();
    sandbox.run(SEARCH, "-j 1 --budget 50ms").exits(0).says("has spent its `budget`");
    let seconds =
        Vec::from_iter(sandbox.json("ls").iter().map(|run| run["seconds"].as_f64().unwrap()));
    assert!(
        seconds.iter().sum::<f64>() > 0.0499 && seconds.iter().rev().skip(1).sum::<f64>() < 0.0501
    );

    let wrong =
        sandbox.run(SEARCH, "-j 1 --count 50 --name wrong --set a=1 --goal 'max f1'").exits(1);
    wrong.says("none has a value for `f1`").says("3 runs: 3 succeeded");
    let broken =
        sandbox.run(SEARCH, "-j 1 --count 50 --name broken -- sh -c 'echo no; exit 1'").exits(1);
    broken.says("the first eight runs").says("8 runs: 8 failed");
}

#[test]
fn the_runs_of_a_random_wandb_sweep_count_toward_its_bayes_search() {
    let sandbox = Sandbox::new();
    let sweep = "command: [echo, '${args_no_hyphens}']\nmethod: random\nrun_cap: 6\nmetric: {name: x}\nparameters: {x: {min: 1, max: 5}, y: {values: [a, b]}}";
    sandbox.run(sweep, "").exits(0);
    let bayes = sweep.replace("random", "bayes");
    sandbox.run(&bayes, "").exits(0).omits("started");
    sandbox.run(&bayes, "--count 8").exits(0).says("8 runs: 8 succeeded");
}

#[test]
fn a_hydra_config_for_optuna_is_read_in_both_its_forms() {
    let sandbox = Sandbox::new();
    let head = "defaults: [{override /hydra/sweeper: optuna}]\noptimized_metric: val/acc\nhydra:\n  sweeper:\n    direction: maximize\n    n_trials: 7\n";
    for space in [
        "    params:\n      m.lr: tag(log, interval(1e-4, 1))\n      bs: choice(32, 64)\n      n: range(2, 6, 2)\n      p: interval(0, 1)",
        "    search_space:\n      m.lr: {type: float, low: 1e-4, high: 1, log: true}\n      bs: {type: categorical, choices: [32, 64]}\n      \
         n: {type: int, low: 2, high: 6, step: 2}\n      p: {type: float, low: 0, high: 1}",
    ] {
        sandbox.write("optuna.yaml", format!("{head}{space}"));
        let plan = sandbox.stoker("plan optuna.yaml -- echo").exits(0).says("a search of 7 points");
        plan.says("m.lr: from 0.0001 to 1.0 on a log scale")
            .says("n: one of 2, 4, 6")
            .says("echo m.lr=0.01 bs=64 n=4 p=0.5");
    }
}

#[test]
fn a_search_that_cannot_work_is_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    let with = |space: &str| SEARCH.replace("{x: {uniform: [1, 2]}}", space) + "count: 3";
    for (sweep, message) in [
        (SEARCH.to_owned(), "needs a `count`"),
        (format!("{SEARCH}budget: 20"), "or a number of runs"),
        (with("{x: {int: [1, 2]}}").replace("goal: min loss", ""), "needs to know what is better"),
        (with("{x: {log_uniform: [0, 1]}}"), "nothing can be drawn"),
        (with("{x: {log_uniform: [0.1, 0.4], step: 1}}"), "nothing can be drawn"),
        (format!("{SEARCH}count: 3\ngrid: {{lr: [1e-3, 0.001]}}"), "described twice"),
        (
            with("{o: {choice: [a, b]}, x: {int: [1, 2], when: {o: c}}}"),
            "a value that `o` never has",
        ),
        (with("{x: {int: [1, 2], when: {o: a}}, o: {choice: [a, b]}}"), "must stand before"),
        (with("{o: {choice: [a, b]}, x: {int: [1, 2], when: {o: a}}}"), "`x`"),
        (format!("{SEARCH}count: 3\nstop_if: loss explodes"), "is not a condition"),
        (
            format!("{SEARCH}count: 3\nstop_if: f1 not improved for 5 steps"),
            "by rising or by falling",
        ),
    ] {
        sandbox.run(&sweep, "").exits(2).says(message);
    }
    sandbox.run(SEARCH, "--count 3 --grid seed=1,2 --seeds 2").exits(2).says("also swept");
    assert!(!sandbox.work.join(".stoker").exists());
}
