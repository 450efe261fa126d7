//! The sources are edited, and the sweep is run again, while its runs are under way.

use serde_json::Value;

use crate::support::{Background, Cluster, Sandbox, wait_until};

const HEAD: &str = "command: sh t.sh\ngoal: min loss\ngpus: 0\nshared: [../seen, ../started]";
const GRID: &str = "grid: {x: [1, 2, 3]}";

fn write_trainer(sandbox: &Sandbox, loss: u8) {
    let wait = "echo $$ > ../started; until [ -e ../go ]; do sleep 0.02; done";
    sandbox.write("t.sh", format!("{wait}; echo {loss} >> ../seen; echo loss {loss}.$2"));
}

/// Returns once a run waits with the code that gives a loss of 1.
fn begin(sandbox: &Sandbox, rest: &str, flags: &str) -> Background {
    write_trainer(sandbox, 1);
    let launcher = sandbox.launch(&format!("{HEAD}\n{rest}"), &format!("-j 1 {flags}"));
    sandbox.pid_in("../started");
    launcher
}

/// Lets the runs go on once the new launch is in the store.
fn run_again(sandbox: &Sandbox, flags: &str) -> Background {
    let launches = || -> u32 {
        let store = rusqlite::Connection::open(sandbox.work.join(".stoker/stoker.db")).unwrap();
        store.query_row("SELECT count(*) FROM launches", [], |row| row.get(0)).unwrap()
    };
    let before = launches();
    let launcher = sandbox.spawn(&format!("run sweep.yaml {flags}"));
    wait_until("the second launch", || launches() > before);
    sandbox.write("../go", "");
    launcher
}

fn levels(sandbox: &Sandbox) -> Vec<u8> {
    let level = |row: &Value| row["metrics"]["loss"]["mean"].as_f64().unwrap() as u8;
    sandbox.json("results").iter().map(level).collect()
}

#[test]
fn a_grid_ends_up_to_date_whether_its_first_launcher_lives_or_not() {
    for is_killed in [false, true] {
        let sandbox = Sandbox::new();
        let mut old = Some(begin(&sandbox, GRID, ""));
        old.take_if(|_| is_killed).map(Background::kill);
        write_trainer(&sandbox, 2);
        run_again(&sandbox, "-j 1").wait().exits(0).omits("out of date");
        old.map(|own| own.wait().exits(0));
        assert_eq!(levels(&sandbox), [2, 2, 2]);
        assert_eq!(sandbox.sorted_lines("../seen"), ["1", "2", "2", "2"]);
    }
}

#[test]
fn a_run_is_not_repeated_if_the_edit_is_kept_or_is_of_a_file_that_it_has_not_read() {
    for (edited, flags) in [("t.sh", "--keep"), ("plot.sh", "")] {
        let sandbox = Sandbox::new();
        let old = begin(&sandbox, GRID, "");
        sandbox.shell(&format!("echo >> {edited}; echo true >> {edited}"));
        run_again(&sandbox, flags).wait().exits(0).omits("out of date");
        old.wait().exits(0);
        assert_eq!(sandbox.sorted_lines("../seen"), ["1", "1", "1"]);
        sandbox.stoker("run sweep.yaml").says("nothing to do");
    }
}

#[test]
fn a_search_and_further_seeds_end_with_the_new_code_alone() {
    for rest in ["search: {x: {int: [1, 9]}}\ncount: 4", "grid: {x: [1, 2]}\nseeds: auto"] {
        let sandbox = Sandbox::new();
        let old = begin(&sandbox, rest, "");
        write_trainer(&sandbox, 2);
        run_again(&sandbox, "-j 1").wait().exits(0).omits("out of date");
        old.wait().exits(0);
        assert!(levels(&sandbox).iter().all(|level| *level == 2));
    }
}

#[test]
fn no_run_starts_from_a_result_that_an_edit_has_overtaken() {
    let sandbox = Sandbox::new();
    let experiments =
        "experiments:\n- {name: a}\n- {name: b, after: a, command: 'sh b.sh', style: none}";
    sandbox.write("b.sh", "echo b >> ../seen; echo loss 0");
    let old = begin(&sandbox, experiments, "");
    write_trainer(&sandbox, 2);
    run_again(&sandbox, "").wait().exits(0);
    old.wait().exits(0);
    assert_eq!(sandbox.read("../seen"), "1\n2\nb\n");
}

