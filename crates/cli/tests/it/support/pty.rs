use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, Winsize};

use super::{Sandbox, wait_for, wait_until};

/// `stoker` as the foreground program of a real terminal.
pub struct Terminal {
    master: File,
    child: Child,
    pub screen: String,
}

impl Terminal {
    pub fn start(sandbox: &Sandbox, line: &str) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags).unwrap();
        pty::unlockpt(&master).unwrap();
        termios::tcsetwinsize(
            &master,
            Winsize { ws_row: 24, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 },
        )
        .unwrap();
        let side = || pty::ioctl_tiocgptpeer(&master, flags).unwrap();
        let mut command = sandbox.program("setsid");
        command
            .arg("--ctty")
            .arg(&sandbox.program)
            .args(stoker_plan::rough_words(line))
            .env("TERM", "xterm");
        let child = command.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        rustix::io::ioctl_fionbio(&master, true).unwrap();
        Self { master: master.into(), child, screen: String::new() }
    }

    fn refresh(&mut self) {
        let mut bytes = Vec::new();
        _ = self.master.read_to_end(&mut bytes);
        self.screen += &console::strip_ansi_codes(&String::from_utf8_lossy(&bytes));
    }

    #[track_caller]
    pub fn wait_to_show(&mut self, text: &str) {
        wait_until(&format!("the terminal shows: {text}"), || {
            self.refresh();
            self.screen.contains(text)
        });
    }

    pub fn type_in(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        let status = wait_for("the program ends", || {
            self.refresh();
            self.child.try_wait().unwrap()
        });
        self.refresh();
        status.code()
    }

    /// Closes the window, and returns the program that was in it.
    pub fn close(self) -> Child {
        self.child
    }
}
