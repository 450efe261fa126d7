//! From runs to the table.

use serde_json::json;

use crate::support::Sandbox;

/// A trainer in the SpERT family's manner, whose parsers take no flag that they do not know.
const TRAINER: &str = r#"
import argparse, json, os, pathlib
parser = argparse.ArgumentParser(allow_abbrev=False)
modes = parser.add_subparsers(dest="mode")
train, evaluate = modes.add_parser("train"), modes.add_parser("eval")
for flag in "label train_path save_path lr seed".split():
    train.add_argument(f"--{flag}", required=True)
for flag in "label model_path tokenizer_path dataset_path log_path cls_threshold".split():
    evaluate.add_argument(f"--{flag}", required=True)
args = parser.parse_args()
if args.mode == "train":
    folder = pathlib.Path(args.save_path, args.label, os.environ["STOKER_RUN_ID"])
    (folder / "final_model").mkdir(parents=True)
    (folder / "final_model/weights").write_text(args.seed)
    (folder / "args.json").write_text(json.dumps(vars(args)))
else:
    assert args.dataset_path == "data/test.json"
    folder = pathlib.Path(args.log_path, args.label, os.environ["STOKER_RUN_ID"])
    folder.mkdir(parents=True)
    f1 = int(pathlib.Path(args.model_path, "weights").read_text()) / 10 - abs(float(args.cls_threshold) - 0.3)
    (folder / "eval_test.csv").write_text(f"ner_f1;epoch\n{f1};0\n")
    print("Logged in:", folder)
"#;

#[test]
fn five_seeds_are_trained_then_evaluated_over_a_threshold_sweep() {
    let sandbox = Sandbox::new();
    sandbox.write("t.py", TRAINER);
    sandbox.write("train.conf", "[5]\nlabel = toy_train\ntrain_path = data/train.json\nsave_path = out\nlr = 1e-4\nseed = -1");
    sandbox.write("eval.conf", "label = batch_eval_flag\nmodel_path = out\ncls_threshold = -1");
    sandbox.stoker("run train.conf -- python3 -S t.py train").exits(0).omits("warning");
    sandbox
        .stoker("run eval.conf --goal 'max ner_f1' -- python3 -S t.py eval")
        .exits(0)
        .says("0.3            73.04 ± 15.23  5\n");
    let rows = sandbox.json("results toy_eval");
    assert_eq!((rows.len(), &rows[0]["params"]), (10, &json!({"cls_threshold": 0.3})));
    assert!(rows.iter().all(|row| row["runs"] == 5 && row["metrics"]["ner_f1"]["n"] == 5));
    // Python's `statistics.stdev` of the five seeds, over ten.
    assert!(
        (rows[0]["metrics"]["ner_f1"]["std"].as_f64().unwrap() - 15.226391562021517).abs() < 1e-9
    );
}

const FAMILY: &str = "shell: true\nstyle: none\nseeds: [1, 2]\nexperiments:\n\
    - {name: train, command: '[ ! -e fail-{seed} ] && echo {lr}{seed} > {run_dir}/m.pt', grid: {lr: [1, 2]}}\n\
    - {name: eval, after: train, command: 'echo score $(cat {parent_dir}/m.pt)', metrics: {score: 'score (\\d+)'}, goal: max score}";

#[test]
fn only_picks_metrics_and_leaves_out_the_tables_that_have_none_of_them() {
    let sandbox = Sandbox::new();
    sandbox.run(FAMILY, "").exits(0);
    sandbox.stoker("run --name b --metric 'score=(7)' --metric 'first=(8)' -- echo 7 8").exits(0);
    sandbox.stoker("results").exits(0).says("first").says("train");
    sandbox.stoker("results --only score").exits(0).says("21.5").omits("first").omits("train");
    assert_eq!(sandbox.json("results --only score").len(), 5);
    sandbox.stoker("results --only scor").exits(2).says("did you mean `score`?");
}

