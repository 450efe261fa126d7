//! Projects with links to folders, which researchers use for data, configs and shared code.

use crate::support::Sandbox;

/// The first run waits for `../go`. Each then notes what the files that it is given hold.
const TRAINER: &str = "echo $$ > ../started; until [ -e ../go ]; do sleep 0.02; done; shift
echo $(cat \"$@\") >> ../seen";

#[test]
fn files_named_through_a_link_are_frozen_under_their_own_names() {
    let cases = [
        ("v2", "", "."),
        ("v2", "current\nv2", "."),
        ("$PWD/v2", "", "."),
        ("v2", "", "current/*"),
    ];
    for (target, ignored, code) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("v2/train.sh", TRAINER);
        sandbox.write(".gitignore", ignored);
        sandbox.shell(&format!("git init -q; echo old > v2/a.yaml; ln -s {target} current"));
        let command = "sh current/train.sh {i} current/a.yaml";
        let sweep = format!(
            "{{name: t, command: '{command}', grid: {{i: [1, 2]}}, code: ['{code}'], shared: [../seen]}}"
        );
        let launcher = sandbox.launch(&sweep, "-j 1");
        sandbox.pid_in("../started");
        sandbox.shell("echo new > v2/a.yaml; touch ../go");
        launcher.wait().exits(0).omits("warning").omits("leaves out");
        assert_eq!(sandbox.read("../seen"), "old\nold\n");
        assert!(sandbox.sources("t --where i=1").contains("v2/a.yaml v2/train.sh"));
        assert_eq!(sandbox.json("ls --stale").len(), 2);
        sandbox.stoker(&format!("checkout {} ../copy", sandbox.id("--where i=1"))).exits(0);
        assert_eq!(sandbox.read("../copy/current/a.yaml"), "old\n");
    }
}

#[test]
fn a_script_behind_a_link_out_of_the_project_runs_and_its_edits_count() {
    for code in ["[.]", "[., '**/*.sh']"] {
        let sandbox = Sandbox::new();
        sandbox.write("../library/vision/train.sh", "echo score 1");
        sandbox.shell("ln -s ../library tools");
        let sweep = format!("name: t\ncommand: sh tools/vision/train.sh\ncode: {code}");
        let note = "leaves out tools (the code that it links to is outside the project)\n";
        sandbox.run(&sweep, "").exits(0).says(note).omits("warning");
        assert_eq!(sandbox.sources("t"), "sweep.yaml tools");
        sandbox.write("../library/vision/train.sh", "echo score 2");
        sandbox.run(&sweep, "").exits(0).says("train.sh changed");
    }
}

#[test]
fn a_config_in_a_linked_data_folder_hides_none_of_the_data() {
    for prepare in [
        "mv data ../disk; ln -s ../disk data",
        "echo data > .gitignore; git init -q; mv data ../disk; ln -s $PWD/../disk data",
        "git init -q; git add data/coco.yaml; mv data ../disk; ln -s ../disk data",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("data/coco.yaml", "config");
        sandbox.write("data/images/1.jpg", "image");
        sandbox.write("train.sh", "cat $1 data/images/*; echo");
        sandbox.shell(prepare);
        sandbox.stoker("run --name t -- sh train.sh data/coco.yaml").exits(0).omits("leaves out");
        sandbox.stoker("logs t").says("configimage");
    }
}

#[test]
fn a_commit_is_compared_on_data_that_has_been_moved_behind_a_link() {
    let sandbox = Sandbox::new();
    sandbox.write("data/prepare.sh", "OFFSET=10");
    sandbox.write("train.sh", ". data/prepare.sh; echo loss $(($(cat data/train.bin) + OFFSET))");
    sandbox.commit();
    sandbox.shell("mv data ../disk; ln -s ../disk data; echo 2 > data/train.bin");
    sandbox.shell("sed -i 's/+ OFFSET/* OFFSET/' train.sh");
    let line = "run --compare HEAD --goal 'min loss' --seeds 1 --seed-as none -- sh train.sh";
    sandbox.stoker(line).exits(0);
    let losses =
        sandbox.json("results").into_iter().map(|row| row["metrics"]["loss"]["mean"].as_f64());
    assert_eq!(Vec::from_iter(losses), [Some(12.0), Some(20.0)]);

    sandbox.write("data/prepare.sh", "OFFSET=1");
    sandbox.stoker(line).exits(2).says("data/prepare.sh").says("add the link to git");
}

#[test]
fn an_ignored_link_that_is_moved_changes_no_frozen_run() {
    for moved in ["current", "stable"] {
        let sandbox = Sandbox::new();
        sandbox.write("v1/train.sh", "echo v1 >> ../seen");
        sandbox.write("v2/train.sh", "echo v2 >> ../seen");
        sandbox.write(".gitignore", "current\nstable");
        sandbox.shell("git init -q; ln -s v1 stable; ln -s stable current");
        sandbox.stoker("run --name t -- sh current/train.sh").exits(0);
        sandbox.shell(&format!("ln -sfn v2 {moved}"));
        sandbox.stoker("rerun t --same-code").exits(0);
        sandbox.stoker("run --name t -- sh current/train.sh").exits(0);
        assert_eq!(sandbox.read("../seen"), "v1\nv1\nv2\n");
    }
}
