//! From logs and files, as programs and people write them, to numbers.

use std::fs;

use serde_json::{Value, json};
use stoker_metrics::{Attempt, RunMetrics, Sources, read_ended};
use stoker_model::{Metric, MetricSpec, Reduce};

/// Reads attempts given as (log, `STOKER_METRICS`), with these files in the run's folder.
fn read_attempts(
    spec: MetricSpec,
    attempts: &[(&str, &str)],
    files: &[(&str, &[u8])],
) -> RunMetrics {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, content: &[u8]| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    };
    files.iter().for_each(|(name, content)| _ = write(&format!("run/{name}"), content));
    let attempt = |(number, (log, metrics)): (usize, &(&str, &str))| Attempt {
        log: write(&format!("{number}.log"), log.as_bytes()),
        metrics: write(&format!("{number}.jsonl"), metrics.as_bytes()),
        journal: folder.path().join("journal"),
        started: folder.path().join("started"),
        outcome: folder.path().join("outcome"),
    };
    let attempts = attempts.iter().enumerate().map(attempt).collect();
    read_ended(
        &Sources {
            spec,
            attempts,
            run_dir: folder.path().join("run"),
            cwd: folder.path().into(),
            ..Sources::default()
        },
        None,
    )
}

fn told(read: &RunMetrics) -> (Value, String) {
    (json!(read.summary.values), read.summary.notes.join("; "))
}

fn printed(pattern: &str, reduce: Reduce, log: &str) -> RunMetrics {
    let metrics = vec![Metric { name: "m".into(), pattern: Some(pattern.into()), reduce }];
    read_attempts(MetricSpec { metrics, ..MetricSpec::default() }, &[(log, "")], &[])
}

fn file(content: impl AsRef<[u8]>) -> RunMetrics {
    let spec = MetricSpec {
        files: vec!["*".into()],
        goal: "max acc".parse().ok(),
        ..MetricSpec::default()
    };
    read_attempts(spec, &[], &[("f", content.as_ref())])
}

#[test]
fn patterns_see_through_bars_and_colours_and_take_whole_numbers() {
    let log =
        "10%|# | loss 0.5\r20%|##| loss \x1b[1;32m2e-3\x1b[0m\rloss 0.25.\nloss info\nloss nan\n";
    let series = printed("loss ([0-9.]+)", Reduce::Last, log).series;
    assert_eq!(
        json!(series["m"].points),
        json!([[0.0, 0.5], [1.0, 0.002], [2.0, 0.25], [3.0, "nan"]])
    );
    assert_eq!(
        told(&printed("loss ([0-9.]+)", Reduce::Min, log)),
        (json!({"m": 0.002}), String::new())
    );
    let stepped =
        printed(r"^it (?<step>\d+) .*acc=(\S+)$", Reduce::Last, "it 10 acc=-inf\nit 20 acc=85%\n")
            .series;
    assert_eq!(json!(stepped["m"].points), json!([[10.0, "-inf"], [20.0, 85.0]]));
}

#[test]
fn a_pattern_that_finds_no_number_is_reported() {
    assert_eq!(
        told(&printed("acc (\\d+)", Reduce::Last, "loss 1")),
        (json!({}), "the pattern of `m` never matched".into())
    );
    assert!(
        told(&printed("acc (\\S+)", Reduce::Last, "acc 1\nacc high")).1.contains("took `high`")
    );
}