#[test]
fn a_lone_evaluation_is_shown_with_its_parents_parameters() {
    let sandbox = Sandbox::new();
    let sweep = "command: 'true'\nexperiments:\n\
        - {name: train, params: {out: '{run_dir}', a: 1, b: 2, c: 3, d: 4, lr: 5}}\n\
        - {name: eval, after: train}";
    sandbox.run(sweep, "").exits(0).says("eval a=1 b=2 c=3 d=4 …");
    sandbox.stoker("show eval").exits(0).says("lr = 5");
}

#[test]
fn children_are_skipped_when_a_parent_fails_and_run_when_it_later_succeeds() {
    let sandbox = Sandbox::new();
    sandbox.write("fail-2", "");
    sandbox.run(FAMILY, "").exits(1).says("its parent failed").says("1 of 2");
    assert_eq!(
        sandbox.column("state"),
        "succeeded failed succeeded failed succeeded skipped succeeded skipped"
    );
    sandbox.shell("rm fail-2");
    sandbox
        .run(FAMILY, "")
        .exits(0)
        .says("lr  score         n\n2   21.50 ± 0.71  2\n1   11.50 ± 0.71  2\n");
    assert_eq!(sandbox.column("attempts"), "1 2 1 2 1 1 1 1");
}

#[test]
fn rerunning_a_parent_reruns_its_children_after_it() {
    let sandbox = Sandbox::new();
    sandbox.run(FAMILY, "").exits(0);
    sandbox
        .run(FAMILY.rsplit_once('\n').unwrap().0, "--rerun --set lr=1")
        .exits(0)
        .says("4 runs: 4 succeeded");
    assert_eq!(sandbox.shell("ls .stoker/replaced | wc -l").trim(), "4");
}

#[test]
fn a_parent_is_not_rerun_under_a_running_child() {
    let sandbox = Sandbox::new();
    let sweep = "shell: true\nexperiments:\n- {name: train, command: 'true'}\n\
        - {name: eval, after: train, command: 'until [ -e go ]; do sleep 0.02; done'}";
    sandbox.run(sweep, "--detach").exits(0);
    sandbox.wait_for_states("succeeded running");
    sandbox.run(sweep, "--rerun").exits(2).says("of `eval` is using").says("stoker cancel eval");
    assert_eq!(sandbox.column("state"), "succeeded running");
    sandbox.stoker("cancel eval").exits(0);
    sandbox.write("go", "");
    sandbox.run(sweep, "--rerun").exits(0).says("2 runs: 2 succeeded");
    assert_eq!(sandbox.shell("ls .stoker/replaced | wc -l").trim(), "2");
}

#[test]
fn checkpoints_of_parents_are_evaluated_in_the_same_run() {
    let sandbox = Sandbox::new();
    let sweep = "style: none\nexperiments:\n- {name: train, command: 'touch {run_dir}/1.pt {run_dir}/2.pt', seeds: 2}\n\
                 - {name: eval, after: train, command: 'test -e {model}', checkpoints: {find: '{parent_dir}/*.pt', as: model}}";
    sandbox.run(sweep, "").exits(0).says("6 runs: 6 succeeded");
    sandbox.run(sweep, "").exits(0).says("nothing to do");
}

#[test]
fn a_pattern_that_never_matched_is_reported_and_can_be_mended_without_repeating_runs() {
    let sandbox = Sandbox::new();
    let sweep = r#"command: echo loss 3; echo loss 1e-3; echo '{"step":5,"acc":0.5}' >> $STOKER_METRICS
shell: true"#;
    sandbox
        .run(sweep, "--metric 'loss=los: (.+)'")
        .exits(0)
        .says("in 1 run of `sweep`, the pattern of `loss` never matched");
    sandbox
        .run(sweep, "--metric 'loss=loss ([0-9.]+)'")
        .exits(0)
        .says("nothing to do")
        .omits("warning");
    assert_eq!(sandbox.json("ls")[0]["metrics"], json!({"acc": 0.5, "loss": 0.001}));
    assert_eq!(
        sandbox.json("show")[0]["series"],
        json!({"acc": [[5.0, 0.5]], "loss": [[0.0, 3.0], [1.0, 0.001]]})
    );
}

