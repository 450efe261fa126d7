//! What a search starts from: the user's own setting, other experiments, and the points that are allowed.

use serde_json::{Value, json};

use crate::support::Sandbox;

const TRAINER: &str = "import argparse\np = argparse.ArgumentParser()\n\
    p.add_argument('--x', type=float, default=0.37)\nprint('loss', abs(p.parse_args().x - 0.8))\n";
const SEARCH: &str =
    "command: python3 train.py\ngoal: min loss\nsearch: {x: {uniform: [0, 1]}}\ncount: 8\n";

fn of_each(rows: Vec<Value>, pointer: &str) -> Value {
    rows.iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn the_first_point_is_the_users_own_and_the_end_says_whether_it_was_beaten() {
    for (change, first, ending) in [
        ("", 0.37, "leads your own setting by"),
        ("params: {x: 0.8}", 0.8, "nothing better than your own setting"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("train.py", TRAINER);
        sandbox.run(&format!("{SEARCH}{change}"), "-j 1").exits(0).says(ending);
        assert_eq!(sandbox.json("ls")[0]["params"]["x"], first);
    }
}

#[test]
fn a_point_outside_a_narrowed_range_is_not_the_winner() {
    let sandbox = Sandbox::new();
    sandbox.write("train.py", TRAINER);
    sandbox.run(SEARCH, "-j 1").exits(0);
    assert!(sandbox.json("best")[0]["params"]["x"].as_f64() > Some(0.5));
    sandbox.run(SEARCH, "-j 1 --search x=uniform:0,0.5").exits(0);
    assert!(sandbox.json("best")[0]["params"]["x"].as_f64() <= Some(0.5));
    assert!(sandbox.json("results").iter().any(|row| row["no_rank"] == "outside"));
}

#[test]
fn each_parent_gets_a_search_and_each_search_its_winner() {
    let sandbox = Sandbox::new();
    let sweep = "style: none\ngoal: min loss\nexperiments:\n\
        - {name: base, command: 'echo loss {size}', grid: {size: [1, 2]}}\n\
        - {name: tune, after: base, command: 'echo loss {size}.{x}', search: {x: {choice: [1, 2, 3]}}, count: 3}\n\
        - {name: test, after: tune, top: 1, command: 'echo loss 0'}";
    sandbox.run(sweep, "").exits(0).says("10 runs: 10 succeeded");
    assert_eq!(of_each(sandbox.json("best tune"), "/metrics/loss/mean"), json!([1.1, 2.1]));
    assert_eq!(of_each(sandbox.json("ls test"), "/inherited/x"), json!([1, 1]));
    sandbox.run(sweep, "").exits(0).omits("started");
}

#[test]
fn each_point_of_a_grid_beside_a_search_has_its_winner() {
    let sandbox = Sandbox::new();
    let sweep = "style: none\ngoal: min loss\nexperiments:\n\
        - {name: tune, command: 'echo loss {size}.{x}', grid: {size: [1, 2]}, search: {x: {choice: [1, 2, 3]}}, count: 3}\n\
        - {name: test, after: tune, top: 1, command: 'echo loss {size}'}";
    sandbox.run(sweep, "").exits(0);
    assert_eq!(of_each(sandbox.json("best tune"), "/metrics/loss/mean"), json!([1.1, 2.1]));
    assert_eq!(of_each(sandbox.json("results test"), "/metrics/loss/mean"), json!([1.0, 2.0]));
}

#[test]
fn only_if_keeps_points_out_of_a_grid_and_a_search() {
    let head =
        "command: echo loss {warmup}\nstyle: none\ngoal: min loss\nonly_if: warmup < epochs\n";
    let grid = format!("{head}grid: {{warmup: [1, 2, 3], epochs: [1, 2, 3]}}");
    let search =
        format!("{head}count: 9\nsearch: {{warmup: {{int: [1, 3]}}, epochs: {{int: [1, 3]}}}}");
    for sweep in [grid, search] {
        let sandbox = Sandbox::new();
        sandbox.run(&sweep, "--only-if 'warmpu > 0'").exits(2).says("`warmup`");
        sandbox.run(&sweep, "--only-if 'warmup > 7'").exits(2).says("only_if");
        sandbox.run(&sweep, "").exits(0).says("3 runs: 3 succeeded");
        let is_allowed =
            |run: &Value| run["params"]["warmup"].as_i64() < run["params"]["epochs"].as_i64();
        assert!(sandbox.json("ls").iter().all(is_allowed));
    }
}

#[test]
fn the_own_setting_is_that_of_the_named_config_and_may_be_a_truth_value() {
    let sandbox = Sandbox::new();
    let reader = "import sys, ast\nfor word in sys.argv[1:]:\n\
        \x20if '=' not in word: exec(open(word).read())\n\
        \x20else: assert word.startswith('--'); key, text = word[2:].split('='); globals()[key] = ast.literal_eval(text)\n";
    sandbox.write("train.py", format!("x = 0.1\nbias = False\n{reader}print('loss', x + bias)"));
    sandbox.write("small.py", "x = 0.2\n");
    let sweep = "command: python3 train.py small.py\ngoal: min loss\ncount: 1\n\
        search: {x: {uniform: [0, 1]}, bias: {choice: [true, false]}}";
    sandbox.run(sweep, "").exits(0);
    assert_eq!(sandbox.json("ls")[0]["params"], json!({"x": 0.2, "bias": false}));
}

#[test]
fn the_own_setting_gets_as_many_seeds_as_the_winner() {
    let sandbox = Sandbox::new();
    sandbox.write("train.py", TRAINER.replace("print(", "p.add_argument('--seed')\nprint("));
    sandbox.run(&format!("{SEARCH}seeds: 3"), "-j 1").exits(0);
    assert_eq!(sandbox.json("ls --where x=0.37").len(), 3);
}

#[test]
fn the_own_setting_is_found_however_it_is_written() {
    let options = "import argparse\np = argparse.ArgumentParser()\n\
        p.add_argument('-l', '--lr', type=float, default=0.1)\np.add_argument('--amp', action='store_true')\n\
        p.add_argument('--decay', type=float, default=0.0)\np.add_argument('--size', type=int, default=50_000)\n\
        print('loss', p.parse_args().lr)";
    let sweep = "command: python3 train.py -l 0.01\ngoal: min loss\ncount: 2\nsearch:\n\
        \x20{lr: {uniform: [0, 1]}, amp: {choice: [true, false]}, decay: {choice: [0, 0.1]}, size: {int: [1, 60000]}}";
    let sandbox = Sandbox::new();
    sandbox.write("train.py", options);
    sandbox.run(sweep, "-j 1").exits(0).says("nothing better than your own setting");
    let own = json!({"lr": 0.01, "amp": false, "decay": 0, "size": 50000});
    assert_eq!(sandbox.json("ls")[0]["params"], own);
}

#[test]
fn a_search_may_try_the_value_that_its_parent_had() {
    let sandbox = Sandbox::new();
    let sweep = "style: none\ngoal: min loss\ncommand: echo loss {x}\nexperiments:\n\
        - {name: base, params: {x: 2}}\n\
        - {name: tune, after: base, search: {x: {choice: [1, 2, 3]}}, count: 3}";
    sandbox.run(sweep, "-j 1").exits(0).says("4 runs: 4 succeeded");
    assert_eq!(of_each(sandbox.json("best tune"), "/metrics/loss/mean"), json!([1.0]));
}

#[test]
fn seeds_auto_shows_that_the_own_setting_is_beaten_although_the_best_points_tie() {
    let sandbox = Sandbox::new();
    let trainer = "import argparse, random\np = argparse.ArgumentParser()\n\
        p.add_argument('--x', type=int, default=0)\np.add_argument('--seed')\nargs = p.parse_args()\n\
        print('loss', (args.x == 0) + random.Random(str(args)).random() / 10)";
    sandbox.write("train.py", trainer);
    let sweep = "command: python3 train.py\ngoal: min loss\nsearch: {x: {choice: [0, 1, 2, 3]}}\n\
        seeds: auto\nbudget: 30 runs";
    sandbox.run(sweep, "-j 1").exits(0).says("the best point beats your own setting");
}
