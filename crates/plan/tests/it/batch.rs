//! Batch evaluation in `.conf` files.

use serde_json::json;
use stoker_model::{Plan, Problem, Value};

use crate::conf::trainer;
use crate::{assert_refused, lines, plan_files};

const ARGS: &str = r#"{"label": "old", "model_path": "bert", "train_path": "train/x_train_dev.json", "lr": 3e-05, "seed": 1,
                       "drop": 0.1, "cls_threshold": 0.7, "world_size": 2, "save_code": true, "save_path": "data/ace"}"#;

fn evaluate(keys: &str, second_args: &str) -> Result<Plan, Problem> {
    let conf = format!("label = batch_eval_flag\nmodel_path = data\n{keys}");
    let files = [
        ("e.conf", conf.as_str()),
        ("data/ace/ace_train/1/final_model/w", ""),
        ("data/ace/ace_train/1/args.json", ARGS),
        ("data/ace/ace_train/2/final_model/w", ""),
        ("data/ace/ace_train/2/args.json", second_args),
        ("data/ace/ace_train/3/best_model/w", ""),
    ];
    plan_files(&files, &trainer())
}

#[test]
fn only_stated_and_derived_keys_become_flags_and_each_checkpoint_starts_fresh() {
    let plan = evaluate(
        "drop = 0.0\ntokenizer_path = batch_eval_flag",
        r#"{"train_path": "d/train.json", "model_path": "bert"}"#,
    )
    .unwrap();
    let folder = "data/ace/ace_train/1/final_model";
    let flags = format!(
        "--label ace_eval --model_path {folder} --drop 0.0 --tokenizer_path {folder} --log_path data/ace --dataset_path train/x_test.json"
    );
    assert_eq!(lines(&plan)[0].replace('|', " "), format!("t {flags}"));
    let params = |index: usize| Value::object(&plan.runs[index].params);
    assert_eq!(
        (&params(0)["lr"], &params(0)["save_code"], &params(1)["dataset_path"]),
        (&json!(3e-5), &json!(false), &json!("d/test.json"))
    );
    assert!(["seed", "cls_threshold", "world_size"].iter().all(|key| params(0).get(key).is_none()));
    assert_eq!(
        (params(1).get("lr"), &*plan.runs[1].experiment, plan.runs[0].recipe.ranks),
        (None, "ace_eval", None)
    );
    assert!(plan.warnings.is_empty());
}

#[test]
fn stated_paths_win_and_the_training_file_is_never_evaluated() {
    let other = r#"{"train_path": "train/all.json", "model_path": "roberta"}"#;
    assert_refused(evaluate("", other), "1:1: no test file can be derived");
    let plan = evaluate("dataset_path = d\ntokenizer_path = k\nlog_path = l", other).unwrap();
    assert!(
        lines(&plan)[1].ends_with("2/final_model|--dataset_path|d|--tokenizer_path|k|--log_path|l")
    );
    assert_eq!(plan.runs[1].params["trained_from"].to_string(), "roberta");
    assert_refused(
        evaluate("model_path = data/ace/ace_train/3", ARGS),
        "3:14: no folder named final_model",
    );
    assert_eq!(
        evaluate("model_path = data/ace/ace_train/2/final_model/", ARGS).unwrap().runs.len(),
        1
    );
}

#[test]
fn minus_one_asks_for_a_sweep() {
    for (keys, points) in [
        ("num_proposals", 19),
        ("sampling_timesteps", 11),
        ("entity_threshold", 13),
        ("boundary_threshold", 10),
        ("cls_threshold boundary_threshold", 100),
        ("num_proposals sampling_timesteps", 19 + 11 - 1),
        (
            "num_proposals sampling_timesteps entity_threshold cls_threshold boundary_threshold",
            19 + 11 + 13 + 100 - 3,
        ),
    ] {
        let plan =
            evaluate(&keys.split(' ').map(|key| format!("{key} = -1\n")).collect::<String>(), ARGS)
                .unwrap();
        assert_eq!(plan.runs.len(), 2 * points, "{keys}");
        assert!(!lines(&plan).concat().contains("|-1"));
    }
    let plan = evaluate("entity_threshold = -1.0\nnum_proposals = -1", ARGS).unwrap();
    let point = |index: usize| {
        ["num_proposals", "entity_threshold", "label"]
            .map(|key| plan.runs[index].params[key].to_string())
    };
    assert_eq!(point(0), ["5", "2.5", "ace_eval_num_proposals_5_entity_threshold_2.5"]);
    assert_eq!(point(20)[..2], ["60", "2.35"]);
}
