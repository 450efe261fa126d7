//! Taking the terminal, and giving it back whatever happens.

use std::io;
use std::time::Duration;

use ratatui::crossterm::event;
use ratatui::layout::Rect;
use ratatui::style::Color;
use ratatui::{DefaultTerminal, Frame};
use rustix::event::{PollFd, PollFlags, Timespec};

pub struct Screen {
    terminal: DefaultTerminal,
    has_colour: bool,
}

impl Screen {
    /// A panic restores the terminal before its message is printed.
    pub fn enter() -> io::Result<Self> {
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Ok(Self { terminal: ratatui::try_init()?, has_colour })
    }

    /// Tells whether a key or a new size has come. crossterm's own wait would spin for ever on a
    /// terminal that has closed.
    pub fn wait(&self, timeout: Duration) -> io::Result<bool> {
        let input = io::stdin();
        let mut watched = [PollFd::new(&input, PollFlags::IN)];
        _ = rustix::event::poll(&mut watched, Timespec::try_from(timeout).ok().as_ref());
        if watched[0].revents().intersects(PollFlags::HUP | PollFlags::ERR) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        event::poll(Duration::ZERO)
    }

    pub fn area(&self) -> io::Result<Rect> {
        self.terminal.size().map(Rect::from)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let drawn = self.terminal.draw(|frame| {
            draw(frame);
            if !self.has_colour {
                frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
        });
        drawn.map(drop)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // The terminal may be gone, and then there is nothing to restore.
        _ = ratatui::try_restore();
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_panic_restores_the_terminal_first() {
        const NAME: &str = "top::screen::tests::a_panic_restores_the_terminal_first";
        if std::env::var_os("IN_TERMINAL").is_some() {
            let _screen = Screen::enter().unwrap();
            panic!("on purpose");
        }
        let again = format!("\"$IN_TERMINAL\" --exact {NAME} --nocapture; stty -a");
        let mut script = Command::new("script");
        script.args(["--quiet", "--command", &again, "/dev/null"]).env("SHELL", "/bin/sh");
        let output = script.env("IN_TERMINAL", std::env::current_exe().unwrap()).output().unwrap();
        let shown = String::from_utf8_lossy(&output.stdout);
        let (_, after_leaving) = shown.split_once("\x1b[?1049l").expect(&shown);
        assert!(
            after_leaving.contains("on purpose") && after_leaving.contains(" icanon "),
            "{shown}"
        );
    }
}
