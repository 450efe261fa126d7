//! A result belongs to what its run has read, and `stoker run` brings it up to date.

use serde_json::{Value, json};

use crate::support::{Cluster, Sandbox};

const RUN: &str = "run --name e --goal 'max acc'";

fn of_rows(sandbox: &Sandbox, experiment: &str, field: &str) -> Value {
    let rows = sandbox.json(&format!("results {experiment}"));
    rows.iter().map(|row| row.pointer(field).cloned().unwrap_or_default()).collect()
}

#[test]
fn an_edit_of_what_a_run_imports_does_it_again_and_no_other_edit_does() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "train.py",
        "import model; print('acc', model.ACC); open('out.txt', 'w').write('x')",
    );
    sandbox.write("model.py", "ACC = 0.5");
    // The second seed reads only the bytecode.
    let run = || sandbox.stoker(&format!("{RUN} --seeds 2 -j 1 -- python3 train.py")).exits(0);
    run();
    sandbox.shell("echo 1 > plot.py; echo ' # half' >> model.py; touch train.py; echo y > out.txt");
    run().says("nothing to do");
    sandbox.write("model.py", "ACC = 0.9");
    sandbox.stoker("plan --name e --seeds 2 -- python3 train.py").says("# out of date");
    assert_eq!(sandbox.json("ls --stale").len(), 2);
    run().says("model.py changed, so 2 runs will be done again").says("+0.4");
    assert_eq!(of_rows(&sandbox, "", "/metrics/acc/mean"), json!([0.9]));
    assert_eq!(sandbox.json("show --where seed=488")[0]["read"], json!(["model.py", "train.py"]));
    run().says("nothing to do");
}

#[test]
fn a_table_says_when_its_sources_have_been_edited_since() {
    let sandbox = Sandbox::new();
    let sweep = "command: sh t.sh\ngoal: min loss";
    let edited = "are from before an edit of t.sh";
    sandbox.write("t.sh", "echo loss 1");
    sandbox.run(sweep, "").exits(0).omits(edited);
    sandbox.write("plot.sh", "echo");
    sandbox.stoker("results").omits(edited);
    sandbox.write("t.sh", "echo loss 2");
    sandbox.stoker("results").says(edited);
    sandbox.run(sweep, "").exits(0).omits(edited);
    sandbox.write("t.sh", "echo loss 1");
    sandbox.stoker("best").says(edited);
    sandbox.run(sweep, "--keep").exits(0).omits(edited);
}

#[test]
fn keep_says_that_a_change_does_not_matter() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "echo acc 0.$2");
    sandbox.stoker(&format!("{RUN} --seeds 1, -- sh t.sh")).exits(0);
    sandbox.write("t.sh", "echo hello; echo acc 0.$2");
    sandbox
        .stoker(&format!("{RUN} --seeds 1,2 --keep -- sh t.sh"))
        .exits(0)
        .says("keeping the results of 1 run");
    sandbox.stoker(&format!("{RUN} --seeds 1,2 -- sh t.sh")).exits(0).says("nothing to do");
    assert_eq!(of_rows(&sandbox, "", "/metrics/acc/n"), json!([2]));
}

#[test]
fn results_of_other_data_are_neither_averaged_nor_ranked() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "echo acc $(cat ../data.csv)$2");
    sandbox.write("../data.csv", "0.9");
    sandbox.stoker(&format!("{RUN} --seeds 1,2 -- sh t.sh")).exits(0);
    sandbox.write("../data.csv", "0.1");
    sandbox.stoker(&format!("{RUN} --seeds 3, -- sh t.sh")).exits(0);
    assert_eq!(of_rows(&sandbox, "", "/no_rank"), json!([null, "outdated"]));
    assert_eq!(sandbox.json("best")[0]["metrics"]["acc"]["mean"], 0.13);
    sandbox
        .stoker(&format!("{RUN} --seeds 1,2,3 -- sh t.sh"))
        .exits(0)
        .says("data.csv changed, so 2 runs");
    assert_eq!(of_rows(&sandbox, "", "/metrics/acc/n"), json!([3]));
}

