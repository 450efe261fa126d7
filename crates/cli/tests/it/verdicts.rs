//! `seeds: auto`, and the verdict that people and programs get.

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, wait_until};

/// Prints its first argument, plus noise from 0 to 1 that the second and the seed choose.
const NOISY: &str =
    "echo loss $(($1 * 10000 + $(echo $2 $STOKER_SEED | cksum | cut -d' ' -f1) % 10000))e-4";
const SWEEP: &str = "name: e\ncommand: sh t.sh {mean} {mean}-{i}\nseed_as: none\nhidden: [mean, i]\ngoal: min loss\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", NOISY);
    sandbox
}

fn run(sandbox: &Sandbox, means: &str, rest: &str, flags: &str) -> Finished {
    sandbox.run(&format!("{SWEEP}grid: {{mean: {means}, i: 1}}\n{rest}"), flags)
}

fn seeds(sandbox: &Sandbox, experiment: &str) -> Vec<u64> {
    sandbox
        .json(&format!("results {experiment}"))
        .iter()
        .map(|row| row["runs"].as_u64().unwrap())
        .collect()
}

fn parsed(finished: Finished) -> Value {
    serde_json::from_str(&finished.stdout).unwrap()
}

#[test]
fn seeds_are_added_until_the_best_point_is_clear_and_not_again() {
    let sandbox = sandbox();
    let sweep = || run(&sandbox, "[1, 9, 500, 600, 700, 800, 900]", "seeds: auto", "-j 1").exits(0);
    sweep().says("better: mean=1 beats all 6 rivals, and the closest, mean=9, by ");
    let given = seeds(&sandbox, "");
    assert!(given[0] >= 6 && given[2..].iter().all(|own| *own <= 3), "{given:?}");
    sweep().omits("started");
    assert_eq!(seeds(&sandbox, "sweep.yaml"), given);
    sandbox.stoker("best").says("verdict    better");
    // The last rivals have too few seeds for a mark of their own, but the verdict covers them.
    sandbox.stoker("results --rows mean").says("better: ").omits("?").omits("too few");
}

#[test]
fn earlier_runs_without_seeds_have_no_part_in_the_name_of_the_winner() {
    let sandbox = sandbox();
    let sweep =
        "name: e\ncommand: sh t.sh {mean} x\nstyle: flags\ngoal: min loss\ngrid: {mean: [1, 9]}";
    sandbox.run(sweep, "").exits(0);
    sandbox.run(sweep, "--seeds auto").exits(0);
    sandbox.stoker("results").says("also run with seeds").says("better: mean=1 beats mean=9 by ");
}

#[test]
fn equal_points_end_with_the_difference_that_could_still_be_there() {
    let sandbox = sandbox();
    let sweep = format!("{SWEEP}grid: {{mean: 1, i: [1, 2]}}\nseeds: auto");
    sandbox.run(&sweep, "-j 1").exits(0).says("unclear: against i=").says("may be up to ");
    let best = &sandbox.json("best")[0];
    let [low, high] = [0, 1].map(|end| best["rival"]["interval"][end].as_f64().unwrap());
    assert!(best["verdict"] == "unclear" && low < 0.0 && high > 0.0, "{best}");
    assert!(seeds(&sandbox, "")[0] < 20);

    // A later version may need fewer seeds, and the spare ones are neither done again nor shown.
    sandbox.run(&sweep.replace("auto", "auto\nbudget: 60 runs"), "-j 1").exits(0);
    assert!(seeds(&sandbox, "")[0] > 4);
    sandbox.write("t.sh", format!("set -- ${{2#*-}}0 $2; {NOISY}"));
    sandbox.run(&sweep, "-j 1").exits(0).says("8 runs: 8 succeeded");
    assert_eq!(seeds(&sandbox, ""), [4, 4]);
}

#[test]
fn a_budget_of_runs_is_kept_by_seeds_and_by_a_search() {
    let sandbox = sandbox();
    let sweep =
        format!("{SWEEP}grid: {{mean: 1, i: [1, 2, 3, 4, 5]}}\nseeds: auto\nbudget: 12 runs");
    sandbox
        .run(&sweep, "-j 3")
        .exits(0)
        .says("has spent its `budget`")
        .says("12 runs: 12 succeeded");
    sandbox.run(&sweep, "--budget '4 runs'").exits(2).says("over the `budget`");
    let search =
        format!("{SWEEP}params: {{i: 1}}\nsearch: {{mean: {{int: [1, 99]}}}}\nbudget: 5 runs");
    sandbox.run(&search, "--name s").exits(0).says("5 runs: 5 succeeded");
}

#[test]
fn the_last_stage_of_a_search_takes_the_seeds_that_it_needs() {
    let sandbox = sandbox();
    let search = "search: {mean: {choice: [1, 10, 20, 30, 40]}}, count: 5";
    let stages = format!(
        "- {{name: s, {search}}}\n- {{name: final, after: s, top: 2, seeds: auto}}\n- {{name: both, params: {{i: 2}}, {search}, seeds: auto}}"
    );
    let sweep = || {
        sandbox.run(&format!("{SWEEP}params: {{i: 1}}\nexperiments:\n{stages}"), "-j 1").exits(0)
    };
    sweep().says("better: mean=1 beats mean=10 by").says("better: mean=1 beats all 4 rivals");
    assert_eq!(seeds(&sandbox, "final"), [4, 4]);
    assert!(sandbox.json("ls final").iter().all(|run| run["seed"] != 488));
    sweep().omits("started");
}

