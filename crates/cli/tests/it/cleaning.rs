//! `stoker clean`, and what neither it nor `stoker rm` deletes.

use crate::support::{GATED, Sandbox};

const TRAIN: &str = "shell: true\nstyle: none\nexperiments:\n- {name: train, grid: {lr: [1, 2, 3]}, goal: max acc, command: \
    'cd {run_dir}; truncate -s 2M best.pt out.log; echo > args.pt; ln -s $OLDPWD/data link; echo acc {lr}'}\n";

fn trained() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("data/big.pt", vec![0; 2 << 20]);
    sandbox.run(TRAIN, "").exits(0);
    sandbox
}

fn files(sandbox: &Sandbox, lr: u32) -> String {
    let run = &sandbox.json(&format!("ls train --where lr={lr}"))[0];
    sandbox.shell(&format!("ls {} | xargs", run["dir"])).trim().into()
}

#[test]
fn large_files_go_after_asking_and_the_best_the_numbers_and_the_logs_stay() {
    let sandbox = trained();
    let table = sandbox.stoker("results").stdout;
    sandbox.stoker("clean").exits(2).says("no run was named");
    sandbox
        .stoker("clean --keep-top 1")
        .exits(2)
        .says("2 files (4.00 MiB) of 2 runs")
        .says("nobody answered");
    sandbox.shell("echo n | $STOKER clean --all; [ $? = 1 ]");
    assert_eq!(files(&sandbox, 1), "args.pt best.pt link out.log");
    sandbox.stoker("clean --keep-top 1 --goal 'max f1' --yes").exits(2).says("nothing was deleted");

    sandbox.shell("echo y | $STOKER clean --keep-top 1");
    assert_eq!(
        [1, 3].map(|lr| files(&sandbox, lr)),
        ["args.pt link out.log", "args.pt best.pt link out.log"]
    );
    assert!(sandbox.work.join("data/big.pt").exists());
    assert_eq!(sandbox.stoker("results").stdout, table);
    sandbox.run(TRAIN, "").exits(0).omits("started").omits("warning");
}

#[test]
fn a_file_with_two_names_counts_once() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "head -c 2097152 /dev/zero > last.pt; ln last.pt best.pt; cd $1; head -c 1048576 /dev/zero > a.pt; ln a.pt b.pt");
    sandbox.run("command: sh t.sh {run_dir}", "").exits(0);
    sandbox.stoker("clean --all --yes").exits(0).says("deleted 3.00 MiB");
}

#[test]
fn the_best_are_those_of_whole_experiments_with_the_runs_that_they_share() {
    let sandbox = trained();
    let wider = TRAIN.replace("train", "wider").replace("[1, 2, 3]", "[3, 4]");
    sandbox.run(&wider, "").exits(0).says("2 runs");
    assert_eq!(sandbox.json("ls --top 1").len(), 2);
    sandbox.stoker("clean --keep-top 1 --where 'lr<4' --yes").exits(0);
    assert_eq!([1, 2, 3].map(|lr| files(&sandbox, lr).contains("best.pt")), [false, false, true]);
}

#[test]
fn what_a_queued_or_running_run_needs_is_spared() {
    let sandbox = trained();
    let path = format!("{}/best.pt", sandbox.json("ls --where lr=2")[0]["dir"].as_str().unwrap());
    let waits = "until [ -e ../go ]; do sleep 0.02; done";
    let child = TRAIN.replace("[1, 2, 3]", "[1]")
        + &format!("- {{name: eval, after: train, command: '{waits}'}}\n");
    let launcher = sandbox.launch(
        &format!(
            "{child}- {{name: other, priority: -1, command: '{waits}; cat {path} > /dev/null'}}"
        ),
        "-j 1",
    );
    sandbox.wait_for_states("succeeded succeeded succeeded queued running");
    sandbox.stoker("clean train --yes").exits(0).says("sparing 2 runs").says("deleted 2.00 MiB");
    assert_eq!([1, 2, 3].map(|lr| files(&sandbox, lr).contains("best.pt")), [true, true, false]);
    sandbox.write("../go", "");
    launcher.wait().exits(0);
}

