//! The steps of values, and the step that `select` takes.

use serde_json::json;
use stoker_model::{Metric, MetricSpec, Reduce};

use crate::support::{file, logged, named, points, read_attempts, told};

#[test]
fn steps_rise_although_the_counter_starts_again_and_values_written_together_share_one() {
    let epoch = |n| {
        let record =
            |iter, name| format!("{{\"epoch\": {n}, \"iter\": {iter}, \"{name}\": {n}}}\n");
        record(10, "loss") + &record(20, "loss") + &record(5, "map")
    };
    let read = file(epoch(1) + &epoch(2));
    assert_eq!(points(&read, "loss"), json!([[10.0, 1.0], [20.0, 1.0], [30.0, 2.0], [40.0, 2.0]]));
    assert_eq!(points(&read, "map"), json!([[20.0, 1.0], [40.0, 2.0]]));
    for content in
        ["loss,f1\n3,\n2,\n1,0.5\n", "{\"loss\": 3}\n{\"loss\": 2}\n{\"f1\": 0.5, \"loss\": 1}"]
    {
        assert_eq!(points(&file(content), "f1"), json!([[2.0, 0.5]]));
    }
}

#[test]
fn select_takes_every_metric_at_the_best_step_and_none_from_a_nearby_one() {
    let lines = r#"{"step": 10, "val": 0.5, "test": 0.4, "peak": 9}
        {"step": 19, "train": 2}
        {"step": 20, "val": 0.9, "test": 0.6, "peak": 1}
        {"step": 29, "train": 1}
        {"step": 30, "val": 0.9, "test": 0.8, "peak": 1}
        {"step": 20, "by_batch": 1}
        {"step": 900, "by_batch": 2}
        {"final": 0.7}"#;
    let metrics = vec![Metric { name: "peak".into(), pattern: None, reduce: Reduce::Max }];
    let spec = MetricSpec { metrics, select: "max val".parse().ok(), ..MetricSpec::default() };
    let summary = read_attempts(spec, &[("", lines)], &[]).summary;
    assert_eq!(
        json!(summary.values),
        json!({"val": 0.9, "test": 0.6, "peak": 9.0, "final (last)": 0.7})
    );
    assert_eq!(summary.left_out, ["by_batch", "train"]);
}

#[test]
fn select_takes_a_score_that_is_only_written_on_improving_and_never_one_that_is_a_turn_behind() {
    let selected = |log: &str| {
        let metrics = vec!["test acc".parse().unwrap()];
        let spec =
            MetricSpec { metrics, select: "max val acc".parse().ok(), ..MetricSpec::default() };
        told(&read_attempts(spec, &[(&log.replace(';', "\n"), "")], &[])).0
    };
    for (log, name) in [
        ("step 1 val acc 9;step 1 test acc 5;step 50 val acc 2", Some("test acc")),
        (
            "step 1 val acc 1 test acc 4;step 2 val acc 9 test acc 5;step 50 val acc 2",
            Some("test acc"),
        ),
        ("step 1 val acc 1;step 2 val acc 9;step 2 test acc 5", Some("test acc (last)")),
        ("val acc 1;test acc 4;val acc 9;test acc 5;val acc 2;test acc 6", Some("test acc")),
        ("val acc 1;val acc 9;test acc 5;val acc 2;test acc 6;test acc 7", None),
    ] {
        let mut expected = json!({"val acc": 9.0});
        name.inspect(|name| expected[name] = json!(5.0));
        assert_eq!(selected(log), expected, "{log}");
    }
}

#[test]
fn select_sees_through_a_last_evaluation_that_is_logged_twice() {
    let select = MetricSpec { select: "min val".parse().ok(), ..MetricSpec::default() };
    let records = "{\"step\": 1, \"val\": 2, \"x\": 5}\n{\"step\": 2, \"val\": 1, \"x\": 6}\n{\"step\": 2, \"val\": 1}\n";
    assert_eq!(logged(select, records).0, json!({"val": 1.0, "x": 6.0}));
}

#[test]
fn an_evaluation_that_counts_its_own_batches_has_the_trainings_step() {
    let log = "train epoch 1 iter 100 loss 1\nval epoch 1 iter 20 iou 0.2\ntrain epoch 1 iter 200 loss 1\nval epoch 1 iter 20 iou 0.3";
    assert_eq!(points(&named("iou", log), "iou"), json!([[100.0, 0.2], [200.0, 0.3]]));
}

#[test]
fn a_resumed_run_whose_counter_starts_in_each_epoch_keeps_its_earlier_epochs() {
    let epochs = |range: std::ops::Range<usize>| {
        String::from_iter(
            range.map(|at| format!("epoch {at} step 100 acc {}\n", [6, 9, 8, 7, 6, 5][at])),
        )
    };
    let spec = MetricSpec { select: "max acc".parse().ok(), ..MetricSpec::default() };
    let read =
        read_attempts(spec, &[(&epochs(0..3), ""), (&epochs(2..4), ""), (&epochs(4..6), "")], &[]);
    let expected =
        json!([[100.0, 6.0], [200.0, 9.0], [300.0, 8.0], [400.0, 7.0], [500.0, 6.0], [600.0, 5.0]]);
    assert_eq!(points(&read, "acc"), expected);
}

#[test]
fn thinning_keeps_the_row_that_is_selected_and_a_nan() {
    let row = |row: usize| {
        let (val, test) =
            if row == 12_346 { (2000, 555) } else { (row * 7919 % 1000, row * 104_729 % 997) };
        let loss = if row == 25_001 { "NaN".to_owned() } else { (row % 7).to_string() };
        format!(
            "{{\"epoch\": {}, \"test\": {test}, \"val\": {val}, \"loss\": {loss}}}\n",
            row / 1000
        )
    };
    let spec = MetricSpec { select: "max val".parse().ok(), ..MetricSpec::default() };
    let read = read_attempts(spec, &[("", &String::from_iter((0..30_000).map(row)))], &[]);
    assert_eq!(told(&read).0, json!({"val": 2000.0, "test": 555.0, "loss": 5.0}));
    assert!(read.series["loss"].points.iter().any(|point| point.1.0.is_nan()));
}
