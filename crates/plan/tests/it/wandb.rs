//! W&B sweep files.

use stoker_command::{Render, Setting};
use stoker_model::{Plan, Problem};
use stoker_plan::Overrides;

use crate::{assert_refused, described, lines, plan_files, yaml};

fn sweep(text: &str) -> Result<Plan, Problem> {
    plan_files(&[("s.yaml", &format!("program: t.py\n{text}"))], &Overrides::default())
}

const PARAMETERS: &str = "method: grid\nparameters:\n  lr: {values: [1e-5, 0.1]}\n  on: {value: true}\n  off: {value: false}\n  \
                          opt: {parameters: {name: {value: '{a}'}, n: {min: 1, max: 2}}}\n";

#[test]
fn every_macro_gives_what_the_agent_would() {
    let nested = "{'name': '{a}', 'n': 1}";
    for (command, line) in [
        ("", format!("/usr/bin/env|python|t.py|--lr=1e-5|--on=True|--off=False|--opt={nested}")),
        (
            "command: [x, '${args_no_hyphens}', -z]",
            format!("x|lr=1e-5|on=True|off=False|opt={nested}|-z"),
        ),
        ("command: [x, '${args_no_boolean_flags}']", format!("x|--lr=1e-5|--on|--opt={nested}")),
        (
            "command: [x, '${args_no_equals}']",
            format!("x|--lr|1e-5|--on|True|--off|False|--opt|{nested}"),
        ),
        (
            "command: [x, '${args_append_hydra}']",
            format!("x|+lr=1e-5|+on=True|+off=False|+opt={nested}"),
        ),
        (
            "command: [x, '${args_override_hydra}']",
            format!("x|++lr=1e-5|++on=True|++off=False|++opt={nested}"),
        ),
        (
            "command: [x, '${args_json}']",
            r#"x|{"lr":0.00001,"on":true,"off":false,"opt":{"name":"{a}","n":1}}"#.to_owned(),
        ),
        (
            "command: [x, '${args_json_file}', 0, 'a${envvar:CARGO_PKG_NAME}b']",
            "x|$STOKER_PARAMS|0|astoker-planb".to_owned(),
        ),
    ] {
        let all = lines(&sweep(&format!("{PARAMETERS}{command}")).unwrap());
        assert_eq!((all.len(), &all[0]), (4, &line));
    }
}

#[test]
fn the_config_file_has_floats_that_yaml_1_1_reads() {
    let config = sweep(PARAMETERS).unwrap().runs[0]
        .render(&Setting::preview("", 0))
        .unwrap()
        .wandb_config
        .unwrap();
    assert!(config.starts_with("wandb_version: 1\n\"lr\":\n  value: 1.0e-05\n"), "{config}");
}

#[test]
fn distributions_keep_to_their_bounds_and_steps() {
    for (keys, low, high, step) in [
        ("min: 1, max: 3", 1.0, 3.0, 1.0),
        ("min: 0, max: 0.5", 0.0, 0.5, 0.0),
        ("distribution: log_uniform, min: -9.2, max: -6.9", 1.0e-4, 1.008e-3, 0.0),
        ("distribution: log_uniform_values, min: 1e-6, max: 1e-3", 1e-6, 1e-3, 0.0),
        ("distribution: inv_log_uniform, min: 1, max: 2", 0.135, 0.368, 0.0),
        ("distribution: q_uniform, q: 32, min: 32, max: 256", 32.0, 256.0, 32.0),
        ("distribution: q_log_uniform_values, q: 0.25, min: 1, max: 4", 1.0, 4.0, 0.25),
        ("distribution: q_normal, mu: 100, sigma: 2", 90.0, 110.0, 1.0),
        ("distribution: beta, a: 2, b: 2", 0.0, 1.0, 0.0),
        ("values: [1, 2, 9], probabilities: [0.5, 0.5, 0]", 1.0, 2.0, 1.0),
    ] {
        let plan =
            sweep(&format!("method: random\nrun_cap: 200\nparameters: {{x: {{{keys}}}}}")).unwrap();
        let values: Vec<f64> =
            plan.runs.iter().map(|run| run.params["x"].as_f64().unwrap()).collect();
        let is_sound =
            |value: &f64| (low..=high).contains(value) && (step == 0.0 || value % step == 0.0);
        let spread = values.iter().copied().fold(f64::MIN, f64::max)
            - values.iter().copied().fold(f64::MAX, f64::min);
        assert!(
            values.len() == 200 && values.iter().all(is_sound) && spread > (high - low) / 3.0,
            "{keys}: {values:?}"
        );
    }
}

