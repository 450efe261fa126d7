//! `--compare`: the working tree against other versions of the code.

use serde_json::{Value, json};

use crate::support::{Cluster, Sandbox};

/// It notes each run in a file outside the project.
const TRAIN: &str = "import os, random, model
random.seed(os.environ['STOKER_SEED'] + str(model.LOSS))
open(os.environ['HOME'] + '/ran', 'a').write(f'{model.LOSS}\\n')
open(os.environ['STOKER_RUN_DIR'] + '/model.pt', 'w').write(str(model.LOSS))
print('val loss', model.LOSS + random.random() / 100, 'acc', 1 - model.LOSS)
";
const RUN: &str = "run --goal 'min val loss' --seed-as none --shared ../ran -j 1";

fn project(sandbox: &Sandbox) {
    sandbox.write("train.py", TRAIN);
    sandbox.write("model.py", "WIDTH = 1\nLOSS = 0.6\n");
    sandbox.commit();
}

fn compare(sandbox: &Sandbox, flags: &str) -> crate::support::Finished {
    sandbox.stoker(&format!("{RUN} {flags} -- python3 -S train.py"))
}

/// How many runs have really run since the last call, by their loss.
fn ran(sandbox: &Sandbox) -> String {
    sandbox.shell("touch ../ran; sort ../ran | uniq -c | xargs; rm ../ran").trim().to_owned()
}

fn means(sandbox: &Sandbox, flags: &str, metric: &str) -> Value {
    let pair = |row: &Value| json!([row["params"]["code"], row["metrics"][metric]["mean"]]);
    sandbox.json(&format!("results {flags}")).iter().map(pair).collect()
}

#[test]
fn one_command_says_whether_an_edit_is_better_and_leaves_the_project_alone() {
    let sandbox = Sandbox::new();
    project(&sandbox);
    sandbox.write("model.py", "WIDTH = 2\nLOSS = 0.5\n");
    compare(&sandbox, "--compare HEAD")
        .exits(0)
        .says("better: your changes lower val loss by 0.")
        .says("(model.py, 2 lines)")
        .says("baseline");
    assert_eq!(ran(&sandbox), "4 0.5 4 0.6");
    assert_eq!(
        sandbox.shell("git status --short; git stash list; cat model.py"),
        " M model.py\nWIDTH = 2\nLOSS = 0.5\n"
    );
    let best = &sandbox.json("best")[0];
    assert_eq!(
        (&best["verdict"], &best["params"]),
        (&json!("better"), &json!({"code": "working"}))
    );
    assert_eq!(sandbox.json("results --by code").len(), 2);
    sandbox.stoker("results --against code=working").exits(0).says("+0.");
    assert_eq!(
        ["working", "HEAD"].map(|name| sandbox.json(&format!("ls --where code={name}")).len()),
        [4, 4]
    );
    assert_eq!(sandbox.json("ls --stale").len(), 0);

    compare(&sandbox, "--compare HEAD").exits(0).says("better: ");
    assert_eq!(ran(&sandbox), "");
    sandbox.write("model.py", "WIDTH = 1\nLOSS = 0.7\n");
    compare(&sandbox, "--compare HEAD")
        .exits(0)
        .says("worse: your changes raise val loss")
        .says("(model.py, 1 line)");
    assert_eq!(ran(&sandbox), "4 0.7");
    sandbox.stoker("rerun --where code=HEAD --where seed=488").exits(0);
    assert_eq!(ran(&sandbox), "1 0.6");
}

#[test]
fn a_version_takes_the_results_that_it_has_had_under_any_name() {
    let sandbox = Sandbox::new();
    project(&sandbox);
    compare(&sandbox, "--seeds 4").exits(0);
    sandbox.write("model.py", "LOSS = 0.5");
    compare(&sandbox, "--seeds 2").exits(0);
    assert_eq!(ran(&sandbox), "2 0.5 4 0.6");
    compare(&sandbox, "--compare HEAD").exits(0).says("better: ");
    assert_eq!(ran(&sandbox), "2 0.5");

    // The loop that keeps a change, and tries the next.
    sandbox.commit();
    sandbox.write("model.py", "LOSS = 0.25");
    compare(&sandbox, "--compare HEAD").exits(0).says("better: ");
    assert_eq!(ran(&sandbox), "4 0.25");

    // The files are the reused run's own, and are read anew for another metric.
    sandbox.stoker("rm --where code=working --yes").exits(0);
    assert_eq!(means(&sandbox, "--goal 'max acc'", "acc"), json!([["HEAD", 0.5]]));
    for member in sandbox.json("best")[0]["members"].as_array().unwrap() {
        assert_eq!(sandbox.read(&format!("{}/model.pt", member["dir"].as_str().unwrap())), "0.5");
    }
}

