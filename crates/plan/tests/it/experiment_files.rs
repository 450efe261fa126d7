use std::time::Duration;

use stoker_plan::{Overrides, Seeds, parse_assignment, parse_axis};

use crate::{assert_refused, described, lines, plan_files, yaml};

#[test]
fn cases_are_slowest_and_seeds_fastest() {
    let plan = yaml(
        "command: t\nparams: {epochs: 1, lr: 9}\ncases: [{m: a}, {m: b, epochs: 2}]\n\
         grid: {lr: [1e-4, 0.5]}\nseeds: 2",
    );
    assert_eq!(
        lines(&plan)[..5],
        [
            "t|--epochs|1|--lr|1e-4|--m|a|--seed|488",
            "t|--epochs|1|--lr|1e-4|--m|a|--seed|704",
            "t|--epochs|1|--lr|0.5|--m|a|--seed|488",
            "t|--epochs|1|--lr|0.5|--m|a|--seed|704",
            "t|--epochs|2|--lr|1e-4|--m|b|--seed|488",
        ]
    );
    assert_eq!((plan.runs.len(), &*plan.runs[0].experiment), (8, "sweep"));
}

#[test]
fn the_seed_goes_where_seed_as_says() {
    for (keys, line, seed) in [
        ("", "t", None),
        ("seeds: [7]", "t|--seed|7", Some(7)),
        ("seeds: [7]\nseed_as: rng", "t|--rng|7", Some(7)),
        ("seeds: [7]\nseed_as: none", "t", Some(7)),
        ("grid: {seed: [7]}", "t|--seed|7", Some(7)),
    ] {
        let plan = yaml(&format!("command: t\n{keys}"));
        assert_eq!((lines(&plan), plan.runs[0].seed), (vec![line.to_owned()], seed));
    }
}

#[test]
fn top_level_keys_are_defaults() {
    let plan = yaml(
        "command: t\nparams: {a: 1, b: 1}\ngrid: {c: [1, 2]}\nTimeout: 2h\nexperiments:\n\
         - {name: one, params: {b: 2, c: 9}}\n- {command: u, grid: {d: [5]}, timeout: null}",
    );
    assert_eq!(lines(&plan), ["t|--a|1|--b|2|--c|9", "u|--a|1|--b|1|--d|5"]);
    let facts: Vec<_> =
        plan.runs.iter().map(|run| (&*run.experiment, run.recipe.timeout)).collect();
    assert_eq!(facts, [("one", Some(Duration::from_secs(7200))), ("sweep-2", None)]);
}

#[test]
fn a_run_in_two_experiments_is_planned_once() {
    let plan = yaml(
        "command: t\nexperiments:\n- {name: a, grid: {x: [1, 2]}}\n- {name: b, grid: {x: [2, 3]}}",
    );
    assert_eq!(lines(&plan), ["t|--x|1", "t|--x|2", "t|--x|3"]);
    assert_eq!(plan.shared, [(plan.runs[1].id, "b".into())]);
}

#[test]
fn flags_override_the_file() {
    let text =
        "command: t\nparams: {seed: 1}\ngrid: {a: [1, 2], b: [1, 2]}\ncases: [{c: 1}, {c: 2}]";
    let overrides = Overrides {
        set: vec![parse_assignment("a=[3,4]").unwrap(), parse_assignment("c=x").unwrap()],
        grid: vec![parse_axis("b=5,6").unwrap()],
        seeds: Some(Seeds::List(vec![9])),
        ..Overrides::default()
    };
    let plan = plan_files(&[("s.yaml", text)], &overrides).unwrap();
    assert_eq!(lines(&plan), ["t|--seed|9|--a|3|4|--c|x|--b|5", "t|--seed|9|--a|3|4|--c|x|--b|6"]);
}

#[test]
fn a_command_may_be_spread_over_lines() {
    for command in
        ["|\n  t --a 1 \\\n    --b 2\n", "t --a 1 \\\n  --b 2", ">\n  t --a 1\n  --b 2\n"]
    {
        assert_eq!(lines(&yaml(&format!("command: {command}"))), ["t|--a|1|--b|2"]);
    }
}

