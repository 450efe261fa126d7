//! One selector for every command, and following only the best points.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// The score is 0.LRSEED, so 0.11 to 0.32.
const SEARCH: &str = "shell: true\nstyle: none\nexperiments:\n\
    - {name: search, command: 'echo acc 0.{lr}{seed}', grid: {lr: [1, 2, 3]}, seeds: [1, 2], goal: max acc}\n";

fn of_runs(sandbox: &Sandbox, selection: &str, pointer: &str) -> Value {
    let runs = sandbox.json(&format!("ls {selection}"));
    runs.iter().map(|run| run.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn where_takes_lists_negations_and_numbers_and_top_takes_whole_points() {
    let sandbox = Sandbox::new();
    sandbox.run(SEARCH, "").exits(0);
    for (selection, expected) in [
        ("--where lr=1,3.0 --where seed=1", json!([0.11, 0.31])),
        ("--where lr!=1,3", json!([0.21, 0.22])),
        ("--where 'acc<0.21'", json!([0.11, 0.12])),
        ("--where 'acc>=0.21' --where 'lr<3'", json!([0.21, 0.22])),
        ("--where lr=1 --where lr=2 --where seed!=1", json!([0.12, 0.22])),
        ("--top 1", json!([0.31, 0.32])),
        ("--top 1 --where lr!=3", json!([0.21, 0.22])),
        ("--top 1 --goal 'min acc'", json!([0.11, 0.12])),
    ] {
        assert_eq!(of_runs(&sandbox, selection, "/metrics/acc"), expected, "{selection}");
    }
    sandbox.stoker("ls --where 'ac<1'").exits(2).says("did you mean `acc`?");
    sandbox.stoker("ls --where 'acc<high'").exits(2).says("does not compare with a number");
    sandbox.stoker("rm --where 'acc<0.3' --yes").exits(0).says("deleted 4 runs");

    sandbox.stoker("run --name plain --set sizes=1,2 -- true").exits(0);
    sandbox.stoker("run --name part --set sizes=1 --set acc=9 -- true").exits(0);
    assert_eq!(of_runs(&sandbox, "search --where 'ACC>0.31'", "/metrics/acc"), json!([0.32]));
    assert_eq!(of_runs(&sandbox, "search --where 'acc>0.31'", "/metrics/acc"), json!([0.32]));
    assert_eq!(of_runs(&sandbox, "--where sizes=1,2", "/experiment"), json!(["plain"]));
    sandbox.stoker("ls plain --top 1").exits(2).says("`plain` has no goal");
}

#[test]
fn a_parents_parameter_selects_by_either_of_its_names() {
    let sandbox = Sandbox::new();
    let later = "- {name: own, after: search, command: 'true', grid: {lr: [1, 9]}}\n\
        - {name: other, after: search, command: 'true'}";
    sandbox.run(&format!("{SEARCH}{later}"), "").exits(0);
    assert_eq!(of_runs(&sandbox, "own --where parent.lr=1", "/params/lr"), json!([1, 9, 1, 9]));
    assert_eq!(of_runs(&sandbox, "other --where lr=2", "/inherited/lr"), json!([2, 2]));
    assert_eq!(of_runs(&sandbox, "other --where parent.lr=2", "/inherited/lr"), json!([2, 2]));
}

#[test]
fn top_follows_only_the_best_points_with_their_seeds_or_with_new_ones() {
    let sandbox = Sandbox::new();
    let later = "- {name: test, after: search, top: 2, command: 'echo f1 {lr}{seed}', metrics: [f1]}\n\
        - {name: more, after: search, top: 1, seeds: [7, 8], command: 'echo acc 0.{lr}{seed}', metrics: [acc]}";
    let sweep = format!("{SEARCH}{later}");
    sandbox.run(&sweep, "").exits(0).says("12 runs: 12 succeeded");
    assert_eq!(of_runs(&sandbox, "test", "/metrics/f1"), json!([21.0, 22.0, 31.0, 32.0]));
    assert_eq!(
        of_runs(&sandbox, "more", "/params"),
        json!([{"lr": 3, "seed": 7}, {"lr": 3, "seed": 8}])
    );
    assert_eq!(sandbox.json("results more")[0]["runs"], 2);

    sandbox.run(&sweep, "").exits(0).omits("started");
    // Alone it would be the best.
    sandbox.stoker("rerun search --where lr=1").exits(0).says("`test` follows the best points");
    assert_eq!(sandbox.json("ls").len(), 12);
}

#[test]
fn top_waits_for_parents_that_are_still_to_be_made() {
    let sandbox = Sandbox::new();
    let sweep = "shell: true\nstyle: none\nexperiments:\n\
        - {name: train, command: 'echo acc {lr} > {run_dir}/m.pt', grid: {lr: [1, 3, 2]}}\n\
        - {name: eval, after: train, priority: 1, checkpoints: {find: '{parent_dir}/*.pt', as: m}, command: 'cat {m}', goal: max acc}\n\
        - {name: test, after: eval, top: 1, command: 'true'}";
    sandbox.run(sweep, "-j 1").exits(0);
    assert_eq!(of_runs(&sandbox, "test", "/inherited/lr"), json!([3]));
}

#[test]
fn a_top_that_cannot_work_is_refused_first_or_leaves_the_sweep_unfinished() {
    let sandbox = Sandbox::new();
    let with = |later: &str| format!("{SEARCH}- {{name: test, {later}}}");
    sandbox.run(&with("top: 1, command: 'true'"), "").exits(2).says("`after: search`");
    sandbox.run(&with("after: search, top: 1, command: 'echo {lrr}'"), "").exits(2).says("lrr");
    let sweep = with("after: search, top: 1, command: 'true'");
    sandbox.run(&sweep.replace(", goal: max acc", ""), "").exits(2).says("give `search` a `goal`");
    sandbox
        .run(&sweep.replace("max acc", "max f1"), "")
        .exits(1)
        .says("has finished with a value for `f1`");
    sandbox.run(&sweep, "").exits(0).says("8 runs: 8 succeeded");
}
