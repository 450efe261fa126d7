//! A running run's numbers.

use serde_json::json;

use crate::support::{Sandbox, Terminal, wait_until};

/// Seed 1 ends at once. Seed 2 prints what the test appends to a file, until that is deleted.
const TRAINER: &str = "[ $1 = 1 ] && exec echo step 9 loss 0.5
    tail -f -n +1 ../feed & until [ ! -e ../feed ]; do sleep 0.02; done";
const SWEEP: &str =
    "command: sh t.sh {seed}\nseeds: [1, 2]\nmetrics: {loss: {reduce: min}}\ngoal: min loss";

#[test]
fn every_view_shows_the_latest_step_and_value_and_no_table_counts_them() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", TRAINER);
    sandbox.write("sweep.yaml", SWEEP);
    sandbox.write("../feed", "step 100 loss 2.5\nstep 200 loss 7");
    let mut progress = Terminal::start(&sandbox, "run sweep.yaml -j 2");
    // The number at the end may have more digits to come.
    progress.wait_to_show("step 100, loss=2.500");
    sandbox.shell("echo .25 >> ../feed");
    let latest = json!({"step": 200.0, "metric": "loss", "value": 7.25});
    wait_until("ls has the new value", || sandbox.json("ls")[1]["latest"] == latest);
    sandbox.wait_for_states("succeeded running");
    sandbox.stoker("ls").exits(0).says("200   loss=7.25");
    Terminal::start(&sandbox, "top").wait_to_display(&["STEP", " 200 ", "7.250"]);
    sandbox.stoker("report -o r.html").exits(0);
    assert!(sandbox.read("r.html").contains("seed=2 is at step 200, loss=7.250"));
    assert_eq!(
        sandbox.json("results")[0]["metrics"]["loss"],
        json!({"mean": 0.5, "std": null, "n": 1})
    );

    sandbox.shell("rm ../feed");
    assert_eq!(progress.exit_code(), Some(0));
    let ended = &sandbox.json("ls")[1];
    assert_eq!((&ended["metrics"], &ended["latest"]), (&json!({"loss": 2.5}), &json!(null)));
}

#[test]
fn a_log_that_is_written_anew_is_read_anew_and_a_losing_run_can_be_cancelled_by_it() {
    let sandbox = Sandbox::new();
    let script =
        "printf 'step,loss\\n1,5\\n' > metrics.csv; until [ -e ../go ]; do sleep 0.02; done
        printf 'acc,step,loss\\n,1,5\\n0.25,2,4\\n' > metrics.csv; exec sleep 600";
    sandbox.write("t.sh", script);
    let launcher = sandbox.launch("command: sh t.sh", "");
    let has = |values| sandbox.json("ls").first().is_some_and(|run| run["metrics"] == values);
    wait_until("the first rows are read", || has(json!({"loss": 5.0})));
    sandbox.write("../go", "");
    wait_until("the new rows are read", || has(json!({"acc": 0.25, "loss": 4.0})));
    sandbox.stoker("cancel --where 'acc<0.7'").exits(0);
    launcher.wait().exits(1);
    assert_eq!(sandbox.json("show")[0]["series"]["loss"], json!([[1.0, 5.0], [2.0, 4.0]]));
}

#[test]
fn a_log_that_the_run_takes_away_is_read_to_its_end_or_not_at_all() {
    for (end, metrics) in
        [("mv scratch $STOKER_RUN_DIR", json!({"loss": 4.0})), ("rm -r scratch", json!({}))]
    {
        let sandbox = Sandbox::new();
        let script = "mkdir scratch; printf 'step,loss\\n1,5\\n' > scratch/metrics.csv
            until [ -e ../go ]; do sleep 0.02; done; echo 2,4 >> scratch/metrics.csv";
        sandbox.write("t.sh", format!("{script}; {end}"));
        let launcher = sandbox.launch("command: sh t.sh", "");
        let is_told = || !sandbox.shell("grep -rsl '\"latest\":{' .stoker || true").is_empty();
        wait_until("its supervisor has read the first row", is_told);
        sandbox.write("../go", "");
        launcher.wait().exits(0);
        assert_eq!(sandbox.json("ls")[0]["metrics"], metrics);
        let said = sandbox.stoker("results").stdout;
        assert_eq!(
            said.contains("the run has moved or deleted it"),
            end.starts_with("rm"),
            "{said}"
        );
    }
}
