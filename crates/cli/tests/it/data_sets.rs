//! Points on different data are no rivals.

use serde_json::{Value, json};

use crate::support::{CURVE, Sandbox};

/// Its loss is the sum that it is given. It writes a large file, and fails if the sum has a 99.
fn with_adder() -> Sandbox {
    let sandbox = Sandbox::new();
    let script = "head -c 1100000 /dev/zero > $2/model.pt; case $1 in *99*) exit 1;; esac; echo loss $(($1))";
    sandbox.write("t.sh", script);
    sandbox
}

fn sweep(sum: &str, rest: &str) -> String {
    format!("command: sh t.sh {sum} {{run_dir}}\nstyle: none\ngoal: min loss\n{rest}")
}

fn of_each(rows: &[Value], pointer: &str) -> Value {
    rows.iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn models(sandbox: &Sandbox) -> usize {
    sandbox.shell("find .stoker/runs -name model.pt").lines().count()
}

#[test]
fn no_cell_chooses_among_the_folds_of_a_data_set() {
    let sandbox = Sandbox::new();
    let sweep = "command: echo loss $(({dataset} + {fold} + {m}))\nshell: true\nstyle: none\ngoal: min loss\n\
        grid: {dataset: [0, 100], fold: [0, 10], m: [1, 2]}";
    sandbox.run(sweep, "").exits(0);
    assert_eq!(of_each(&sandbox.json("best"), "/params/m"), json!([1, 1, 1, 1]));
    let rows = sandbox.json("results --rows m");
    assert_eq!(rows[0]["cells"].as_object().unwrap().len(), 4);

    let rows = sandbox.json("results --rows dataset --columns m");
    let cells = rows[1]["cells"].as_object().unwrap().values();
    let best = cells.filter(|cell| cell["mark"] == "best").map(|cell| &cell["mean"]);
    assert_eq!(Vec::from_iter(best), [101.0, 111.0]);
}

#[test]
fn folds_share_the_setting_with_the_best_mean() {
    let sandbox = with_adder();
    // Setting 1 wins the first fold by luck: its losses are 1 and 9, and the other's 4 and 4.
    let rest = "grid: {fold_idx: [0, 1], lr: [1, 2]}\nparams: {m: a}";
    let done = sandbox.run(&sweep("{lr}==1?1+8*{fold_idx}:4", rest), "--json").exits(0);
    done.says("ranked by their mean over fold_idx, and the best mean is 4.000");
    assert_eq!(of_each(&sandbox.json("best"), "/params/lr"), json!([2, 2]));
    let cells = sandbox.json("results --rows m")[0]["cells"].clone();
    let cells = Vec::from_iter(cells.as_object().unwrap().values().cloned());
    assert_eq!(of_each(&cells, "/mean"), json!([4.0, 4.0]));
    sandbox.stoker("results --rows lr --mean").exits(0).says("5.000");
}

#[test]
fn folds_get_one_verdict_and_take_turns_at_further_seeds() {
    let sandbox = with_adder();
    // The folds differ far more than the settings, and the noise depends on all three.
    let sum = "1000*{fold}+10*{lr}+{seed}%1000*{lr}*(1+{fold})%7";
    sandbox.write("t.sh", "echo loss $(($1))");
    let sweep = sweep(&format!("'{sum}'"), "grid: {fold: [0, 1, 2], lr: [1, 2]}\nseeds: auto");
    sandbox.run(&sweep, "-j 1").exits(0).says("better: lr=1 beats lr=2 by ").omits("on fold=");
    let seeds = Vec::from_iter(
        sandbox.json("results --where lr=1").iter().map(|row| row["runs"].as_u64().unwrap()),
    );
    assert!(
        seeds.is_sorted_by(|a, b| a >= b) && seeds[0] - seeds[2] <= 1 && seeds[0] < 4,
        "{seeds:?}"
    );
    let table = sandbox.stoker("results --rows lr --mean").exits(0).omits("warning").stdout;
    assert!(table.lines().any(|line| line.starts_with("2 ") && !line.ends_with('?')), "{table}");
}

#[test]
fn a_fold_with_more_seeds_has_no_more_weight() {
    let sandbox = with_adder();
    // Setting 1 wins the first fold by 100, and loses the other two by 200.
    let sum = "{lr}==1?{fold}?1200+{seed}:900+{seed}:1000+{seed}";
    for rest in
        ["[0, 1, 2]}\nseeds: [1]", "[0]}\nseeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]"]
    {
        sandbox.run(&sweep(sum, &format!("grid: {{lr: [1, 2], fold: {rest}")), "--name t").exits(0);
    }
    assert_eq!(of_each(&sandbox.json("best"), "/params/lr"), json!([2, 2, 2]));
    sandbox.stoker("results").says("the best mean is 1003");
}

#[test]
fn seeds_go_to_no_fold_that_fails_and_to_no_trainer_that_ignores_them() {
    let grid = "grid: {fold: [0, 1, 2], lr: [1, 2]}\nseeds: auto";
    let sandbox = with_adder();
    sandbox.run(&sweep("10*{fold}*{lr}+{lr}", grid), "-j 1").exits(0).says("the same number");
    assert!(sandbox.json("ls").len() <= 12);

    let sandbox = with_adder();
    sandbox.run(&sweep("{seed}%7+100*{lr}+1/{fold}", grid), "-j 1").exits(1).says("better: lr=1");
    assert_eq!(sandbox.json("ls --where fold=0").len(), 2);
}

#[test]
fn each_of_many_folds_may_get_a_second_seed() {
    let sandbox = with_adder();
    let folds = format!("{:?}", Vec::from_iter(0..20));
    // The lead is nearly clear after one seed on each fold.
    let sum = "{lr}==1?103:100+{fold}%2*20-4+{seed}%5";
    sandbox
        .run(&sweep(sum, &format!("grid: {{fold: {folds}, lr: [1, 2]}}\nseeds: auto")), "")
        .exits(0)
        .says("better: lr=1");
    assert!(sandbox.json("ls").len() > 40);
}

#[test]
fn settings_on_different_folds_get_no_verdict() {
    let sandbox = with_adder();
    let rest = "grid: {fold: [0, 1], lr: [1, 2]}\nseeds: [1, 2, 3, 4, 5]\nonly_if: fold == lr - 1";
    let both = "grid: {fold: [0], lr: [2]}\nseeds: [1]";
    sandbox.run(&sweep("1000*{fold}+{seed}", rest), "--name t").exits(0);
    sandbox.run(&sweep("1000*{fold}+{seed}", both), "--name t").exits(0);
    sandbox.stoker("best").says("unclear").says("not all settings have the same folds");
}

#[test]
fn a_fold_that_a_setting_lacks_or_has_lost_counts_like_such_a_seed() {
    let sandbox = with_adder();
    let folds = "cases: [{fold: 8, file: a}, {fold: 9, file: b}]\ngrid: {lr: [1, 2]}";
    let sweep = sweep("{lr}==1?1+{fold}%2*8:4", folds);
    sandbox.run(&sweep, "").exits(0);
    sandbox.run(&sweep, "--set fold=0 --set file=c --set lr=1").exits(0);
    assert_eq!(of_each(&sandbox.json("best"), "/params/lr"), json!([2, 2, 1]));

    let sandbox = with_adder();
    let sweep = self::sweep("100-{lr}{fold}", "grid: {fold: [8, 9], lr: [1, 9]}");
    sandbox
        .run(&sweep, "")
        .exits(1)
        .says(" lr=9 has the best mean but no rank")
        .omits("fold=8 lr=9 has");
}

#[test]
fn a_lone_point_that_has_lost_a_seed_has_no_rank() {
    let sandbox = with_adder();
    sandbox.run(&sweep("{data}{seed}", "grid: {data: [1, 9]}\nseeds: [1, 9]"), "").exits(1);
    assert_eq!(of_each(&sandbox.json("results"), "/rank"), json!([1, null]));
}

#[test]
fn no_run_is_stopped_for_trailing_on_one_fold() {
    let sandbox = Sandbox::new();
    sandbox.write("curve.sh", CURVE);
    let sweep =
        "command: sh curve.sh {x}\nstyle: none\ngoal: min loss\ngrid: {fold: [0, 1], x: [1, 0, 7]}";
    sandbox.run(sweep, "-j 1 --stop-early --set fold=0").exits(0).says("1 stopped");
    sandbox.write("go", "");
    sandbox.run(sweep, "-j 1 --stop-early").exits(0).says("6 succeeded");
}

#[test]
fn seeds_auto_compares_them_if_nothing_else_varies() {
    let sweep = "command: echo loss {data}.{seed}\nstyle: none\ngoal: min loss\ngrid: {data: [1, 9]}\nseeds: auto";
    Sandbox::new().run(sweep, "").exits(0).says("better: data=1 beats data=9");
}

#[test]
fn each_keeps_its_final_model_also_where_one_setting_has_won_on_all() {
    let sandbox = with_adder();
    let rest = "experiments:\n\
        - {name: tune, grid: {dataset: [0, 10], lr: [1, 2]}, seeds: [1]}\n\
        - {name: final, after: tune, top: 1, seeds: [2]}";
    sandbox.run(&sweep("{dataset}+{lr}", rest), "").exits(0);
    assert_eq!(of_each(&sandbox.json("best final"), "/params/dataset"), json!([0, 10]));
    sandbox.stoker("clean --keep-top 1 --yes").exits(0);
    assert_eq!(models(&sandbox), 4);
}

#[test]
fn a_seed_that_fails_on_a_whole_data_set_counts_against_none_of_its_points() {
    let sandbox = with_adder();
    let rest = "grid: {dataset: [1, 9], lr: [1, 2]}\nseeds: [1, 9]";
    sandbox.run(&sweep("{dataset}{seed}+{lr}", rest), "").exits(1);
    assert_eq!(of_each(&sandbox.json("best"), "/params/dataset"), json!([1, 9]));
}

#[test]
fn one_that_has_no_best_point_is_named_and_keeps_its_files() {
    let sandbox = with_adder();
    let sweep = sweep("{dataset}+{lr}", "grid: {dataset: [0, 10], lr: [1, 2]}");
    sandbox.run(&sweep, "").exits(0);
    sandbox.write("t.sh", sandbox.read("t.sh") + "; true");
    sandbox.run(&sweep, "--set dataset=0").exits(0);
    sandbox.stoker("best").says("has no best point for dataset=10");
    sandbox.stoker("clean --keep-top 1 --where dataset=10 --yes").says("nothing to delete");
}

#[test]
fn a_baseline_is_on_the_same_data() {
    let sandbox = with_adder();
    let rest = "grid: {dataset: [0, 10], m: [1, 2]}\nonly_if: dataset == 0 or m == 2";
    sandbox.run(&sweep("{dataset}+{m}", rest), "--name all").exits(0);
    let differences = |line| of_each(&sandbox.json(line), "/differences/loss/mean");
    assert_eq!(differences("results --against m=1"), json!([null, 1.0, null]));

    sandbox.run(&sweep("{dataset}+5", "params: {dataset: 10}"), "--name old").exits(0);
    assert_eq!(differences("results --against experiment=old"), json!([null, null, -3.0, null]));

    sandbox.run(&sweep("{dataset}+5", "params: {dataset: 0}"), "--name new").exits(0);
    assert_eq!(differences("results old new --against experiment=old"), json!([null, null]));
    assert_eq!(differences("results old new --against dataset=10"), json!([null, -10.0]));
}

#[test]
fn no_run_is_stopped_by_one_whose_parent_has_easier_data() {
    let sandbox = Sandbox::new();
    sandbox.write("curve.sh", CURVE);
    let sweep = "style: none\nexperiments:\n\
        - {name: prepare, command: 'true', grid: {dataset: [0, 6]}}\n\
        - {name: train, after: prepare, command: 'sh curve.sh $(({x} + {dataset}))', shell: true, \
           goal: min loss, grid: {x: [1, 0]}, stop_early: true}";
    sandbox.write("go", "");
    sandbox.run(sweep, "-j 1").exits(0).says("train dataset=6: 2 points").says("6 succeeded");
}
