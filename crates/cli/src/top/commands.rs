//! The commands that keys stand for. They are processes of their own, since a run may take its time
//! to stop, and quitting must not undo the request.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

#[derive(Default)]
pub struct Commands {
    /// Each running command, and whether it is a `set`.
    children: Vec<(Child, bool)>,
}

impl Commands {
    pub fn start(&mut self, words: Vec<String>) -> io::Result<()> {
        // Of two priorities the later must count, and `set` waits for no run.
        let is_set = words[0] == "set";
        for (earlier, _) in self.children.iter_mut().filter(|(_, was_set)| is_set && *was_set) {
            earlier.wait()?;
        }
        let mut command = Command::new("/proc/self/exe");
        command.arg0("stoker").args(words).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        self.children.push((command.spawn()?, is_set));
        Ok(())
    }

    /// Why one has failed, of those that have ended since the last call.
    pub fn trouble(&mut self) -> Option<String> {
        let mut trouble = None;
        self.children.retain_mut(|(child, _)| {
            let Ok(Some(status)) = child.try_wait() else { return true };
            let errors = child.stderr.take().filter(|_| !status.success());
            let said = errors.and_then(|errors| io::read_to_string(errors).ok());
            // Its error or warning comes last, before the hint.
            let said = said.iter().flat_map(|text| text.lines()).nth_back(1);
            trouble = said.map(str::to_owned).or(trouble.take());
            false
        });
        trouble
    }
}
