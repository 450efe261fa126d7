//! On a real terminal.

use crate::support::{GATED, Sandbox, Terminal, wait_for};

#[test]
fn progress_is_live_with_an_estimate_and_ctrl_c_reaches_runs_only_as_term() {
    let sandbox = Sandbox::new();
    sandbox.write("sweep.yaml", format!("{GATED}grid: {{i: [1, 2, 3]}}"));
    sandbox.write("go-1", "");
    let mut terminal = Terminal::start(&sandbox, "run sweep.yaml -j 1");
    terminal.wait_to_show("1/3 1 running, 1 queued, 1 succeeded; about ");
    terminal.wait_to_show("the next run waits");
    sandbox.pid_in("started-2");
    terminal.type_in("\x03");
    assert_eq!(terminal.exit_code(), Some(130));
    assert_eq!(sandbox.column("state"), "succeeded queued queued");
}

#[test]
fn a_closed_terminal_stops_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("sweep.yaml", format!("{GATED}grid: {{i: [1, 2, 3]}}"));
    let mut terminal = Terminal::start(&sandbox, "run sweep.yaml -j 1");
    terminal.wait_to_show("1 running");
    let mut launcher = terminal.close();
    let stat = format!("/proc/{}/stat", launcher.id());
    wait_for("it has lost its terminal", || {
        let stat = std::fs::read_to_string(&stat).unwrap();
        (stat.rsplit_once(')').unwrap().1.split_whitespace().nth(4) == Some("0")).then_some(())
    });
    sandbox.write("go", "");
    assert_eq!(wait_for("the launcher ends", || launcher.try_wait().unwrap()).code(), Some(0));
    assert_eq!(sandbox.column("attempts"), "1 1 1");
}

#[test]
fn pdb_works_under_debug_and_the_log_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("t.py", "import sys\nanswer = int(sys.argv[2]) * 21\nbreakpoint()\nprint('tty', sys.stdout.isatty())");
    let mut terminal = Terminal::start(&sandbox, "run --debug --grid x=2,3 -- python3 t.py");
    for expected in ["42", "63"] {
        terminal.wait_to_show("(Pdb)");
        terminal.screen.clear();
        terminal.type_in("f'<{answer}>'\n");
        terminal.wait_to_show(&format!("<{expected}>'\r\n(Pdb)"));
        terminal.screen.clear();
        terminal.type_in("c\n");
    }
    assert_eq!(terminal.exit_code(), Some(0));
    sandbox.stoker("logs --where x=2").says("tty True\n");
}

#[test]
fn a_debug_run_ends_with_its_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("sweep.yaml", format!("{GATED}grid: {{i: [1, 2]}}"));
    let terminal = Terminal::start(&sandbox, "run sweep.yaml --debug");
    sandbox.pid_in("started-1");
    let mut launcher = terminal.close();
    assert_eq!(wait_for("the launcher ends", || launcher.try_wait().unwrap()).code(), Some(129));
    assert_eq!((sandbox.column("state").as_str(), sandbox.processes()), ("queued queued", vec![]));
}

#[test]
fn rm_asks_first() {
    let sandbox = Sandbox::new();
    sandbox.stoker("run -- true").exits(0);
    for (answer, code, left) in [("\n", 1, 1), ("y\n", 0, 0)] {
        let mut terminal = Terminal::start(&sandbox, "rm true");
        terminal.wait_to_show("delete 1 run");
        terminal.type_in(answer);
        assert_eq!((terminal.exit_code(), sandbox.json("ls").len()), (Some(code), left));
    }
}