#[test]
fn a_later_run_is_told_why_its_file_is_gone_and_how_to_get_it_back() {
    let sandbox = trained();
    sandbox.stoker("clean --where lr=1 --yes").exits(0);
    let id = sandbox.id("--where lr=1");
    let why = format!("`stoker clean` deleted best.pt of run {id}");
    let reader = format!(
        "{TRAIN}- {{name: eval, after: train, command: 'wc {{parent_dir}}/best.pt || echo from nothing'}}"
    );
    sandbox.run(&reader, "").exits(1).says("could not start");
    assert!(sandbox.json("ls --state failed")[0]["reason"].as_str().unwrap().contains(&why));
    let of_small_file = "- {name: small, after: train, command: 'wc {parent_dir}/args.pt'}";
    sandbox.run(&format!("{TRAIN}{of_small_file}"), "").exits(0);
    let finder = "- {name: find, after: train, checkpoints: {find: '{parent_dir}/best.pt', as: m}, command: 'true'}";
    sandbox.run(&format!("{TRAIN}{finder}"), "").says(&format!("finds no checkpoint: {why}"));
    let input = format!("command: 'true'\ninputs: [.stoker/runs/{id}/best.pt]");
    sandbox.run(&input, "").exits(2).says(&why);

    sandbox.stoker(&format!("rerun {id}")).exits(0).omits("gone");
    sandbox.run(&reader, "").exits(0).omits("gone");
}

#[test]
fn a_run_that_another_experiment_has_too_only_leaves_the_named_one() {
    let sandbox = trained();
    sandbox.run(&TRAIN.replace("train", "scratch").replace("[1, 2, 3]", "[3, 4]"), "").exits(0);
    sandbox
        .stoker("clean scratch --yes")
        .exits(0)
        .says("sparing 1 run: also in `train`")
        .says("deleted 2.00 MiB");
    sandbox.stoker("rm scratch --yes").exits(0).says("also in `train`").says("deleted 1 run");
    assert!(files(&sandbox, 3).contains("best.pt"));
    assert_eq!(sandbox.column("experiment"), "train train train");
    sandbox.stoker("ls scratch").exits(2);
    sandbox.stoker("rm train --yes").exits(0).says("deleted 3 runs");
}

#[test]
fn a_run_whose_path_a_running_run_names_is_neither_deleted_nor_replaced() {
    let sandbox = trained();
    let folder = sandbox.json("ls --where lr=2")[0]["dir"].clone();
    sandbox.shell(&format!("ln -s {}/best.pt start.pt", sandbox.json("ls --where lr=1")[0]["dir"]));
    let reader =
        format!("name: reader\nparams: {{model: {folder}, start: start.pt, i: 1}}\n{GATED}");
    let launcher = sandbox.launch(&reader, "");
    sandbox.pid_in("started-1");
    sandbox.stoker("rm train --yes").exits(2).says("`reader` still needs run");
    sandbox.stoker("rerun train").exits(2).says("is using");
    sandbox.stoker("clean train --yes").exits(0).says("sparing 2 runs");
    sandbox.write("go", "");
    launcher.wait().exits(0);
}

#[test]
fn the_parent_of_another_experiments_failed_run_is_kept_for_the_retry() {
    let sandbox = trained();
    sandbox
        .run(&format!("{TRAIN}- {{name: eval, after: train, command: 'exit 1'}}"), "--keep-going")
        .exits(1);
    for command in ["clean", "rm"] {
        sandbox
            .stoker(&format!("{command} train --yes"))
            .exits(0)
            .says("sparing 3 runs: needed to retry a run of `eval`");
    }
    sandbox.stoker("cancel eval --for-good").exits(0);
    sandbox.stoker("clean train --yes").exits(0).says("deleted 6.00 MiB");
}

#[test]
fn no_file_of_the_users_is_deleted_or_replaced_unless_it_is_named() {
    let mut sandbox = Sandbox::new();
    sandbox.set("STOKER_DIR", sandbox.root.join("lab"));
    sandbox.write("../lab/code/model.py", "mine");
    sandbox.write("report.html", "mine");
    sandbox.shell("chmod 755 ../lab");
    sandbox.stoker("run --name t -- true").exits(2).says("a folder of its own");
    sandbox.shell("chmod 700 ../lab");
    sandbox.stoker("run --name t -- true").exits(0);
    sandbox.stoker("report").exits(2).says("stoker did not write it");
    assert_eq!(sandbox.read("report.html"), "mine");
    sandbox.stoker("report -o report.html").exits(0);
    sandbox.stoker("report").exits(0);
    sandbox.stoker("rm t --yes").exits(0);
    assert_eq!(sandbox.read("../lab/code/model.py"), "mine");
}
