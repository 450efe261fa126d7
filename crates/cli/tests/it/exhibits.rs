//! The tables and figures of a paper.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// `ours` wins at its best rate, and loses on average. On the test set the worse rate looks better.
const TRAINER: &str = "import argparse, random
p = argparse.ArgumentParser()
for key, default in dict(method='old', dataset='a', lr=1, drop=1, seed=0).items():
    p.add_argument(f'--{key}', type=type(default), default=default)
a = p.parse_args()
if (a.method, a.dataset, a.seed) == ('frail', 'b', 2): raise SystemExit(1)
val = {'ours': [.1, .9, .2], 'frail': [.3, .4, .5]}.get(a.method, [.7, .8, .7])[a.lr - 1]
val -= .05 * (a.dataset == 'b') + .2 * (a.drop == 0)
noise = random.Random(str(a)).random() / 100
for step in 1, 2:
    print('step', step, 'val_acc', val * step / 2 + noise, 'test_acc', (val if a.lr != 3 else .99) - .02 + noise)
";
const HEAD: &str = "command: python3 -S train.py\ngoal: max val_acc\nmetrics: [test_acc]\nseeds: [1, 2, 3, 4, 5]\n";
const MAIN: &str = "results --rows method --columns dataset --only test_acc";

fn study(rest: &str, code: i32) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("train.py", TRAINER);
    sandbox.run(&format!("{HEAD}{rest}"), "-j 4").exits(code);
    sandbox
}