#[test]
fn every_format_shows_gaps_and_keeps_text_as_text() {
    let sandbox = Sandbox::new();
    sandbox
        .write("t.sh", "case $1$2 in a2) echo m nan;; b2) exit 1;; c2) ;; *) echo m $2.$3;; esac");
    let sweep = "name: my_sweep\ncommand: sh t.sh {k} {seed} {x}\nseeds: [1, 2]\nparams: {fixed: 1, out: '{run_dir}'}\n\
                 cases: [{k: a, x: 1}, {k: b, x: 2}, {k: c, x: 3}, {k: \"=1|<b>_\\\\&%\\e\", x: 4}]\nmetrics: {m: 'm ([0-9.]+)'}\ngoal: max m";
    sandbox.run(sweep, "").exits(1);
    let formats = ["table", "csv", "markdown", "latex"]
        .map(|format| sandbox.stoker(&format!("results --format {format}")).exits(0).stdout);
    insta::assert_snapshot!(formats.join("\n"));
    assert_eq!(
        sandbox.json("results")[3]["metrics"],
        json!({"m": {"mean": "nan", "std": "nan", "n": 2}})
    );
    let by_seed = sandbox.json("results --by seed --goal 'min m' --where x=3 --where x=4");
    assert_eq!(
        (&by_seed[0]["params"], &by_seed[0]["metrics"]["m"]["mean"]),
        (&json!({"seed": 1}), &json!(1.3))
    );
    sandbox.stoker("results --by kk").exits(2).says("did you mean `k`?");
}

#[test]
fn an_edited_command_is_another_row() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "echo m 1");
    for flags in ["--seeds 2 -- sh t.sh", "--seeds 1 -- sh t.sh new"] {
        sandbox.stoker(&format!(r"run --metric 'm=m (\d)' {flags}")).exits(0);
    }
    assert_eq!(Vec::from_iter(sandbox.json("results").iter().map(|row| &row["runs"])), [2, 1]);
}

#[test]
fn a_variable_in_a_wandb_command_reaches_the_run_and_not_the_store() {
    let mut sandbox = Sandbox::new();
    sandbox.set("KEY", "hush-hush");
    sandbox
        .run("method: grid\nparameters: {x: {value: 1}}\ncommand: [touch, '${envvar:KEY}']", "")
        .exits(0);
    assert_eq!(sandbox.shell("ls; grep -rl hush-hush .stoker; true"), "hush-hush\nsweep.yaml\n");
}

#[test]
fn runs_that_differ_in_environment_inputs_or_parent_are_never_averaged() {
    let sandbox = Sandbox::new();
    for (command, env, data) in
        [("true", 1, "a"), ("true", 2, "a"), ("true", 2, "b"), ("echo", 2, "b")]
    {
        sandbox.write("data", data);
        let parent = format!(
            "{{name: a, command: '{command}', env: {{A: {env}}}, inputs: [data], seeds: 2}}"
        );
        sandbox
            .run(&format!("experiments: [{parent}, {{name: b, after: a, command: 'true'}}]"), "")
            .exits(0);
    }
    assert_eq!(
        sandbox.json("results").iter().map(|row| row["runs"].clone()).collect::<Vec<_>>(),
        [2; 8]
    );
    sandbox.stoker("results b").says("(parent's command)");
}

#[test]
fn a_row_whose_seeds_wrote_different_files_is_warned_of() {
    let sandbox = Sandbox::new();
    let sweep = "command: printf 'f1\\n1\\n' > {run_dir}/$(echo {seed} | tr 12 ab).csv\nshell: true\nstyle: none\nseeds: [1, 2]";
    sandbox
        .run(sweep, "--metric-file '*.csv'")
        .exits(0)
        .says("`f1` comes from both a.csv and b.csv");
}
