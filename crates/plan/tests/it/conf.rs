use stoker_command::{Render, Setting};
use stoker_model::{Plan, Problem};
use stoker_plan::{Overrides, Seeds, parse_assignment};

use crate::{assert_refused, described, lines, plan_files};

pub fn trainer() -> Overrides {
    Overrides { command: vec!["t".into()], ..Overrides::default() }
}

fn conf(text: &str) -> Result<Plan, Problem> {
    plan_files(&[("train.conf", text)], &trainer())
}

#[test]
fn keys_become_flags_in_order() {
    let plan = conf(
        "a = 1\nb=x y # why\n# aside\nc = TRUE\nd = False\ne = None\nf = none\nconfig = z\n\
         g = [1, 'p']\nh = k=v#1\ni = {name}\nj = {run_dir}/m\ndevice_id = 3\na = 2",
    );
    assert_eq!(
        lines(&plan.unwrap()),
        ["t|--a|2|--b|x y|--c|--f|none|--g|1|p|--h|k=v#1|--i|{name}|--j|DIR/m|--device_id|0"]
    );
}

#[test]
fn blank_lines_and_counts_make_blocks() {
    let plan = conf("[2]\n\nlabel = a\n[1]\nlabel = b\n \t\nx = 1\n\n[0]\nlabel = off").unwrap();
    let runs: Vec<_> = plan.runs.iter().map(|run| (&*run.experiment, run.seed.unwrap())).collect();
    assert_eq!(runs, [("a", 488), ("a", 704), ("b", 488), ("train", 488)]);
    assert_eq!(lines(&plan)[0], "t|--label|a");
}

#[test]
fn seeds() {
    let fresh = conf("[2]\nseed = -1\nx = 1").unwrap();
    assert_eq!(lines(&fresh), ["t|--seed|488|--x|1", "t|--seed|704|--x|1"]);
    assert!(fresh.warnings.is_empty());

    let fixed = conf("[2]\nseed = 47").unwrap();
    assert_eq!(lines(&fixed), ["t|--seed|47", "t|--seed|47"]);
    assert_ne!(fixed.runs[0].id, fixed.runs[1].id);
    assert!(described(&fixed.warnings[0]).starts_with("1:1: all 2 repeats"));

    let overrides = Overrides { seeds: Some(Seeds::Count(2)), ..trainer() };
    let replaced = plan_files(&[("t.conf", "[5]\nseed = 47\nx = 1")], &overrides).unwrap();
    assert_eq!(replaced.runs[1].id, fresh.runs[1].id);
    assert_eq!(replaced.runs.len(), 2);
}

#[test]
fn setting_the_seed_keeps_the_repeats() {
    let overrides = Overrides { set: vec![parse_assignment("seed=-1").unwrap()], ..trainer() };
    let plan = plan_files(&[("t.conf", "[2]\nseed = 47")], &overrides).unwrap();
    assert_eq!(lines(&plan), ["t|--seed|488", "t|--seed|704"]);
}

#[test]
fn launch_keys_act_and_are_still_passed_on() {
    let plan = conf("local_rank = -1\nworld_size = 2\ncpu = true\ndebug = true\n\nworld_size = -1");
    let plan = plan.unwrap();
    let recipe = &plan.runs[0].recipe;
    assert_eq!((recipe.ranks, recipe.gpus, recipe.debug), (Some(2), Some(0), true));
    let second = Setting { rank: 1, local_rank: 1, ..Setting::preview("", 0) };
    let argv = plan.runs[0].render(&second).unwrap().argv;
    assert_eq!(argv.join(" "), "t --local_rank 1 --world_size 2 --cpu --debug");
    assert_eq!(plan.runs[1].recipe.ranks, None);
}

#[test]
fn mistakes_are_placed_and_explained() {
    assert_refused(conf("a = 1\n\nb = 2c = 3"), "3:8: a second ` = ` on one line");
    assert_refused(conf("a = 1\nlr: 3"), "2:1: this line is not a key with a value");
    assert_refused(conf("[train]\na = 1"), "1:1: `[train]` is not a repeat count");
    assert_refused(conf("a = 1\n[2]\n"), "2:1: no block follows");
    assert_refused(conf("a = 1\nseed = x"), "2:1: `seed` cannot be `x`");
    assert_refused(conf("[99999999999]\nseed = 1"), "1:1: more than the limit");
    let bare = plan_files(&[("t.conf", "a = 1")], &Overrides::default()).unwrap_err();
    assert!(bare.hint.contains("-- python spert.py train"));
}