#[test]
fn each_version_has_its_own_files_and_the_projects_data() {
    let sandbox = Sandbox::new();
    let script = "import glob, os
print('n', len(glob.glob('parts/*.py')), 'extra', int(os.path.exists('extra.yaml')), 'old', int(os.path.exists('old/a.txt')), 'data', open('data.csv').read())";
    for (name, text) in
        [("t.py", script), ("parts/a.py", ""), ("old/a.txt", ""), (".gitignore", "data.csv")]
    {
        sandbox.write(name, text);
    }
    sandbox.commit();
    sandbox.shell(
        "git rm -qr old; echo 7 > data.csv; touch parts/b.py extra.yaml; git add extra.yaml",
    );
    let metrics = "--metric n --metric extra --metric old --metric data";
    sandbox
        .stoker(&format!("run --compare HEAD {metrics} -- python3 t.py"))
        .exits(0)
        .says("has no goal");
    for (metric, working, head) in
        [("n", 2.0, 1.0), ("extra", 1.0, 0.0), ("old", 0.0, 1.0), ("data", 7.0, 7.0)]
    {
        assert_eq!(
            means(&sandbox, "", metric),
            json!([["working", working], ["HEAD", head]]),
            "{metric}"
        );
    }
}

#[test]
fn a_parameter_reaches_each_version_where_that_version_keeps_it() {
    let sandbox = Sandbox::new();
    sandbox.write("t.py", "lr = 0.5\nprint('loss', 10 + lr)");
    sandbox.commit();
    let options = "import argparse\np = argparse.ArgumentParser()\np.add_argument('--lr', type=float)\np.add_argument('--drop')";
    sandbox.write("t.py", format!("{options}\nprint('loss', p.parse_args().lr)"));
    let line = "run --compare HEAD --metric loss --grid lr=1,2";
    sandbox.stoker(&format!("{line} --set drop=0 -- python3 t.py")).exits(2).says("in `HEAD`, ");
    sandbox.stoker(&format!("{line} -- python3 t.py")).exits(0);
    assert_eq!(
        means(&sandbox, "", "loss"),
        json!([["working", 1.0], ["working", 2.0], ["HEAD", 11.0], ["HEAD", 12.0]])
    );
}

#[test]
fn without_git_an_earlier_run_names_a_version() {
    let sandbox = Sandbox::new();
    sandbox.write("train.py", TRAIN);
    sandbox.write("model.py", "LOSS = 0.6");
    compare(&sandbox, "--compare last").exits(2).says("names no earlier run");
    compare(&sandbox, "--seeds 1").exits(0);
    compare(&sandbox, "--compare last").exits(2).says("edit the code first");
    let id = sandbox.id("");
    sandbox.write("model.py", "LOSS = 0.5");
    for name in ["last", "last", &id[..6]] {
        compare(&sandbox, &format!("--compare {name}")).exits(0).says("better: your changes");
    }
    assert_eq!(ran(&sandbox), "4 0.5 4 0.6");
}

#[test]
fn what_cannot_be_compared_is_refused_before_any_run() {
    let sandbox = Sandbox::new();
    project(&sandbox);
    compare(&sandbox, "--compare HEAD").exits(2).says("has the same sources as `HEAD`");
    sandbox.write("model.py", "LOSS = 0.5");
    sandbox.stoker("plan --compare mian -- python3 train.py").exits(2).says("is no git revision");
    for (flags, words) in [
        ("--compare mian", "is no git revision"),
        ("--compare=--output=x", "cannot be compared with"),
        ("--compare HEAD,HEAD", "twice"),
        ("--compare HEAD --style flags --set code=1", "the column for versions"),
    ] {
        compare(&sandbox, flags).exits(2).says(words);
    }
    assert_eq!(ran(&sandbox), "");
}