#[test]
fn a_torn_last_line_is_skipped_and_a_later_attempt_takes_over_at_its_first_step() {
    let first = "{\"step\": 1, \"loss\": 3}\n{\"step\": 2, \"loss\": 2, \"val\": {\"acc\": NaN}}\n{\"step\": 3, \"loss\": 9}\n{\"step\": 4, \"lo";
    let read = read_attempts(
        MetricSpec::default(),
        &[("", first), ("", "{\"step\": 3, \"loss\": 1, \"note\": \"NaN x\"}\n{\"loss\": 0.")],
        &[],
    );
    assert_eq!(json!(read.series["loss"].points), json!([[1.0, 3.0], [2.0, 2.0], [3.0, 1.0]]));
    assert_eq!(told(&read), (json!({"loss": 1.0, "val.acc": "nan"}), String::new()));
    assert_eq!(
        told(&read_attempts(MetricSpec::default(), &[("", "oops\n{\"a\": 1}")], &[])).1,
        "STOKER_METRICS: line 1 is not JSON, and was skipped"
    );
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_series() {
    let clean = "epoch,name,acc,损失\n1,a,0.5,1234.5\n2,b,0.75,0.001\n";
    let utf16: Vec<u8> = format!("\u{feff}{}", clean.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let expected = file(clean);
    assert_eq!(json!(expected.series["acc"].points), json!([[1.0, 0.5], [2.0, 0.75]]));
    for saved in [
        utf16,
        format!("\u{feff}{}", clean.replace('\n', "\r\n").trim_end()).into(),
        clean.replacen('\n', "\n-,-,%,(nats)\n", 1).into(),
        format!("{clean}3,c").into(),
        " Epoch , name , ACC , 损失 \n\n 1 , a , 0.5 , 1234.5\n,,,\n2, b, \"0.75\", 1e-3\n\n".into(),
        "sep=;\nResults, run 7;;;\n\nepoch;name;acc;损失\n1;a;0,5;1.234,5\n2;b;0,75;0,001\n".into(),
        "Report\nepoch,name,acc,损失,\n1,a,\"0,5\",\"1234,5\",\nepoch,name,acc,损失,\n2,b,\"0,75\",\"0,001\",\n".into(),
        "epoch  name  acc   损失\n1      a     0.5   1234.5\n2      b     0.75  0.001\n".into(),
        r#"{"history": [{"epoch": 1, "acc": 0.5, "损失": 1234.5}, {"epoch": 2, "acc": "0.75", "损失": 1e-3}]}"#.into(),
        "\u{feff}{\"epoch\": 1, \"Acc\": 0.5, \"损失\": 1234.5}\r\n\r\n{\"epoch\": 2, \"Acc\": 0.75, \"损失\": 1e-3}\r\n{\"ep".into(),
    ] {
        assert_eq!(file(&saved), expected, "{}", String::from_utf8_lossy(&saved));
    }
}

#[test]
fn what_could_be_read_two_ways_is_not_read() {
    for (content, note) in [
        (
            "acc,n\n\"1,234\",x\n",
            "f: `1,234` in line 2 could have a decimal mark or a thousands separator",
        ),
        ("acc,loss\n0,5,0,25\n", "f: line 2 has more cells than the header"),
        ("acc,acc\n1,2\n", "f: two columns are named `acc`"),
        ("acc\n1\nfailed\n", "f: `failed` in line 3 is not a number"),
        ("1,2\n3,4\n", "f: no header"),
        ("{\"acc\": 1,\n", "f: it is not valid JSON"),
    ] {
        let (values, notes) = told(&file(content));
        assert!(values == json!({}) && notes.starts_with(note), "{content}: {values} {notes}");
    }
}

#[test]
fn files_are_found_where_the_output_says_and_keep_their_names_apart() {
    let spec = MetricSpec {
        files: vec!["eval_*.csv".into(), "none".into()],
        outputs: Some("Logged in: (.+)".into()),
        ..MetricSpec::default()
    };
    let files: [(&str, &[u8]); 2] =
        [("../log/eval_dev.csv", b"f1;p\n1;2\n"), ("../log/eval_test.csv", b"f1;epoch\n3;1\n")];
    let expected = (
        json!({"eval_dev/f1": 1.0, "eval_test/f1": 3.0, "p": 2.0}),
        "no metric file matches `none` in the run's folder, or in that of `outputs`".into(),
    );
    assert_eq!(told(&read_attempts(spec, &[("12:00 Logged in: log \n", "")], &files)), expected);
}

#[test]
fn a_simple_pattern_also_takes_a_sign_and_thousands() {
    for (pattern, log, value) in [
        ("r ([0-9.]+)", "r 1\nr -0.7", -0.7),
        ("r ([0-9.]+)", "r 1,234.5", 1234.5),
        ("r.*?([0-9.]+)", "r-7", 7.0),
        ("r.*?([0-9.]+)", "r: -3.2", -3.2),
        (r"r\D+(\d+\.\d+)", "r=\u{2212}3.2", -3.2),
        (r"r\W+([0-9.]+)", "r(-3.2)", -3.2),
        ("r[^0-9]*([0-9.]+)", "r --3", 3.0),
        ("r.*?([0-9.]+)", "r - 3", 3.0),
    ] {
        assert_eq!(told(&printed(pattern, Reduce::Last, log)).0, json!({"m": value}));
    }
}

#[test]
fn a_restart_leaves_nothing_of_the_failed_attempt_and_nested_records_keep_their_names() {
    let attempts = [
        ("", r#"{"step": 9, "test_acc": 0.9}"#),
        ("", r#"{"step": 1, "f1": 0.6, "per_class": [{"f1": 0.2}]}"#),
    ];
    assert_eq!(
        told(&read_attempts(MetricSpec::default(), &attempts, &[])).0,
        json!({"f1": 0.6, "per_class.f1": 0.2})
    );
}

fn named(name: &str, log: &str) -> RunMetrics {
    let metrics = vec![name.parse().unwrap()];
    read_attempts(MetricSpec { metrics, ..MetricSpec::default() }, &[(log, "")], &[])
}

fn points(read: &RunMetrics, name: &str) -> Value {
    json!(read.series.get(name).map(|series| &series.points))
}

#[test]
fn a_number_is_whole_wherever_in_a_long_line_it_stands() {
    for length in [256 << 10, 8 << 20, (8 << 20) - 256] {
        let log = "#".repeat(length - 10) + " score 0.987654 " + &"#".repeat(2000);
        assert_eq!(told(&printed("score ([0-9.]+)", Reduce::Last, &log)).0, json!({"m": 0.987654}));
    }
}

#[test]
fn a_plain_name_is_found_in_the_usual_forms() {
    for (log, step) in [
        ("val loss -0.25", 0.0),
        ("step 40: train loss 3.1, val loss -0.25", 40.0),
        ("Iter=7 Val_Loss=-2.5e-1, best_val_loss=9", 7.0),
        ("{'epoch': 3, 'val/loss': tensor(-0.25, device='cuda:0')}", 3.0),
        (r#"{"val-loss": "-0.25", "step": 2}"#, 2.0),
        (
            "Epoch 0:  50%|██  | 5/10 [00:01<00:01, loss=1, val_loss=-.25]\rEpoch 0:  60%|██  | 6/10 [00:01<00:01, val_loss=-.25]",
            5.0,
        ),
        ("Train: loss 7\nValidation: loss -0.25.\nTest: loss 8", 0.0),
        ("| val loss | -0.25 |\nbest val loss 1\ninterval loss 5", 0.0),
    ] {
        assert_eq!(points(&named("val loss", log), "val loss"), json!([[step, -0.25]]), "{log}");
    }
}

#[test]
fn a_number_that_may_be_of_something_else_is_not_read() {
    for log in
        ["acc 3: 0.9", "acc 5-shot 0.7", "acc 0.8 -> 0.9", "acc: 0.9, 0.8", "0.9 acc 0.3 loss"]
    {
        assert_eq!(told(&named("acc", log)).0, json!({}), "{log}");
    }
    for log in ["acc 0.5\nclass 0: acc 0.9", "acc 0.5\n[EMA] acc 0.9", "loss: 0.1 acc 0.5 saved"] {
        assert_eq!(told(&named("acc", log)).0, json!({"acc": 0.5}), "{log}");
    }
}

#[test]
fn a_plain_name_is_never_mixed_with_its_relatives_or_half_read() {
    let log =
        "step 0: train loss 4, val loss 5\niter 1: loss 3, time 20ms\nval_loss 6 loss_scale 7\n";
    assert_eq!(points(&named("loss", log), "loss"), json!([[1.0, 3.0]]));
    assert_eq!(told(&named("acc", "epoch 1 val acc 0.5")).0, json!({"acc": 0.5}));
    for (name, log) in [
        ("loss", "loss 0.5 l2 loss 0.02"),
        ("loss", "epoch1 loss 0.7\nepoch2 loss 0.5"),
        ("val acc", "val acc 0.5 (best: val acc 0.9)"),
        ("val acc", "val acc 0.7\nbest: 0.9, val acc 0.5"),
        ("test acc", "Test: loss 1, acc 0.5\nTest (EMA): loss 2, acc 0.9"),
        ("test acc", "acc 0.5% (test) | acc 0.9% (train)"),
    ] {
        assert_eq!(told(&named(name, log)), (json!({name: 0.5}), String::new()), "{log}");
    }
    for (log, note) in [
        ("train loss 4, val loss 5", "`loss` could be `train loss`, `val loss`"),
        ("loss: 9876/10000", "`loss` is followed by `9876/10000`"),
        ("train_acc .5 loss .9 | val_acc .6 loss .7", "`loss` could be `train loss`, `val loss`"),
        ("loss 0.9 (train)\nloss 0.8 (test)", "`loss` could be `test loss`, `train loss`"),
        ("top1 loss 7\nTop-5 loss 9", "`loss` could be `top-5 loss`, `top1 loss`"),
        ("Class 1 loss: 7\nClass 2 loss: 9", "`loss` could be `class 1 loss`, `class 2 loss`"),
        ("loss=2\ntrain loss 7\ntrain loss 6", "`loss` could be `loss`, `train loss`"),
        ("loss 1: 70.2 loss 5: 91.0", "`loss` is followed by `1:`"),
        ("loss 70.2, loss 91.0", "`loss` has different values in one line"),
        ("loss: [0.5 0.6]", "`loss` is followed by `[0.5`"),
        ("loss 1.2k", "`loss` is followed by `1.2k`"),
        ("loss: 100%|██| 5/5 [00:01]", ""),
    ] {
        let (values, notes) = told(&named("loss", log));
        assert!(values == json!({}) && notes.starts_with(note), "{log}: {values} {notes}");
    }
}

#[test]
fn a_goal_is_taken_from_a_file_in_any_spelling_before_the_output() {
    let spec = MetricSpec { goal: "min val loss".parse().ok(), ..MetricSpec::default() };
    let both = read_attempts(spec.clone(), &[("val loss 0.12", r#"{"Val/loss": 0.1234}"#)], &[]);
    assert_eq!(told(&both).0, json!({"val loss": 0.1234}));
    assert_eq!(
        told(&read_attempts(spec, &[("val loss 0.12", "")], &[])).0,
        json!({"val loss": 0.12})
    );
}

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

fn logged(spec: MetricSpec, records: &str) -> (Value, String) {
    told(&read_attempts(spec, &[("", records)], &[]))
}

#[test]
fn a_name_is_found_in_its_one_group_unless_that_is_for_training() {
    let goal = || MetricSpec { goal: "max acc".parse().ok(), ..MetricSpec::default() };
    assert_eq!(
        logged(goal(), r#"{"charts/acc": 1, "pretrain/acc": 2}"#).0,
        json!({"acc": 1.0, "pretrain/acc": 2.0})
    );
    assert_eq!(logged(goal(), r#"{"test/acc": 1}"#).1, "`acc` was taken to mean `test/acc`");
    let (values, notes) = logged(goal(), r#"{"val/acc": 1, "test/acc": 2}"#);
    assert!(values["acc"].is_null() && notes.contains("none was taken"), "{notes}");
    assert_eq!(told(&named("test/acc", "│ test/acc │ 0.22 │\n")).0, json!({"test/acc": 0.22}));
}

#[test]
fn a_noisy_series_can_count_by_the_mean_of_its_last_hundred() {
    let log = String::from_iter((1..=300).map(|episode| format!("return {episode}\n")));
    assert_eq!(told(&printed(r"return (\d+)", Reduce::MeanOfLast100, &log)).0, json!({"m": 250.5}));
}

#[test]
fn select_sees_through_a_last_evaluation_that_is_logged_twice() {
    let select = MetricSpec { select: "min val".parse().ok(), ..MetricSpec::default() };
    let records = "{\"step\": 1, \"val\": 2, \"x\": 5}\n{\"step\": 2, \"val\": 1, \"x\": 6}\n{\"step\": 2, \"val\": 1}\n";
    assert_eq!(logged(select, records).0, json!({"val": 1.0, "x": 6.0}));
}

/// The series of a name, and the notes. `;;` ends a line.
fn values(name: &str, log: &str) -> (Vec<f64>, String) {
    let read = named(name, &log.replace(";;", "\n"));
    let points = read.series.get(name).into_iter().flat_map(|series| &series.points);
    (points.map(|point| point.1.0).collect(), read.summary.notes.join("; "))
}

#[track_caller]
fn assert_read(cases: &[(&str, &str, &[f64])]) {
    for (name, log, expected) in cases {
        assert_eq!(values(name, log), (expected.to_vec(), String::new()), "{name}: {log}");
    }
}

#[test]
fn an_evaluation_counts_by_its_mean_and_not_by_a_batch() {
    assert_read(&[
        (
            "acc",
            "Test: [0/9] acc: 75 (75);;Test: [9/9] acc: 87 (61);;Test: [0/9] acc: 81 (81);;Test: [9/9] acc: 37 (68)",
            &[61.0, 68.0],
        ),
        (
            "test acc",
            "Test: [0/9] acc 75 (75);;Test: [8/9] acc 87 (61);; * acc 62;;Epoch: [2][0/90] acc 99 (99)",
            &[62.0],
        ),
        (
            "top1",
            "[Eval][Iter: 0/9] top1: 0.9;;[Eval][Iter: 5/9] top1: 0.5;;[Eval][Avg] top1: 0.6",
            &[0.6],
        ),
        (
            "val iou",
            "Sample 1, val iou: 0.9;;Sample 2, val iou: 0.7;;Finished! val iou: 0.6",
            &[0.6],
        ),
        ("wer", "a b (WER: 0.0);;c d (WER: 0.5);;Final WER: 0.25", &[0.25]),
        ("loss", "step 1 loss 9;;step 2 loss 7;;Average loss: 8", &[8.0]),
        // These are whole evaluations, and a deviation in brackets is no mean.
        ("val acc", "step 1/3 val acc 0.9;;step 2/3 val acc 0.5;;val acc 0.6", &[0.9, 0.5, 0.6]),
        (
            "val acc",
            "Train [1/2] acc 0.1;;Val [1/2] acc 0.9;;Train [2/2] acc 0.2;;Val [2/2] acc 0.5",
            &[0.9, 0.5],
        ),
        ("acc", "Epoch [3/10] acc 0.91 (0.02)", &[0.91]),
    ]);
    let (read, notes) = values(
        "val acc",
        "Val [1/2] acc 0.9;;Val [2/2] acc 0.5;;Val [1/2] acc 0.8;;Val [2/2] acc 0.6",
    );
    assert!(read == [0.5, 0.6] && notes.contains("may be of that batch alone"), "{read:?} {notes}");
}

#[test]
fn a_total_counts_and_not_the_row_of_a_class() {
    let report = "     precision  recall  f1-score  support;;;;  0  0.1  0.2  0.3  7;;  1  0.4  0.5  0.6  8;;;;macro avg  0.7  0.8  0.9  15";
    assert_read(&[
        (
            "F1",
            "overall  P: 1; F1: 67;;    CITY: P: 2; F1: 78;;overall  P: 3; F1: 82;;    CITY: P: 4; F1: 52",
            &[67.0, 82.0],
        ),
        ("F1", "accuracy: 99%; F1: 90;;     CITY: P: 2; F1: 78", &[90.0]),
        ("accuracy", "Accuracy of the network on the 100 test images: 53 %", &[53.0]),
        ("test accuracy", "Accuracy on the test set: 53 %;;Accuracy of plane : 60 %", &[53.0]),
        ("macro avg f1-score", report, &[0.9]),
    ]);
    assert!(
        values("f1-score", report)
            .1
            .contains("could be `0 f1-score`, `1 f1-score`, `macro avg f1-score`")
    );
}

#[test]
fn a_name_may_be_the_title_of_a_column() {
    let yolo = "  Class  Images  P  mAP@.5 mAP@.5:.95: 100%|##| 1/1 [00:02];;  all  120  0.6  0.5  0.3;;  boat  50  0.7  0.9  0.4";
    assert_read(&[
        ("mAP@.5", yolo, &[0.5]),
        ("mAP@.5:.95", yolo, &[0.3]),
        ("AP", "|  AP  | AP50 |;;|:----:|:----:|;;| 31.2 | 52.8 |;;done in 3.5 s", &[31.2]),
        (
            "val loss",
            "Epoch  Train Loss  Val Loss  Time;;1  0.9  0.8  00:12;;saved;;2  0.7  0.6  00:11",
            &[0.8, 0.6],
        ),
        ("EPE", "loss\ttrain_EPE\tEPE;;1.5\t2.5\t3.5", &[3.5]),
        ("val_acc", "epoch,loss,val_acc;;1,0.9,0.5;;2,0.8,0.6", &[0.5, 0.6]),
        ("acc", "| acc | f1 |;;| 63.3 | 1 |;;acc: 0.633", &[0.633]),
        ("acc", "metric    : acc;;size  22;;computing the acc now;;1 2 3 4", &[]),
    ]);
}

#[test]
fn a_value_is_found_in_pairs_lists_and_brackets_and_with_its_phase_on_either_side() {
    assert_read(&[
        (
            "test ndcg@10",
            "test result: OrderedDict([('recall@10', 0.2), ('ndcg@10', 0.1)])",
            &[0.1],
        ),
        ("test accuracy", "Test Accuracy: [91.4]%", &[91.4]),
        ("val_loss", "iteration,1,val_loss,1.92", &[1.92]),
        ("dev acc", "Train: acc 0.9;;Dev: loss 0.8, acc 0.6;;Test: acc 0.5", &[0.6]),
        ("val acc", "acc_train: 0.9 acc_val: 0.8", &[0.8]),
        ("val acc", "Acc: train 0.9, val 0.8", &[0.8]),
        ("test acc", "train acc, test acc | 0.9, 0.8", &[0.8]),
        ("train acc", "train acc, test acc | 0.9, 0.8", &[0.9]),
        ("R", "P/R/F1: 0.9/0.8/0.85", &[0.8]),
        ("acc", "loss: 0.3, acc: 0.9, 0.5 s", &[0.9]),
        ("acc", "epoch 1 val_acc=0.7", &[0.7]),
        ("valid_0 rmse", "[5]\tvalid_0's rmse: 3.4", &[3.4]),
        ("test accuracy", "Test set: Accuracy: 9876/10000 (99%)", &[98.76]),
        ("loss", "it lowers the loss, 3 times in a row", &[]),
    ]);
}

#[test]
fn printed_settings_are_no_results() {
    assert_read(&[
        ("AUC", "settings: {\"monitor\": \"{'AUC': 1}\"};;epoch 1 AUC: 0.7", &[0.7]),
        ("loss", "Namespace(lr=0.1, loss=2);;train loss 7", &[7.0]),
        ("AUC", "AUC: 1;;epoch 1 AUC: 0.7;;epoch 2 AUC: 0.8", &[0.7, 0.8]),
    ]);
}

#[test]
fn a_reading_that_is_only_likely_says_so() {
    for (name, log, value, note) in [
        ("dev f1", "evaluate: dev;;f1: 0.6;;evaluate: test;;f1: 0.9", 0.6, "under a heading"),
        (
            "eval auc",
            "Eval begin\nstep 1/2 auc: 0.9\nstep 2/2 auc: 0.6\nstep 1/9 auc: 0.1",
            0.6,
            "under a heading",
        ),
        ("head_a rmse", "head_a: loss=1, rmse=0.4;;head_b: loss=1, rmse=0.9", 0.4, "stand apart"),
        (
            "acc",
            "epoch 1 acc 0.5;;epoch 2 acc 0.6;;Final acc 0.7",
            0.6,
            "`final acc` is another number",
        ),
    ] {
        let (read, notes) = values(name, log);
        assert!(read.last() == Some(&value) && notes.contains(note), "{log}: {read:?} {notes}");
    }
    assert_eq!(values("generator loss", "generator lr 0.1 critic loss 0.5").0, [0.0; 0]);
}

#[test]
fn an_evaluation_that_counts_its_own_batches_has_the_trainings_step() {
    let log = "train epoch 1 iter 100 loss 1\nval epoch 1 iter 20 iou 0.2\ntrain epoch 1 iter 200 loss 1\nval epoch 1 iter 20 iou 0.3";
    assert_eq!(points(&named("iou", log), "iou"), json!([[100.0, 0.2], [200.0, 0.3]]));
}

#[test]
fn an_offered_name_has_its_phase() {
    let offered =
        stoker_metrics::offered_names("Train: [9/9] Acc@1: 71.2\nTest: [4/4] Acc@1: 64.9");
    assert_eq!(offered, ["test Acc@1", "train Acc@1"]);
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

#[test]
fn the_limit_on_names_never_costs_the_goal() {
    let many = Value::from_iter((0..1100).map(|number| (format!("grad/{number}"), 1)));
    let spec = MetricSpec { goal: "min val loss".parse().ok(), ..MetricSpec::default() };
    assert_eq!(logged(spec, &format!("{many}\n{{\"val_loss\": 0.25}}")).0["val loss"], 0.25);
}

#[test]
fn the_newest_of_many_checkpoints_counts() {
    let state =
        |step| format!("{{\"log_history\": [{{\"step\": {step}, \"eval_loss\": {step}}}]}}");
    let names = (1..=110).flat_map(|step| (0..20).map(move |file| (step, file)));
    let name = |step, file| {
        if file == 0 {
            format!("checkpoint-{step}/trainer_state.json")
        } else {
            format!("checkpoint-{step}/{file}")
        }
    };
    let files = Vec::from_iter(names.map(|(step, file)| (name(step, file), state(step))));
    let files =
        Vec::from_iter(files.iter().map(|(name, content)| (name.as_str(), content.as_bytes())));
    assert_eq!(
        told(&read_attempts(MetricSpec::default(), &[("", "")], &files)).0,
        json!({"eval_loss": 110.0})
    );
}

#[test]
fn a_nan_is_no_part_of_the_next_name() {
    let read = named("test_acc", "val_acc 0.5 test_acc 0.4\nval_acc nan test_acc nan\n");
    assert_eq!(points(&read, "test_acc"), json!([[0.0, 0.4], [1.0, "nan"]]));
}
