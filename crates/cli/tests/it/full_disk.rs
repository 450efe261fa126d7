//! A disk that is full to its last block.

use crate::support::{Sandbox, is_root};

/// `fill` takes all the room under the store, and `free` gives it back. `None` without root.
fn on_small_disk(files: &[(&str, &str)], script: &str) -> Option<(Sandbox, String)> {
    is_root("mounting a file system").then_some(())?;
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox.write("disk.sh", "fill() { cat /dev/zero >> .stoker/filler 2> /dev/null || true; }; free() { rm .stoker/filler; }");
    sandbox.write(
        "t.sh",
        format!(
            "set -e; . ./disk.sh; mkdir .stoker; mount -t tmpfs -o size=16m none .stoker\n{script}"
        ),
    );
    let said = sandbox.shell("unshare --mount sh t.sh");
    Some((sandbox, said))
}

const MODELS: (&str, &str) = (
    "sweep.yaml",
    "command: head -c 2000000 /dev/zero > {run_dir}/model.pt; echo loss {a}\nshell: true\nstyle: none\ngrid: {a: [1, 2, 3]}\ngoal: min loss",
);

#[test]
fn the_best_run_is_found_and_the_others_are_deleted_with_a_reserve_or_without() {
    for preparation in ["", "rm .stoker/stoker.reserve"] {
        let script = format!(
            "$STOKER run sweep.yaml >&2; {preparation}
             fill; $STOKER ls | grep -c succeeded
             fill; $STOKER best | grep params
             fill; $STOKER rm --where a=3 --yes
             fill; $STOKER clean --keep-top 1 --yes | tail -1
             cat .stoker/runs/*/model.pt | wc -c"
        );
        let Some((_, said)) = on_small_disk(&[MODELS], &script) else { return };
        assert_eq!(
            said, "3\nparams     a=1\ndeleted 1 run\ndeleted 1.91 MiB\n2000000\n",
            "{preparation}"
        );
    }
}

#[test]
fn a_run_without_large_files_is_removed_too() {
    let script = "$STOKER run --grid a=1,2 -- true >&2; fill; $STOKER rm --where a=1 --yes; fill; $STOKER ls | grep -c succeeded";
    let Some((_, said)) = on_small_disk(&[], script) else { return };
    assert_eq!(said, "deleted 1 run\n1\n");
}

#[test]
fn a_run_that_ended_while_the_disk_was_full_is_listed_with_its_number() {
    let train = ("train.sh", ". ./disk.sh; echo loss 0.5; fill");
    let script =
        "$STOKER run --goal 'min loss' -- sh train.sh >&2 || true; fill; $STOKER best | grep value";
    let Some((_, said)) = on_small_disk(&[train], script) else { return };
    assert!(said.contains("0.5"), "{said}");
}

/// The run's state and its loss, after a trainer that goes on through a full disk.
fn after_training(train: &str) -> Option<String> {
    let train = format!(". ./disk.sh; lines() {{ seq -f \"$1\" $2; }}\n{train}");
    let script = "$STOKER run --goal 'min loss' -- sh train.sh >&2 || true; rm -f .stoker/filler
                  $STOKER ls --json | jq -r '.[0] | [.state, .reason // .metrics.loss] | join(\" \")'";
    Some(on_small_disk(&[("train.sh", &train)], script)?.1)
}

#[test]
fn output_waits_in_memory_until_the_disk_has_room_again() {
    let train = "echo loss 9; fill; lines 'loss %-110g' 20000; echo loss 0.125; lines 'saving %-110g' 2200; free";
    let Some(said) = after_training(train) else { return };
    assert_eq!(said, "succeeded 0.125\n");
}

#[test]
fn output_that_never_fits_fails_the_run() {
    let Some(said) =
        after_training("echo loss 9; fill; lines 'loss %-110g' 41000; echo loss 0.125")
    else {
        return;
    };
    assert!(said.starts_with("failed could not write all its output: No space left"), "{said}");
}

#[test]
fn a_file_of_numbers_that_was_cut_fails_the_run() {
    let train =
        "log() { lines '{\"loss\": %g}' $1 >> $STOKER_METRICS; }; log 1; fill; log 1000; free";
    let Some(said) = after_training(train) else { return };
    assert!(
        said.starts_with("failed could not write all of") && said.contains("metrics.jsonl"),
        "{said}"
    );
}
