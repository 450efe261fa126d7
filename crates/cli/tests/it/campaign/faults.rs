use std::fs::File;
use std::os::unix::fs::FileExt;

use rustix::process::Signal;

use super::disk::Disk;
use super::{Campaign, check_ending, size};
use crate::support::{is_root, repository, signal, wait_until};

pub fn kill_something(campaign: &mut Campaign) {
    let supervisor = campaign.random.choice(campaign.sandbox.supervisors());
    match supervisor.filter(|_| campaign.random.bool()) {
        Some(supervisor) => signal(supervisor, Signal::KILL),
        None => {
            let ended = campaign.launchers.swap_remove(campaign.random.usize(..2)).kill();
            assert!(matches!(ended.code, 0 | -9), "{ended:?}");
        }
    }
}

#[test]
fn killed_launchers_and_supervisors() {
    let mut campaign = Campaign::new("kill -9", size(150, 3000));
    campaign.strike(kill_something);
    assert!(campaign.faults >= size(20, 1000), "only {} kills", campaign.faults);
    campaign.finish();
}

#[test]
fn pauses_changes_removals_and_suspended_launchers() {
    const LINES: [&str; 6] = [
        "pause",
        "pause --now",
        "set --priority 1 --where i>9",
        "set --jobs 1",
        "set --jobs 9 --retries 1",
        "set --exclude 1 --for 1s",
    ];
    let mut campaign = Campaign::new("steering", size(120, 1200));
    let mut turn = 0;
    campaign.strike(|campaign| {
        let line = LINES.get(turn % (LINES.len() + 2)).copied();
        turn += 1;
        match line {
            Some(line) => check_ending(&campaign.sandbox.stoker(line)),
            None if turn % 2 == 0 => {
                let i = campaign.random.usize(1..=campaign.runs);
                check_ending(
                    &campaign.sandbox.stoker(&format!("cancel --state queued --where i={i}")),
                );
                check_ending(&campaign.sandbox.stoker("rm --state cancelled --yes"));
            }
            None => {
                let stopped = campaign.launchers[campaign.random.usize(..2)].pid();
                signal(stopped, Signal::STOP);
                campaign.pause(400);
                signal(stopped, Signal::CONT);
            }
        }
        if line.is_some_and(|line| line.starts_with("pause")) {
            campaign.pause(100);
            check_ending(&campaign.sandbox.stoker("resume --detach"));
        }
    });
    campaign.finish();
}

#[test]
fn a_full_disk_under_the_store_or_the_logs() {
    for (name, folder) in [("full store", ".stoker"), ("full logs", ".stoker/attempts")] {
        if is_root("mounting a file system") {
            let mut campaign = Campaign::new(name, size(40, 400));
            let disk = Disk::mount(&campaign, folder);
            campaign.strike(|campaign| disk.fill(campaign));
            campaign.finish();
        }
    }
}

#[test]
fn a_store_that_turns_read_only() {
    if is_root("making files immutable") {
        let mut campaign = Campaign::new("read-only store", size(30, 300));
        let _disk = Disk::mount(&campaign, ".stoker");
        // Unlike a mount, this can be done while files are open, and binds root too.
        let set = |campaign: &Campaign, flag| {
            campaign
                .sandbox
                .shell(&format!("chattr -f {flag} .stoker; chattr -Rf {flag} .stoker; true"));
        };
        campaign.strike(|campaign| {
            set(campaign, "+i");
            assert!(File::create(campaign.sandbox.work.join(".stoker/probe")).is_err());
            check_ending(&campaign.sandbox.stoker("ls"));
            set(campaign, "-i");
            campaign.pause(300);
        });
        campaign.finish();
    }
}

#[test]
fn a_damaged_database() {
    let mut campaign = Campaign::new("damaged store", size(60, 600));
    campaign.strike(|campaign| {
        let goal = campaign.runs.min(campaign.done() + 12);
        wait_until("more runs are done", || campaign.done() >= goal);
        campaign.launchers.drain(..).for_each(|launcher| check_ending(&launcher.kill()));
        // This also moves the journal into the database.
        campaign.sandbox.stoker("ls").exits(0);
        let Ok(database) =
            File::options().write(true).open(campaign.sandbox.work.join(".stoker/stoker.db"))
        else {
            return;
        };
        let length = database.metadata().unwrap().len();
        for _ in 0..1 << campaign.random.u32(..8) {
            database
                .write_all_at(&campaign.random.u64(..).to_le_bytes(), campaign.random.u64(..length))
                .unwrap();
        }
        for line in ["ls", "results", "doctor", "report -o -"] {
            check_ending(&campaign.sandbox.stoker(line));
        }
        // As the hint says.
        campaign.sandbox.shell("mv .stoker/stoker.db aside");
    });
    campaign.finish();
}