#[test]
fn mistakes_are_placed_and_explained() {
    for (text, start) in [
        ("command: t\ngird: {}", "2:1: unknown key `gird`; did you mean `grid`?"),
        ("command: t\ngrid: {a: [1]}\ngrid: {b: [1]}", "3:1: `grid` is given twice"),
        ("command: a && b", "1:10: `&&` needs a shell"),
        ("command: a > log", "1:10: `>` needs a shell"),
        ("command: A=1 t", "1:10: `A=1` sets a variable"),
        ("command: t 'x", "1:10: the command leaves a quote open"),
        ("params: {a: 1}", "1:1: experiment s has no command"),
        ("command: t {rundir}", "1:12: unknown placeholder `{rundir}`; did you mean `{run_dir}`?"),
        ("command: t {seed}", "1:12: unknown placeholder `{seed}`; add `seeds`"),
        ("command: t\nresume: {x: '{y}'}", "2:14: unknown placeholder `{y}`"),
        ("command: t\nparams: {x: '{y}', y: '{x}'}", "2:10: `x` is built from itself"),
        ("command: t\ngrid: {lr: [1e-3, 0.001]}", "2:19: `0.001` and `1e-3` are the same value"),
        ("command: t\ngrid: {lr: [1, 1]}", "1:1: the run {\"lr\":1} is described twice"),
        ("command: t\ngrid: {lr: []}", "2:12: `lr` is empty"),
        ("command: t\ngrid:\n  lr: 1, 2", "3:7: `lr` needs a list"),
        ("command: t\ngrid: {a: [1]}\ncases: [{a: 2}]", "2:8: `a` is varied twice"),
        ("command: t\nparams: {seed: 1}\nseeds: 2", "3:8: `seeds` would overwrite"),
        ("command: t\nmemory: lots", "2:9: `lots` is not an amount of memory"),
        ("command: t\ngpus: -1", "2:7: `gpus` cannot be `-1`"),
        ("command: t\nranks: 2\ngpus: 1", "2:1: 2 `ranks` need a GPU each"),
        ("command: torchrun t.py\nranks: 2", "2:1: `ranks` would start 2 of `torchrun`"),
        ("command: t\nhidden: [zz]", "2:10: unknown hidden parameter `zz`"),
        ("command: t\nfail_on: 'a('", "2:11: `a(` is not a regular expression: unclosed group"),
        ("command: t\ncwd: nowhere", "2:6: the working folder `nowhere` does not exist"),
        ("command: t\ninputs: [data.csv]", "2:10: the input `data.csv` matches no file"),
        ("command: t\nenv: {CUDA_VISIBLE_DEVICES: 0}", "2:7: `CUDA_VISIBLE_DEVICES` is set for"),
        ("command: t\ngrid: {a: {from: 0, to: 1e20}}", "1:1: more than the limit of 1,000,000"),
        ("command: t\nparams:\n\ta: 1", "3:2: this is not valid YAML"),
        ("# nothing\n", "`/"),
    ] {
        assert_refused(plan_files(&[("s.yaml", text)], &Overrides::default()), start);
    }
}

#[test]
fn a_deepspeed_command_that_defeats_its_booking_is_warned_of() {
    let warnings = |command| {
        let plan = yaml(&format!("command: {command}\ngpus: 2"));
        plan.warnings.iter().map(described).collect::<Vec<_>>().join("\n")
    };
    assert!(warnings("deepspeed --num_gpus=2 t.py").starts_with("1:20: `--num_gpus`"));
    assert_eq!(warnings("deepspeed t.py"), "");
    assert_eq!(warnings("python t.py --strategy deepspeed"), "");
}

#[test]
fn a_count_that_looks_like_a_seed_is_explained() {
    let notes = |seeds| yaml(&format!("command: t\nseeds: {seeds}")).notes.concat();
    assert!(
        notes("42").starts_with("that makes 42 seeds; for the one seed 42, write `--seeds 42,`")
    );
    assert_eq!([notes("5"), notes("[42]")], ["", ""]);
}