#[test]
fn one_file_of_a_data_set_counts_and_so_does_one_more() {
    for files in [5, 300] {
        let sandbox = Sandbox::new();
        sandbox.shell(&format!(
            "mkdir -p data/a; for i in $(seq {files}); do echo 1 > data/a/$i.csv; done"
        ));
        let run = || sandbox.stoker("run -- sh -c 'cat data/a/*.csv'").exits(0);
        run();
        sandbox.shell("touch data/a/*; echo > data/a/notes.md");
        run().says("nothing to do");
        for change in [format!("echo 2 > data/a/{files}.csv"), "echo 1 > data/a/new.csv".into()] {
            sandbox.shell(&change);
            run().says("will be done again");
        }
        assert!(sandbox.json("show")[0]["read"].as_array().unwrap().len() < 10);
        sandbox.shell("rm -r data");
        run().says("nothing to do");
    }
}

#[test]
fn a_variable_that_the_command_expands_counts() {
    let mut sandbox = Sandbox::new();
    for (value, said) in [("1", "1 succeeded"), ("1", "nothing to do"), ("2", "$LEVEL changed")] {
        sandbox.set("LEVEL", value);
        sandbox.run("command: echo $LEVEL $STOKER_ATTEMPT\nshell: true", "").exits(0).says(said);
    }
}

#[test]
fn a_run_that_crashed_does_not_resume_with_other_code_unless_it_is_kept() {
    for (flags, value) in [("", 0.62), ("--keep", 0.99)] {
        let sandbox = Sandbox::new();
        let sweep = "command: sh t.sh\nresume: {resume: true}\nselect: max val_acc";
        sandbox.write("t.sh", "echo step 1 val_acc 0.99; exit 1");
        sandbox.run(sweep, "").exits(1);
        sandbox.write("t.sh", "[ $1 ] || echo step 1 val_acc 0.60; echo step 2 val_acc 0.62");
        sandbox.run(sweep, flags).exits(0);
        assert_eq!(of_rows(&sandbox, "", "/metrics/val_acc/mean"), json!([value]));
        sandbox.run(sweep, "").exits(0).says("nothing to do");
    }
}

#[test]
fn a_search_is_not_judged_by_the_curves_of_other_code() {
    let sandbox = Sandbox::new();
    let trainer = |level| {
        format!(
            "awk -v lr=$2 'BEGIN {{ for (s = 1; s <= 20; s++) print \"step\", s, \"loss\", {level} + lr + 0.1 / s }}'"
        )
    };
    let sweep = "command: sh t.sh\nsearch: {lr: {uniform: [0, 1]}}\ngoal: min loss";
    sandbox.write("t.sh", trainer(1));
    sandbox.run(sweep, "--count 4").exits(0);
    sandbox.write("t.sh", trainer(11));
    sandbox.run(sweep, "--count 6").exits(0).says("guided by its 4 earlier runs");
    assert!(sandbox.json("best")[0]["metrics"]["loss"]["mean"].as_f64() > Some(11.0));
}

#[test]
fn a_live_launcher_adds_no_seeds_with_its_old_code_once_the_sweep_is_run_after_an_edit() {
    let sandbox = Sandbox::new();
    let script = "until [ -e go ]; do sleep 0.02; done; echo VERSION >> done; echo loss 0.$2$1";
    let sweep = "command: sh t.sh {x} {seed}\nstyle: none\ngoal: min loss\ngrid: {x: [1, 2]}\nseeds: auto\nshared: [done]";
    sandbox.write("t.sh", script.replace("VERSION", "old"));
    let old = sandbox.launch(sweep, "-j 1");
    old.wait_to_say("started");
    sandbox.write("t.sh", script.replace("VERSION", "new"));
    let new = sandbox.spawn("run sweep.yaml -j 2");
    new.wait_to_say("started");
    let made = sandbox.json("ls").len();
    sandbox.write("go", "");
    old.wait().exits(0);
    new.wait().exits(0);
    assert!(sandbox.read("done").matches("old").count() <= made, "{}", sandbox.read("done"));
}