fn of_each(rows: &[Value], pointer: &str) -> Value {
    rows.iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn is_near(value: &Value, expected: f64) -> bool {
    (value.as_f64().unwrap() - expected).abs() < 0.011
}

#[test]
fn each_cell_is_tuned_on_the_goal_and_marked_within_its_column() {
    let sandbox = study("grid: {method: [old, same, ours], dataset: [a, b], lr: [1, 2, 3]}", 0);
    let rows = sandbox.json(&format!("{MAIN} --mean"));
    assert_eq!(of_each(&rows, "/params/method"), json!(["old", "same", "ours"]));
    assert_eq!(of_each(&rows, "/cells/b/chosen/lr"), json!([2, 2, 2]));
    assert_eq!(of_each(&rows, "/cells/mean/mark"), json!([null, null, "best"]));
    let ours = &rows[2]["cells"];
    assert!(is_near(&ours["a"]["mean"], 0.88) && is_near(&ours["mean"]["mean"], 0.855), "{ours}");

    let marks = of_each(&sandbox.json(&format!("{MAIN} --where method=old,same")), "/cells/a/mark");
    assert!([json!(["best", "unclear"]), json!(["unclear", "best"])].contains(&marks), "{marks}");
    let best = sandbox.json("results --by method,dataset");
    assert_eq!(best[0]["params"], json!({"method": "ours", "dataset": "a"}));
    assert_eq!((best.len(), &best[0]["metrics"]["val_acc"]["n"]), (6, &json!(5)));

    let asked =
        format!("{MAIN} --mean --percent --settings --label ours=Ours --against method=old");
    let formats = ["table", "csv", "markdown", "latex"]
        .map(|format| sandbox.stoker(&format!("{asked} --format {format}")).exits(0).stdout);
    insta::assert_snapshot!(formats.join("\n"));
    sandbox
        .stoker(&format!("{MAIN} --where lr=1,2"))
        .says("the best lr is the highest that was tried");
    sandbox.stoker(&format!("{MAIN} --where seed=1,2")).says("too few").says("at least 4 seeds");
    sandbox.stoker("results --rows method --columns method").exits(2).says("given twice");

    let drawn = sandbox.stoker("plot --x lr").exits(0).says("mean over 5 seeds");
    insta::assert_snapshot!(drawn.stdout);
    sandbox.stoker("plot").exits(0).says("a: val_acc").says("b: val_acc").says("best lr");
    for (flags, message) in [
        ("--x lrr", "did you mean `lr`?"),
        ("--y acc_val", "unknown metric"),
        ("--x epoch", "--label step=epoch"),
        ("--x method --log x", "a log axis cannot show"),
        ("--color method,lr,dataset", "18 lines"),
        ("-o figure.jpg", ".pdf, .svg or .png"),
        ("-o figure.pdf --width 3", "`17cm`"),
    ] {
        sandbox.stoker(&format!("plot {flags}")).exits(2).says(message);
    }
    sandbox.stoker("report -o report.pdf").exits(2).says("stoker plot");
}

#[test]
fn a_cell_that_has_lost_a_seed_has_no_number_and_its_row_no_mean() {
    let sandbox = study("grid: {method: [old, frail], dataset: [a, b]}", 1);
    let frail = &sandbox.json(&format!("{MAIN} --mean"))[1]["cells"];
    assert!(is_near(&frail["a"]["mean"], 0.28));
    assert_eq!([&frail["b"]["mean"], &frail["mean"]["mean"]], [&Value::Null; 2]);
    sandbox.stoker(MAIN).exits(0).says("1 failed");
    sandbox.stoker("plot --x method").exits(0).says("1 point with no full result");
}

#[test]
fn without_a_goal_no_point_is_chosen() {
    let sandbox = Sandbox::new();
    sandbox
        .stoker("run --grid a=1,2 --grid b=1,2 --metric m --style none -- echo m {a}{b}")
        .exits(0);
    sandbox.stoker("results --by a").exits(2).says("--goal");
    assert_eq!(
        of_each(&sandbox.json("results --rows a --columns b"), "/cells/b=2/mean"),
        json!([12.0, 22.0])
    );
}

#[test]
fn experiments_of_one_file_share_a_table_in_which_a_repeat_replaces_its_winner() {
    let sandbox = study(
        "experiments:\n\
        - {name: old, params: {method: old}, grid: {lr: [1, 2, 3]}}\n\
        - {name: ours, params: {method: ours}, grid: {lr: [1, 2, 3]}}\n\
        - {name: other, params: {method: old, lr: 2, drop: 0}}\n\
        - {name: final, after: ours, top: 1, seeds: [7, 8]}",
        0,
    );
    let rows = sandbox.json("results --rows method --only val_acc");
    assert_eq!(of_each(&rows, "/cells/val_acc/experiment"), json!(["old", "final"]));
    sandbox.stoker("results --rows method").says("both `old` and `other`").omits("that was tried");
    sandbox.stoker("results final").says("lr  val_acc").says("\n2   0.9");
}

#[test]
fn an_ablation_has_the_order_of_its_file_and_says_what_each_row_changes() {
    let experiments =
        "params: {lr: 2}\nexperiments:\n- {name: full}\n- {name: slow, params: {lr: 1}}\n";
    let sandbox = study(experiments, 0);
    let added = "- {name: plain, command: python3 -S train.py --drop 0}\n- {name: slow";
    let done = sandbox.run(&format!("{HEAD}{}", experiments.replace("- {name: slow", added)), "");
    let lines = ["full        base ", "plain       --drop 0  0.60", "slow        lr=1      0.70"];
    let places =
        lines.map(|line| done.stdout.find(line).unwrap_or_else(|| panic!("{}", done.stdout)));
    assert!(places.is_sorted());
    assert_eq!(of_each(&sandbox.json("results"), "/rank"), json!([1, 1, 1]));
    let rows = sandbox.json("results --against slow");
    assert_eq!(of_each(&rows, "/experiment"), json!(["full", "slow", "plain"]));
    assert!(is_near(&rows[0]["differences"]["val_acc"]["mean"], 0.1));
    sandbox.stoker("results --against slwo").exits(2).says("did you mean `slow`?");
    sandbox.stoker("plot").exits(0).says("● base   ■ --drop 0   ▲ lr=1");
}

#[test]
fn an_empty_case_is_the_base_for_each_data_set() {
    let sandbox =
        study("params: {lr: 2}\ncases: [{drop: 0}, {}, {lr: 1}]\ngrid: {dataset: [a, b]}", 0);
    let rows = sandbox.json("results --against base --where dataset=a,b");
    let differences = rows.iter().filter_map(|row| row["differences"]["val_acc"]["mean"].as_f64());
    assert_eq!(
        Vec::from_iter(differences.map(|own| (own * 10.0).round())),
        [-1.0, -1.0, -2.0, -2.0]
    );
    let table = sandbox.stoker("results --rows drop,lr --columns dataset --against base").exits(0);
    table.says("\ndrop=0 ").says("\nbase ").says("\nlr=1 ");
}

#[test]
fn experiments_that_have_read_different_code_are_warned_of() {
    let sandbox = study("name: before", 0);
    sandbox.write("train.py", TRAINER.replace(".02", ".03"));
    sandbox.run(&format!("{HEAD}name: after\nparams: {{lr: 2}}"), "").exits(0);
    sandbox.stoker("results --against before").says("different versions of train.py");
}

#[test]
fn data_sets_are_no_rivals_and_no_cell_chooses_among_versions() {
    let sandbox = Sandbox::new();
    sandbox.write("train.py", TRAINER);
    sandbox.commit();
    sandbox.write("train.py", TRAINER.replace("val -= .05 *", "val += .1; val -= .4 *"));
    let sweep =
        "command: python3 -S train.py\ngoal: max val_acc\ncompare: HEAD\ngrid: {dataset: [a, b]}";
    let done = sandbox.run(sweep, "-j 1").exits(0);
    done.says("unclear: on dataset=a, your changes raise").says("on dataset=b, your changes lower");
    let best = sandbox.json("best");
    assert_eq!(of_each(&best, "/params/code"), json!(["working", "HEAD"]));
    assert_eq!(of_each(&best, "/params/dataset"), json!(["a", "b"]));
    assert_eq!(sandbox.json("results --columns dataset").len(), 2);
    assert_eq!(sandbox.json("results --by code").len(), 4);
    let rows = sandbox.json("results --rows dataset --columns code");
    assert_eq!(of_each(&rows, "/cells/working/mark"), json!(["best", null]));
}

#[test]
fn a_line_that_a_short_seed_cuts_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "for step in 1 2 3 4; do echo step $step loss $2.$step; [ $1$2$step != b22 ] || exit 0; done");
    sandbox.run("command: sh t.sh {m} {seed}\nstyle: none\ngoal: min loss\ngrid: {m: [a, b]}\nseeds: [1, 2]", "").exits(0);
    sandbox.stoker("plot").exits(0).says("so does its line: b");
    sandbox.stoker("plot --where m=a").exits(0).omits("ends early");
}

#[test]
fn a_finer_grid_joins_the_coarse_one_and_a_point_that_lost_a_seed_is_named() {
    let sandbox = study(
        "experiments:\n\
        - {name: coarse, params: {method: ours}, grid: {lr: [1, 3]}}\n\
        - {name: fine, params: {method: ours, lr: 2}}",
        0,
    );
    assert_eq!(sandbox.json("results --rows method")[0]["cells"]["val_acc"]["chosen"]["lr"], 2);

    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "[ $1$2 != 22 ] && echo acc $1.$2");
    let sweep = "command: sh t.sh {lr} {seed}\ngoal: max acc\nseeds: [1, 2]\nparams: {m: a}\nstyle: none\ngrid: {lr: [1, 2]}";
    sandbox.run(sweep, "").exits(1);
    sandbox
        .stoker("results --rows m")
        .says("has lost a seed, and so was not chosen: lr=2")
        .omits("tried");
}
