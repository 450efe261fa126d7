//! Doing stored runs again, and what comes after them.

use crate::support::Sandbox;

const FAMILY: &str = "shell: true\nstyle: none\nmetrics: {score: 'score (\\d+)'}\nexperiments:\n\
    - {name: train, command: '. ./lib.sh; echo score $SCORE | tee {run_dir}/$NAME.pt', grid: {i: [1, 2]}}\n\
    - {name: eval, after: train, command: 'cat {model}', checkpoints: {find: '{parent_dir}/*.pt', as: model}}";

fn trained() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("lib.sh", "SCORE=1 NAME=best");
    sandbox.run(FAMILY, "-j 1").exits(0);
    sandbox.write("lib.sh", "SCORE=2 NAME=best");
    sandbox
}

fn scores(sandbox: &Sandbox, experiment: &str) -> String {
    let runs = sandbox.json(&format!("ls {experiment} --state succeeded"));
    runs.iter().map(|run| run["metrics"]["score"].to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_rerun_needs_no_file_and_takes_the_present_code_or_the_same() {
    let sandbox = trained();
    sandbox.shell("rm sweep.yaml");
    sandbox.stoker("rerun").exits(2).says("no run was named");
    sandbox.stoker("rerun train --where i=1").exits(0).says("code B differs from A in lib.sh");
    assert_eq!(
        (scores(&sandbox, "train"), scores(&sandbox, "eval")),
        ("2.0 1.0".into(), "2.0 1.0".into())
    );
    assert_eq!(sandbox.json("ls --stale").len(), 1);

    sandbox.write("lib.sh", "SCORE=3 NAME=best");
    sandbox.stoker("rerun train --same-code").exits(0);
    assert_eq!(
        (scores(&sandbox, "eval"), sandbox.column("attempts")),
        ("2.0 1.0".into(), "1 1 1 1".into())
    );
    assert_eq!(sandbox.json("show train --where i=1")[0]["history"].as_array().unwrap().len(), 3);

    sandbox.stoker("rerun --stale").exits(0).omits("code");
    assert_eq!(scores(&sandbox, "eval"), "3.0 3.0");
    sandbox.stoker("rerun --stale").exits(0).says("no run matches");
}

#[test]
fn a_parent_that_is_trained_again_takes_its_evaluations_with_it() {
    let sandbox = trained();
    sandbox.stoker("rm train --where i=1 --yes").exits(0);
    sandbox.stoker("rerun eval").exits(2).says("has been deleted");
    sandbox.stoker("run sweep.yaml --keep").exits(0);
    assert_eq!(scores(&sandbox, "eval"), "2.0 1.0");
}

#[test]
fn a_checkpoint_with_a_new_name_is_evaluated_after_a_rerun() {
    let sandbox = trained();
    sandbox.write("lib.sh", "SCORE=2 NAME=other");
    sandbox.stoker("rerun train").exits(0);
    assert_eq!(scores(&sandbox, "eval"), "2.0 2.0");
    sandbox.stoker("ls --state skipped").says("has not made this checkpoint since");
    sandbox.stoker("results eval").omits("not done");
}

#[test]
fn a_run_that_another_still_needs_is_neither_deleted_nor_replaced() {
    let sandbox = Sandbox::new();
    let sweep = "shell: true\nexperiments:\n- {name: train, command: 'touch {run_dir}/model'}\n\
                 - {name: eval, after: train, command: 'echo $$ > pid; until [ -e go ]; do sleep 0.02; done; cat {parent_dir}/model'}";
    let launcher = sandbox.launch(sweep, "");
    sandbox.pid_in("pid");
    sandbox.stoker("rm train --yes").exits(2).says("`eval` still needs run");
    sandbox.stoker("rerun train").exits(2).says("is using");
    sandbox.write("go", "");
    launcher.wait().exits(0);
}

#[test]
fn a_result_counts_and_is_kept_until_its_rerun_succeeds() {
    let sandbox = Sandbox::new();
    sandbox
        .write("train.sh", "truncate -s 2M $STOKER_RUN_DIR/model.pt; echo acc 0.9; echo acc 0.8");
    sandbox.stoker("run --name train --goal 'max acc' -- sh train.sh").exits(0);
    sandbox.write("train.sh", "echo acc 0.1; exit 1");
    for _ in 0..2 {
        sandbox.stoker("rerun train").exits(1).says("has the earlier result of 1 run");
    }
    for line in ["rm --state failed", "clean --state failed", "rm --where 'acc>0'"] {
        sandbox
            .stoker(&format!("{line} --yes"))
            .exits(0)
            .says("the earlier result is the only one");
    }
    let best = &sandbox.json("best")[0]["members"][0];
    assert_eq!(best["value"], 0.8);
    sandbox.shell(&format!("test -s {}/model.pt", best["dir"]));
    assert_eq!(sandbox.json("best --select 'max acc'")[0]["members"][0]["value"], 0.9);
    assert_eq!(sandbox.column("state"), "failed");

    sandbox.write("train.sh", "echo acc 0.7");
    sandbox
        .stoker("run --name train --goal 'max acc' -- sh train.sh")
        .exits(0)
        .omits("earlier result");
    assert_eq!(sandbox.json("best")[0]["members"][0]["value"], 0.7);
}

#[test]
fn an_evaluations_earlier_result_counts_only_while_its_parents_does() {
    let sandbox = Sandbox::new();
    let sweep = "shell: true\nstyle: none\ngoal: max acc\nexperiments:\n- {name: train, command: 'sh train.sh'}\n- {name: eval, after: train, command: 'sh eval.sh'}";
    let rerun = |train: &str, eval: &str, code| {
        sandbox.write("train.sh", train);
        sandbox.write("eval.sh", eval);
        sandbox.run(sweep, "--rerun").exits(code);
        sandbox.json("results eval")[0]["metrics"]["acc"]["mean"].as_f64()
    };
    assert_eq!(rerun("echo acc 1", "echo acc 2", 0), Some(2.0));
    assert_eq!(rerun("exit 1", "echo acc 3", 1), Some(2.0));
    assert_eq!(rerun("echo acc 1", "exit 1", 1), None);
}

#[test]
fn a_look_at_a_rerun_that_has_other_metrics_does_not_keep_its_numbers_so_far() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "echo loss 9 acc 1; until [ -e go ]; do sleep 0.02; done; echo loss 2");
    sandbox.write("go", "");
    let sweep = "command: sh t.sh\nshared: [go]\ngoal: min loss";
    sandbox.run(sweep, "--metric acc").exits(0);
    sandbox.shell("rm go");
    let launcher = sandbox.launch(sweep, "--rerun");
    sandbox.wait_for_states("running");
    sandbox.write("go", "");
    launcher.wait().exits(0);
    assert_eq!(sandbox.json("results")[0]["metrics"]["loss"]["mean"], 2.0);
}

#[test]
fn rerun_takes_the_options_that_resume_and_set_take() {
    let sandbox = Sandbox::with_gpus("2x8000");
    let sweep = "command: 'echo $CUDA_VISIBLE_DEVICES >> used; [ ! -e broken ]'\nshell: true\nshared: [used]";
    sandbox.run(sweep, "--devices 0").exits(0);
    sandbox.write("broken", "");
    let done = sandbox.stoker("rerun --all -j 1 --devices 1 --retries 2 --json").exits(1);
    assert_eq!(sandbox.read("used"), "0\n1\n1\n1\n");
    assert!(done.stdout.starts_with("{\"done\":false"), "{}", done.stdout);
}
