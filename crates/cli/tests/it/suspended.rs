//! A process is suspended, as by Ctrl-Z, and forgotten.

use std::os::unix::process::CommandExt;

use rustix::process::Signal;

use crate::support::{Background, GATED, Sandbox, signal, wait_until};

fn suspend(launcher: &Background, how: Signal) {
    launcher.signal(how);
    wait_until("it is suspended", || {
        stoker_host::process::stat(launcher.pid()).unwrap().is_suspended
    });
}

#[test]
fn others_record_a_suspended_launchers_runs_and_say_that_it_is() {
    let sandbox = Sandbox::new();
    sandbox.write("sweep.yaml", format!("{GATED}grid: {{i: [1, 2]}}"));
    let first = sandbox.start(sandbox.command("run sweep.yaml -j 1").process_group(0));
    sandbox.pid_in("started-1");
    suspend(&first, Signal::TSTP);

    let cure = format!("kill -CONT {}", first.pid());
    assert!(sandbox.wait_for_reason("its launcher, which is suspended").contains(&cure));
    sandbox.stoker("resume").exits(0).says(&cure);
    let second = sandbox.spawn("run sweep.yaml -j 1");
    second.wait_to_say("which is suspended");
    sandbox.write("go", "");
    second.wait().exits(0);

    first.signal(Signal::CONT);
    first.wait().exits(0);
    assert_eq!(sandbox.sorted_lines("done"), ["1", "2"]);
}

#[test]
fn new_retries_count_for_a_failure_that_the_launcher_hears_of_first() {
    let sandbox = Sandbox::new();
    let script =
        "[ -e go ] && exit; echo $$ > started; until [ -e go ]; do sleep 0.02; done; exit 1";
    sandbox.write("t.sh", script);
    let launcher = sandbox.launch("command: sh t.sh", "");
    sandbox.pid_in("started");
    // So that it is not stopped with the store's lock in its hand.
    let holder = rusqlite::Connection::open(sandbox.work.join(".stoker/stoker.db")).unwrap();
    holder.execute_batch("PRAGMA busy_timeout = 100000; BEGIN IMMEDIATE").unwrap();
    suspend(&launcher, Signal::STOP);
    holder.execute_batch("COMMIT").unwrap();
    sandbox.stoker("set --retries 1").exits(0);
    sandbox.write("go", "");
    wait_until("it has failed", || !sandbox.shell("find .stoker -name 'outcome*'").is_empty());
    launcher.signal(Signal::CONT);
    launcher.wait().exits(0);
}

#[test]
fn a_suspended_supervisor_is_named() {
    let sandbox = Sandbox::new();
    let launcher = sandbox.launch(&format!("{GATED}grid: {{i: [1]}}"), "");
    sandbox.pid_in("started-1");
    let supervisor = sandbox.supervisors()[0];
    signal(supervisor, Signal::STOP);
    sandbox.write("go", "");
    launcher.wait_to_say(&format!("supervisor is suspended; `kill -CONT {supervisor}`"));
    signal(supervisor, Signal::CONT);
    launcher.wait().exits(0);
}

#[test]
fn whoever_holds_the_stores_lock_is_named() {
    let sandbox = Sandbox::new();
    sandbox.stoker("run -- true").exits(0);
    let holder = rusqlite::Connection::open(sandbox.work.join(".stoker/stoker.db")).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let launcher = sandbox.spawn("run -- echo");
    launcher.wait_to_say("waiting for the store, which is locked by");
    holder.execute_batch("COMMIT").unwrap();
    launcher.wait().exits(0).says(&format!("(pid {})", std::process::id()));
}
