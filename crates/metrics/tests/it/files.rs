//! Numbers in files, as programs and people write them.

use serde_json::{Value, json};
use stoker_model::{MetricSpec, Reduce};

use crate::support::{file, logged, named, printed, read_attempts, told};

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