#[test]
fn what_cannot_be_done_is_said() {
    let text = "method: bayes\nmetric: {name: val/acc, goal: maximize}\nearly_terminate: {type: hyperband}\nparameters: {x: {values: [1]}}";
    assert_refused(sweep(text), "2:9: a `bayes` search has no end");
    let plan = sweep(&format!("{text}\nrun_cap: 2")).unwrap();
    assert!(
        described(&plan.warnings[0])
            .contains("names no point at which to judge, so no run is stopped")
    );
    let plan = sweep("method: bayes\nrun_cap: 2\nparameters: {x: {min: 0.1, max: 1}}").unwrap();
    assert!(
        described(&plan.warnings[0]).contains("run as a random search") && plan.runs.len() == 2
    );
    assert_refused(
        sweep("method: grid\nparameters: {x: {min: 0.1, max: 1}}"),
        "3:17: `x` is continuous",
    );
    assert_refused(
        sweep("method: grid\nparameters: {x: {value: 1}}\ncommand: [a, '${arg}']"),
        "4:10: unknown macro `${arg}`",
    );
    assert_refused(
        sweep("method: grid\nparameters: {x: {value: 1}}\ncommand: ['${envvar:NOT_SET}']"),
        "4:12: `${envvar:NOT_SET}` names",
    );
    assert_eq!(yaml(&format!("program: t\nrun_cap: 3\n{PARAMETERS}")).runs.len(), 3);
}

#[test]
fn values_are_what_pyyaml_makes_of_them() {
    let typed = "[no, On, 'no', y, 10_000, 010, 09, -0x1F, 0b11, 1:30, 1_0.5, 00.5, 1e-5, -.inf]";
    let plan = sweep(&format!("method: grid\nparameters: {{no: {{value: {typed}}}}}")).unwrap();
    let read = serde_json::json!([
        false, true, "no", "y", 10000, 8, "09", -31, 3, 90, 10.5, 0.5, 1e-5, "-inf"
    ]);
    assert_eq!(plan.runs[0].params["no"].to_json(), read);
    let bounds = sweep("method: grid\nparameters: {x: {min: 1_000, max: 1_001}}").unwrap();
    assert_eq!(bounds.runs.len(), 2);
}

#[test]
fn bounds_that_do_not_mean_what_they_seem_to_are_named() {
    let drawn = |keys| sweep(&format!("method: random\nrun_cap: 1\nparameters: {{x: {{{keys}}}}}"));
    for (keys, said) in [
        ("distribution: log_uniform, min: 0.00002, max: 0.003", "write `log_uniform_values`"),
        ("distribution: q_log_uniform, min: 8, max: 64", "write `q_log_uniform_values`"),
        ("distribution: normal, min: 0.1, max: 1", "`normal` ignores the `min` and `max` of `x`"),
        ("min: 0.1, max: 1, q: 0.1", "`uniform` ignores the `q`"),
    ] {
        let warnings = drawn(keys).unwrap().warnings;
        assert!(warnings.len() == 1 && described(&warnings[0]).contains(said), "{warnings:?}");
    }
    assert!(drawn("distribution: log_uniform, min: -9, max: -2").unwrap().warnings.is_empty());
    assert_refused(
        drawn("distribution: log_uniform, min: 0.5, max: 2000"),
        "4:17: `x` would reach",
    );
    assert_refused(drawn("values: [1, 2], probabilities: [-1, 2]"), "4:17: nothing can be drawn");
}

#[test]
fn a_grid_of_q_uniform_leaves_out_its_end() {
    for (keys, values) in [
        ("distribution: q_uniform, min: 0, max: 1, q: 0.25", "0.0 0.25 0.5 0.75"),
        ("distribution: q_uniform, min: 2, max: 7, q: 2", "2 4 6"),
        ("min: 1, max: 3", "1 2 3"),
    ] {
        let plan = sweep(&format!("method: grid\nparameters: {{x: {{{keys}}}}}")).unwrap();
        let found = Vec::from_iter(plan.runs.iter().map(|run| run.params["x"].to_string()));
        assert_eq!(found.join(" "), values);
    }
}

#[test]
fn a_launch_file_runs_here_and_says_what_it_leaves_unused() {
    let keys = "kind: sweep\njob: a/b/c:latest\nimage_uri: a\nscheduler: {num_workers: 2}\n\
                metrics: [{name: a}, {name: b, goal: maximize}]\nparameters: {x: {value: 1}}";
    let plan = sweep(&format!("method: grid\n{keys}")).unwrap();
    assert_eq!(plan.warnings.iter().filter(|own| own.message.contains("Launch")).count(), 3);
    assert_eq!(plan.runs[0].recipe.metrics.metrics.len(), 2);
    assert_refused(sweep(&format!("method: custom\n{keys}")), "2:9: `custom` leaves the choice");
}
