//! A grid, a comparison and a search that are typed one after another, and so share an experiment.

use serde_json::{Value, json};

use crate::support::Sandbox;

const TRAINER: &str = "import random
lr = 0.1
open('model.pt', 'wb').write(bytes(2**21))
print('score', random.gauss(0, 1) - abs(lr - 0.3) * 10)";

fn run(flags: &str) -> String {
    format!("run {flags} --goal 'max score' -- python3 t.py")
}

fn swept() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t.py", TRAINER);
    sandbox.commit();
    sandbox.stoker(&run("--grid lr=0.1,0.3 --seeds 2")).exits(0);
    sandbox
}

fn compared() -> Sandbox {
    let sandbox = swept();
    sandbox.write("t.py", TRAINER.replace("* 10", "* 11"));
    sandbox.stoker(&run("--compare HEAD --seeds 4")).exits(0).says("-0.200 [-0.200, -0.200]");
    sandbox
}

#[test]
fn only_the_compared_point_has_a_difference() {
    let sandbox = compared();
    sandbox.stoker("results").exits(0).says("-0.200 [-0.200, -0.200]").omits("earlier comparison");
    let has_difference = |row: &&Value| row["differences"]["score"].is_object();
    assert_eq!(sandbox.json("results").iter().filter(has_difference).count(), 1);
}

#[test]
fn clean_keeps_a_better_point_from_before_the_edit() {
    let sandbox = compared();
    sandbox.stoker("clean --keep-top 1 --yes").exits(0).says("lr=0.1").omits("lr=0.3");
}

#[test]
fn once_the_edit_is_undone_the_sweep_has_its_ranks_again() {
    let sandbox = compared();
    sandbox.write("t.py", TRAINER);
    sandbox.stoker(&run("--grid lr=0.1,0.3 --seeds 2")).exits(0).says("nothing to do");
    sandbox.stoker("results").exits(0).omits("before an edit").says("rm t --where code=HEAD");
    sandbox.stoker("plot --x lr").exits(0).says("where `lr` was not set");
    assert_eq!(sandbox.json("best")[0]["params"]["lr"], json!(0.3));
}

#[test]
fn a_search_without_seeds_adds_nothing_to_the_name_of_a_point() {
    let sandbox = swept();
    sandbox.stoker(&run("--search lr=uniform:0,1 --count 3")).exits(0);
    sandbox.stoker("best").exits(0).says("lr=").omits("(seed)");
}

#[test]
fn the_hints_name_the_main_branch_and_the_way_to_another_metric() {
    let sandbox = swept();
    sandbox.shell("git branch -M master");
    sandbox.stoker(&run("--compare main")).exits(2).says("did you mean `master`?");
    sandbox.stoker("results --only accuracy").exits(2).says("--metric NAME");
}