#[test]
fn a_version_that_the_view_cannot_show_gives_no_number() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "echo loss 2");
    sandbox.write("bin/docker", "");
    sandbox.shell("cp /bin/sh bin/docker; chmod +x bin/docker");
    sandbox.commit();
    sandbox.write("t.sh", "echo loss 1");
    let ended = sandbox.stoker("run --compare HEAD --goal 'min loss' -- bin/docker t.sh");
    ended.exits(1).says("cannot be shown to a container").says("unclear");
}

#[test]
fn an_evaluation_has_the_version_of_its_training() {
    let sandbox = Sandbox::new();
    sandbox.write("train.sh", "echo 1 > model");
    sandbox.write("eval.sh", "echo acc 1$(cat model)");
    sandbox.commit();
    sandbox.shell("sed -i s/1/2/ train.sh eval.sh");
    let sweep = "goal: max acc\ncompare: HEAD\nseeds: 1\nexperiments:
- {name: train, command: sh train.sh}
- {name: eval, after: train, command: sh eval.sh}";
    sandbox.run(sweep, "").exits(0);
    assert_eq!(means(&sandbox, "eval", "acc"), json!([["working", 22.0], ["HEAD", 11.0]]));
}

#[test]
fn versions_are_compared_on_slurm_too() {
    let Some(cluster) = Cluster::start("") else { return };
    project(&cluster);
    cluster.write("model.py", "LOSS = 0.5");
    let line = "run --goal 'min val loss' --seed-as none --gpus 0 --compare HEAD --on slurm -j 4 --budget '8 runs'";
    cluster
        .stoker(&format!("{line} -- python3 -S train.py"))
        .exits(0)
        .says("better: your changes lower");
}

#[test]
fn a_change_that_crashes_does_not_get_the_numbers_of_the_change_before() {
    let sandbox = Sandbox::new();
    project(&sandbox);
    for seeds in ["4", "auto"] {
        let flags = format!("--compare HEAD --seeds {seeds}");
        sandbox.write("model.py", "LOSS = 0.5");
        compare(&sandbox, &flags).exits(0).says("better: ");
        sandbox.write("model.py", "LOSS = 1 / 0");
        compare(&sandbox, &flags).exits(1).says("unclear: a run of code=working has failed");
        let best = &sandbox.json("best")[0];
        assert_eq!(
            (&best["verdict"], &best["params"]["code"]),
            (&json!("unclear"), &json!("HEAD"))
        );
    }
}

#[test]
fn a_change_that_only_adds_or_deletes_a_file_is_run() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "echo n $(ls d | wc -l)");
    sandbox.shell("mkdir d; touch d/a.txt d/b.txt");
    sandbox.commit();
    sandbox.stoker("run --metric n -- sh t.sh").exits(0);
    for (change, count) in [("git rm -q d/b.txt", 1.0), ("touch d/b.txt d/c.bin; git add d", 3.0)] {
        sandbox.shell(change);
        sandbox.stoker("run --metric n --compare HEAD -- sh t.sh").exits(0);
        assert_eq!(means(&sandbox, "", "n"), json!([["working", count], ["HEAD", 2.0]]));
    }
}

#[test]
fn data_that_one_version_has_made_for_the_other_is_named() {
    let sandbox = Sandbox::new();
    let script = |made| {
        format!(
            "sleep 0.1; mkdir -p data; [ -e data/tok.bin ] || echo {made} > data/tok.bin; echo loss $(cat data/tok.bin)"
        )
    };
    sandbox.write("t.sh", script(2));
    sandbox.commit();
    sandbox.write("t.sh", script(1));
    let ended =
        sandbox.stoker("run --compare HEAD --seeds 1 -j 1 --goal 'min loss' -- sh t.sh").exits(0);
    ended.says("all versions read the data/tok.bin that `working` has made");
}

#[test]
fn a_mean_over_points_weighs_them_alike_however_many_seeds_each_has() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "echo loss $(($2 + 1)).$(($4 % 10))");
    sandbox.commit();
    sandbox.write("t.sh", "echo loss $2.$(($4 % 10))");
    sandbox
        .stoker("run --compare HEAD --grid x=0,10,20 -j 1 --goal 'min loss' -- sh t.sh")
        .exits(0);
    let difference = &sandbox.json("results --by code")[0]["differences"]["loss"]["mean"];
    assert!((difference.as_f64().unwrap() + 1.0).abs() < 1e-9, "{difference}");
}