#[test]
fn the_old_launcher_never_puts_its_code_back() {
    for (rest, flags) in [
        ("search: {x: {int: [1, 9000]}}\ncount: 4", "--name other"),
        ("grid: {x: [1, 2]}\nseeds: auto", "--seeds 3"),
        ("grid: {x: [1, 2]}\nseeds: auto", "--seeds 3 --name other"),
    ] {
        let sandbox = Sandbox::new();
        let old = begin(&sandbox, rest, "");
        write_trainer(&sandbox, 2);
        run_again(&sandbox, &format!("-j 1 {flags}")).wait().exits(0);
        old.wait().exits(0);
        let is_new = |run: &&Value| run["metrics"]["loss"].as_f64().is_some_and(|own| own >= 2.0);
        let new = sandbox.json("ls").iter().filter(is_new).count();
        let done = sandbox.read("../seen").matches('2').count();
        assert_eq!([new, done], [if rest.contains("search") { 4 } else { 6 }; 2], "{flags}");
    }
}

#[test]
fn a_run_that_the_old_launcher_has_finished_is_done_again_with_the_new_code() {
    let sandbox = Sandbox::new();
    let write = |loss| {
        let wait =
            "[ $2 = 1 ] || { echo $$ > ../started; until [ -e ../go ]; do sleep 0.02; done; }";
        sandbox.write("t.sh", format!("{wait}; echo {loss} >> ../seen; echo loss {loss}.$2"));
    };
    write(1);
    let old = sandbox.launch(&format!("{HEAD}\n{GRID}"), "-j 1");
    sandbox.pid_in("../started");
    write(2);
    sandbox.stoker("run sweep.yaml -j 1 --detach").exits(0);
    sandbox.write("../go", "");
    old.wait().exits(0);
    sandbox.stoker("wait").exits(0);
    assert_eq!(levels(&sandbox), [2, 2, 2]);
    assert_eq!(sandbox.sorted_lines("../seen"), ["1", "1", "2", "2", "2"]);
}

#[test]
fn the_best_point_is_evaluated_only_with_the_new_code() {
    let sandbox = Sandbox::new();
    let evaluation = "{name: b, after: a, top: 1, command: 'sh b.sh', style: none}";
    sandbox.write("b.sh", "echo old >> ../seen; echo loss 0");
    let old = begin(&sandbox, &format!("experiments: [{{name: a, {GRID}}}, {evaluation}]"), "");
    sandbox.write("b.sh", "echo new >> ../seen; echo loss 0");
    run_again(&sandbox, "").wait().exits(0);
    old.wait().exits(0);
    assert_eq!(sandbox.read("../seen"), "1\n1\n1\nnew\n");
}

#[test]
fn another_evaluation_of_the_same_name_does_not_replace_the_first() {
    let sandbox = Sandbox::new();
    let experiments = |set: &str| {
        let evaluation =
            format!("{{name: b, after: a, top: 1, command: 'sh b.sh {set}', style: none}}");
        format!("experiments: [{{name: a, {GRID}}}, {evaluation}]")
    };
    sandbox.write("b.sh", "echo $1 >> ../seen; echo loss 0");
    let old = begin(&sandbox, &experiments("val"), "");
    sandbox.write("plot.sh", "true");
    sandbox.write("sweep.yaml", format!("{HEAD}\n{}", experiments("test")));
    run_again(&sandbox, "").wait().exits(0);
    old.wait().exits(0);
    assert_eq!(sandbox.sorted_lines("../seen"), ["1", "1", "1", "test", "val"]);
}

#[test]
fn a_comparison_with_old_code_ends_no_search() {
    let sandbox = Sandbox::new();
    let search = "search: {x: {int: [1, 9000]}}\ncount: 4";
    write_trainer(&sandbox, 0);
    sandbox.write("../go", "");
    sandbox.run(&format!("{HEAD}\n{search}"), "").exits(0);
    sandbox.commit();
    sandbox.shell("rm ../go ../started");
    let live = begin(&sandbox, search, "");
    run_again(&sandbox, "--name other --compare HEAD --set y=1 --count 1 --seeds 1")
        .wait()
        .exits(0);
    live.wait().exits(0).says("4 runs: 4 succeeded");
}

#[test]
fn so_it_is_on_slurm() {
    let Some(cluster) = Cluster::start("") else { return };
    begin(&cluster, GRID, "--on slurm").kill();
    write_trainer(&cluster, 2);
    run_again(&cluster, "--on slurm -j 1").wait().exits(0).says("before your edit");
    assert_eq!(levels(&cluster), [2, 2, 2]);
}
