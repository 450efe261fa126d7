//! A store that is moved or copied with its project.

use crate::support::{GATED, Sandbox};

fn go_to(sandbox: &mut Sandbox, how: &str) {
    sandbox.shell(&format!("{how} ../work ../other"));
    sandbox.work = sandbox.root.join("other");
}

#[test]
fn it_reads_its_own_files_again() {
    const SWEEP: &str = "command: sh train.sh {run_dir}\ngoal: min eval_loss\n";
    const STATE: &str = r#"{"global_step": 2, "log_history": [{"step": 1, "eval_loss": 0.25}, {"step": 2, "eval_loss": 0.5}]}"#;
    for how in ["mv", "cp -r"] {
        let mut sandbox = Sandbox::new();
        let train = format!(
            "mkdir -p $1/checkpoint-2 out; echo '{STATE}' > $1/checkpoint-2/trainer_state.json; echo > out/model.pt"
        );
        sandbox.write("train.sh", train);
        sandbox.run(SWEEP, "").exits(0);
        go_to(&mut sandbox, how);
        // The original goes on to have other numbers.
        sandbox.shell("sed -i s/0.25/0.125/ ../work/.stoker/runs/*/*/*.json; true");
        sandbox.run(&format!("{SWEEP}select: min eval_loss"), "").exits(0);
        let best = &sandbox.json("best")[0]["members"][0];
        assert_eq!(best["value"], 0.25, "{how}");
        let output = std::path::Path::new(best["outputs"][0].as_str().unwrap());
        assert!(
            output.starts_with(&sandbox.work) && output.join("model.pt").exists(),
            "{output:?}"
        );
    }
}

#[test]
fn a_run_is_cancelled_from_the_new_place() {
    let mut sandbox = Sandbox::new();
    let _launcher = sandbox.launch(&format!("{GATED}grid: {{i: [1]}}"), "");
    let pid = sandbox.pid_in("started-1");
    go_to(&mut sandbox, "mv");
    sandbox.stoker("cancel --all").exits(0).says("cancelled 1 run");
    assert!(stoker_host::process::stat(pid).is_none());
}

#[test]
fn a_run_that_is_moved_is_done_again_in_the_new_place() {
    let mut sandbox = Sandbox::new();
    sandbox
        .write("train.sh", "echo $$ > pid; until [ -e go ]; do sleep 0.02; done; touch model.pt");
    let launcher = sandbox.launch("command: sh train.sh\nexpect: [model.pt]", "");
    sandbox.pid_in("pid");
    launcher.kill();
    go_to(&mut sandbox, "mv");
    sandbox.write("go", "");
    sandbox.wait_for_states("queued");
    sandbox.stoker("resume").exits(0);
    assert_eq!(sandbox.column("attempts"), "2");
    sandbox.stoker("show").says("the project was moved");
}

#[test]
fn a_cancel_in_a_copy_leaves_the_original_running() {
    let mut sandbox = Sandbox::new();
    let launcher = sandbox.launch(&format!("{GATED}grid: {{i: [1]}}"), "");
    sandbox.pid_in("started-1");
    go_to(&mut sandbox, "cp -r");
    sandbox.stoker("cancel --all").exits(0);
    assert_eq!(sandbox.column("state"), "cancelled");
    sandbox.write("../work/go", "");
    launcher.wait().exits(0);
}
