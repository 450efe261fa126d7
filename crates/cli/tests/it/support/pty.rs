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
    /// All that it has ever shown.
    pub screen: String,
    /// What it shows now.
    pub emulator: vt100::Parser,
}

fn size(rows: u16, columns: u16) -> Winsize {
    Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}

impl Terminal {
    pub fn start(sandbox: &Sandbox, line: &str) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags).unwrap();
        pty::unlockpt(&master).unwrap();
        termios::tcsetwinsize(&master, size(24, 120)).unwrap();
        let side = || pty::ioctl_tiocgptpeer(&master, flags).unwrap();
        let mut command = sandbox.program("setsid");
        command
            .arg("--ctty")
            .arg(&sandbox.program)
            .args(stoker_model::rough_words(line))
            .env("TERM", "xterm");
        let child = command.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        rustix::io::ioctl_fionbio(&master, true).unwrap();
        Self {
            master: master.into(),
            child,
            screen: String::new(),
            emulator: vt100::Parser::new(24.try_into().unwrap(), 120.try_into().unwrap(), 0),
        }
    }

    fn refresh(&mut self) {
        let mut bytes = Vec::new();
        _ = self.master.read_to_end(&mut bytes);
        self.emulator.process(&bytes);
        self.screen += &console::strip_ansi_codes(&String::from_utf8_lossy(&bytes));
    }

    #[track_caller]
    pub fn wait_to_show(&mut self, text: &str) {
        wait_until(&format!("the terminal shows: {text}"), || {
            self.refresh();
            self.screen.contains(text)
        });
    }

    /// Waits until the screen, as a terminal would have drawn it, has all of `texts`.
    #[track_caller]
    pub fn wait_to_display(&mut self, texts: &[&str]) -> String {
        wait_for(&format!("the screen has: {texts:?}"), || {
            self.refresh();
            Some(self.emulator.screen().contents())
                .filter(|shown| texts.iter().all(|text| shown.contains(text)))
        })
    }

    pub fn resize(&mut self, rows: u16, columns: u16) {
        self.emulator.screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        termios::tcsetwinsize(&self.master, size(rows, columns)).unwrap();
    }

    pub fn is_raw(&self) -> bool {
        !termios::tcgetattr(&self.master).unwrap().local_modes.contains(termios::LocalModes::ICANON)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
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