#[test]
fn a_gpu_that_is_lost_and_comes_back() {
    let mut campaign = Campaign::new("lost GPU", size(40, 400));
    campaign.sandbox.write("extra.sh", "sleep 0.1; [ ! -e lost-$CUDA_VISIBLE_DEVICES ] || exit 1");
    campaign.strike(|campaign| {
        let gpu = campaign.random.usize(..2);
        campaign.sandbox.replace_gpus(["8000 lost\n8000 -\n", "8000 -\n8000 lost\n"][gpu]);
        campaign.sandbox.write(&format!("lost-{gpu}"), "");
        assert_eq!(campaign.sandbox.json("gpus").len(), 1);
        campaign.pause(400);
        campaign.sandbox.shell("rm lost-*");
        campaign.sandbox.replace_gpus("8000 -\n8000 -\n");
    });
    campaign.finish();
}

#[test]
fn garbage_and_a_stopped_lock_holder_in_the_ledger() {
    const GARBAGE: [&str; 6] = [
        "mkfifo $1",
        "ln -s /dev/zero $1",
        "mkdir $1",
        "head -c 99999 /dev/urandom > $1; flock $1 sleep 0.2",
        "echo '{\"holder\": {\"pid\": 1, \"start\": 1}, \"claims\": [{\"uuid\": \"\", \"mib\": 1e99}]}' > $1; flock $1 sleep 0.2",
        "truncate -s 1T $1; flock $1 sleep 0.2",
    ];
    let mut campaign = Campaign::new("ledger", size(60, 600));
    campaign.sandbox.stoker("gpus").exits(0);
    campaign.strike(|campaign| {
        let kind = ["booking", "ticket"][campaign.random.usize(..2)];
        let script = GARBAGE[campaign.random.usize(..GARBAGE.len())];
        campaign
            .sandbox
            .shell(&format!("cd ../ledger/v1; set -- {}.{kind}; {script}", campaign.faults));
        // As after Ctrl-Z: whichever lock it holds, it keeps.
        let stopped = campaign.launchers[campaign.random.usize(..2)].pid();
        signal(stopped, Signal::STOP);
        campaign.pause(200);
        signal(stopped, Signal::CONT);
        let mut holder = campaign.sandbox.program("flock");
        let holder = campaign.sandbox.start(holder.args([
            "--no-fork",
            "../ledger/v1",
            "sh",
            "-c",
            "echo held; kill -STOP $$",
        ]));
        holder.wait_to_say("held");
        campaign.pause(200);
        holder.kill();
    });
    campaign.finish();
}

#[test]
fn a_clock_that_jumps() {
    let mut campaign = Campaign::new("jumping clock", size(80, 800));
    let source = repository().join("testing/jumping_clock.c");
    campaign.sandbox.shell(&format!("cc -shared -fPIC -o clock.so '{}'", source.display()));
    campaign.sandbox.set("LD_PRELOAD", campaign.sandbox.work.join("clock.so"));
    campaign.sandbox.set("CLOCK_JUMP_FILE", campaign.sandbox.work.join("jump"));
    campaign.sandbox.write("jump", "-1000000000");
    assert!(
        campaign.sandbox.shell("date +%s").trim().parse::<u64>().unwrap()
            < stoker_host::now_ms() / 1000 - 999_999_000
    );
    campaign.strike(|campaign| {
        // Far enough to be before 1970.
        let seconds = campaign.random.i64(-3..=3) * 1000i64.pow(campaign.random.u32(..4));
        campaign.sandbox.write("jump", seconds.to_string());
        kill_something(campaign);
    });
    campaign.wait_for_launchers();
    check_ending(&campaign.sandbox.stoker("report"));
    assert_eq!(campaign.sandbox.shell("grep -rl timed_out .stoker/attempts; true"), "");
    campaign.finish();
}

#[test]
fn runs_that_print_without_end() {
    let mut campaign = Campaign::new("floods of output", 8);
    let bytes = size("150M", "3G");
    let floods = format!(
        "case $2 in 1) yes 'a line of output' | head -c {bytes};; 2) head -c {bytes} /dev/zero;; esac; echo"
    );
    campaign.sandbox.write("extra.sh", floods);
    // Less than one flood, for the launcher and for all that it starts.
    for line in ["run sweep.yaml", "ls", "show --where i=2", "report"] {
        campaign.sandbox.shell(&format!("ulimit -d 100000; $STOKER {line}"));
    }
    campaign.faults = 2;
    campaign.finish();
}