#[test]
fn only_what_a_change_touches_is_done_again_and_evaluations_follow_their_parents() {
    let sandbox = Sandbox::new();
    let sweep = "style: none\ngoal: max acc\nexperiments:\n- {name: train, command: 'sh {model}.sh', grid: {model: [a, b]}}\n\
                 - {name: eval, after: train, command: 'sh eval.sh {model_file}', checkpoints: {find: '*.pt', as: model_file}}";
    sandbox.shell("echo 'echo 1 > m.pt' > a.sh; echo 'echo 2 > m.pt' > b.sh; echo 'echo acc $(cat $1)' > eval.sh");
    sandbox.run(sweep, "").exits(0);
    sandbox.write("a.sh", "echo 3 > m.pt");
    sandbox.run(sweep, "").exits(0).says("a.sh changed");
    assert_eq!(of_rows(&sandbox, "eval", "/metrics/acc/mean"), json!([3.0, 2.0]));
    assert_eq!(
        sandbox.json("show train --where model=b")[0]["history"].as_array().unwrap().len(),
        1
    );
    sandbox.write("eval.sh", "echo acc 1$(cat $1)");
    sandbox.run(sweep, "").exits(0);
    assert_eq!(of_rows(&sandbox, "eval", "/metrics/acc/mean"), json!([13.0, 12.0]));
}

#[test]
fn where_the_view_cannot_reach_all_the_code_counts() {
    let sandbox = Sandbox::new();
    let run = || sandbox.run("command: cat data.csv\nenv: {STOKER_JOURNAL: ''}", "").exits(0);
    sandbox.shell("echo 1 > data.csv; echo 1 > other.py");
    run();
    run().says("nothing to do");
    for name in ["data.csv", "other.py"] {
        sandbox.write(name, "2");
        run().says(&format!("{name} changed"));
    }
}

#[test]
fn on_a_terminal_it_asks_before_it_repeats_much_work() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "echo 1 >> ../seen");
    sandbox.stoker("run -- sh t.sh").exits(0);
    let store = rusqlite::Connection::open(sandbox.work.join(".stoker/stoker.db")).unwrap();
    store
        .execute("UPDATE runs SET status = json_set(status, '$.outcome.took_ms', 3600000)", [])
        .unwrap();
    sandbox.write("t.sh", "echo 2 >> ../seen");
    for (answer, seen) in [("n", "1\n"), ("y", "1\n2\n")] {
        let said = sandbox
            .shell(&format!("echo {answer} | script -qc '$STOKER run -- sh t.sh' /dev/null"));
        assert!(said.contains("of work? [y/N]"), "{said}");
        assert_eq!(sandbox.read("../seen"), seen);
    }
}

#[test]
fn slurm_jobs_have_views_and_versions_too() {
    let Some(cluster) = Cluster::start("") else { return };
    let sweep = "command: sh t.sh\ngrid: {i: [1, 2]}\ngpus: 0\ngoal: max acc";
    for step in [1, 3] {
        cluster.write(
            "t.sh",
            format!("echo $(($(cat last || echo 0) + {step})) > last; echo acc $(cat last).$2"),
        );
        cluster.run(sweep, "--on slurm -j 1").exits(0);
    }
    assert_eq!(of_rows(&cluster, "", "/metrics/acc/mean"), json!([3.2, 3.1]));
}

#[test]
fn a_link_that_leads_elsewhere_and_a_newer_checkpoint_count() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "mkdir -p out/$2; echo $2 > out/$2/m.pt; ln -sfn $2 out/latest");
    for (lr, said) in [(1, "1 succeeded"), (2, "changed"), (2, "nothing to do")] {
        sandbox.stoker(&format!("run --name t --set lr={lr} -- sh t.sh")).exits(0);
        sandbox.stoker("run --name link -- cat out/latest/m.pt").exits(0).says(said);
        sandbox
            .stoker("run --name glob -- sh -c 'cat $(ls out/[0-9]/m.pt | tail -1)'")
            .exits(0)
            .says(said);
    }
}

#[test]
fn all_runs_are_done_again_when_one_prepares_their_data_anew() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "[ -e data/tokens.bin ] || cp data/raw.txt data/tokens.bin; echo acc $(cat data/tokens.bin)$2");
    let run = || sandbox.stoker(&format!("{RUN} --seeds 1,2,3 -j 1 -- sh t.sh")).exits(0);
    for (level, mean) in [(1, 12.0), (5, 52.0)] {
        sandbox.shell(&format!("rm -rf data; mkdir data; echo {level} > data/raw.txt"));
        run();
        assert_eq!(of_rows(&sandbox, "", "/metrics/acc/mean"), json!([mean]));
    }
    run().says("nothing to do");
}