#[test]
fn it_fills_the_slots_and_goes_on_after_a_crash() {
    let sandbox = sandbox();
    sandbox.write("t.sh", format!("until [ -e go ]; do sleep 0.05; done; {NOISY}"));
    let launcher = sandbox
        .launch(&format!("{SWEEP}grid: {{mean: [1, 9], i: 1}}\nseeds: auto\nshared: [go]"), "-j 6");
    wait_until("all slots have a run", || sandbox.json("ls --state running").len() == 6);
    let waiting = parsed(sandbox.stoker("wait --timeout 0.2s --json").exits(124));
    assert_eq!((&waiting["done"], &waiting["runs"]["running"]), (&json!(false), &json!(6)));
    launcher.kill();
    sandbox.write("go", "");
    wait_until("they have ended", || sandbox.json("ls --state succeeded").len() == 6);
    sandbox.stoker("resume").exits(0).says("better: mean=1 beats mean=9");
    assert_eq!(
        parsed(sandbox.stoker("wait --json").exits(0))["experiments"][0]["verdict"],
        "better"
    );
}

#[test]
fn a_point_that_fails_or_ignores_its_seed_gets_no_verdict_and_few_runs() {
    let sandbox = sandbox();
    sandbox.write("t.sh", format!("[ $1 = 1 ] || exit 3; {NOISY}"));
    let ended = parsed(run(&sandbox, "[1, 9]", "seeds: auto", "-j 1 --json").exits(1));
    assert_eq!(
        (&ended["experiments"][0]["verdict"], &ended["runs"]["succeeded"]),
        (&json!("unclear"), &json!(1))
    );
    assert!(ended["failures"][0]["reason"].as_str().unwrap().contains("exited with 3"));

    sandbox.write("t.sh", "echo loss $1");
    let ended = parsed(run(&sandbox, "[1, 9]", "seeds: auto", "-j 1 --json").exits(0));
    assert!(ended["experiments"][0]["reason"].as_str().unwrap().contains("the noise is unknown"));
    assert_eq!(ended["runs"]["succeeded"], 8);
    assert!(
        ended["warnings"][0]["message"].as_str().unwrap().contains("all seeds gave"),
        "{ended}"
    );
}

#[test]
fn fixed_seeds_keep_their_intervals_and_no_row_is_called_better_by_those_alone() {
    let sandbox = sandbox();
    sandbox
        .run(&format!("{SWEEP}grid: {{mean: 1, i: {{from: 1, to: 20}}}}\nseeds: 6"), "")
        .exits(0)
        .omits("unclear");
    let worst = sandbox.json("results").pop().unwrap();
    let against = format!("results --against i={}", worst["params"]["i"]);
    let rows = sandbox.json(&against);
    let differences = || rows.iter().map(|row| &row["differences"]["loss"]);
    assert!(differences().any(|own| own["interval"][1].as_f64().is_some_and(|high| high < 0.0)));
    assert!(differences().all(|own| own["clear"] != true));
    sandbox.stoker(&against).says("no difference is clear");

    let best = &sandbox.json("best")[0];
    assert_eq!(best["verdict"], "unclear");
    assert!(best["fair_value"].as_f64() > best["metrics"]["loss"]["mean"].as_f64(), "{best}");
    sandbox.stoker("best").says("on new seeds");

    sandbox.run(&format!("{SWEEP}grid: {{mean: 9, i: 1}}\nseeds: 6"), "").exits(0);
    sandbox
        .stoker(&format!("{against} --against mean=1"))
        .says("] *")
        .says("* marks a clear difference");
}

#[test]
fn a_goal_that_no_run_reports_is_a_failure() {
    let sandbox = sandbox();
    let ended =
        parsed(run(&sandbox, "[1, 9]", "seeds: auto", "--goal 'min lost' -j 1 --json").exits(1));
    assert_eq!(ended["experiments"][0]["caveats"][0]["kind"], "metric_not_found");
    assert_eq!(ended["runs"]["succeeded"], 2);
    sandbox.stoker("wait").exits(1);
    run(&sandbox, "[1]", "seeds: auto", "").exits(2).says("there is only one");
}

#[test]
fn a_speed_is_measured_with_the_gpu_to_itself() {
    let sandbox = Sandbox::with_gpus("8000");
    sandbox.write("t.sh", "until [ -e go ]; do sleep 0.05; done; echo loss 1.$2 tok/s 9$2");
    let sweep = "command: sh t.sh\ngrid: {i: [1, 2]}\nmemory: 1G\nshared: [go]\n";
    let launcher = sandbox.launch(sweep, "--goal 'min loss'");
    sandbox.wait_for_states("running running");
    sandbox.write("go", "");
    launcher.wait().exits(0);
    sandbox
        .stoker("best --goal 'max tok/s'")
        .says("was measured beside other runs")
        .says("unclear");

    sandbox.shell("rm go");
    let launcher = sandbox.launch(sweep, "--goal 'max tok/s'");
    sandbox.wait_for_reason("waits for");
    assert_eq!(sandbox.column("state"), "running queued");
    sandbox.write("go", "");
    launcher
        .wait()
        .exits(0)
        .says("no run shares a GPU")
        .says("2 runs will be done again")
        .omits("beside other");
}
