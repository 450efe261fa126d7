//! A child process that takes known amounts of a GPU's memory, and the ways to steer one.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use stoker_gpu::{Cuda, CudaError};

/// The first argument that makes the `stoker` program a probe. The others are its steps.
pub const PROBE: &str = "__probe";
/// What a probe takes in one step.
pub const STEP_MIB: u64 = 1024;
/// The limit of the whole test, and so of any probe.
pub const TIME_LIMIT: Duration = Duration::from_secs(55);
/// Between two looks.
pub const PAUSE: Duration = Duration::from_millis(50);
const DONE: &str = "done";

/// Does each step and says so, or else says what went wrong. Tells whether all were done.
pub fn probe(mut steps: impl Iterator<Item = String>) -> bool {
    // Whatever becomes of its parent, it must not keep the GPU.
    std::thread::spawn(|| {
        std::thread::sleep(TIME_LIMIT);
        std::process::exit(1);
    });
    let say = |text: &str| _ = writeln!(io::stdout(), "{text}");
    let result = Cuda::open()
        .and_then(|cuda| steps.try_for_each(|step| take_step(&cuda, &step).map(|said| say(&said))));
    result.inspect_err(|error| say(&error.to_string())).is_ok()
}

fn take_step(cuda: &Cuda, step: &str) -> Result<String, CudaError> {
    let is_first_attempt = || std::env::var("STOKER_ATTEMPT").is_ok_and(|number| number == "1");
    match step.split_once('=').unwrap_or((step, "")) {
        ("uuids", _) => return Ok(format!("{DONE} {}", cuda.uuids()?.join(" "))),
        ("context", _) => cuda.make_context()?,
        ("take", _) => cuda.take(STEP_MIB)?,
        ("ask_once", mib) if is_first_attempt() => _ = cuda.allocate(mib.parse().unwrap_or(0))?,
        ("await_line", _) => await_line(),
        ("await_file", name) => {
            while !std::path::Path::new(name).exists() {
                std::thread::sleep(PAUSE);
            }
        }
        // `ask_once`, on a later attempt.
        _ => {}
    }
    Ok(DONE.to_owned())
}

/// The end of the input means that nobody steers it any more.
fn await_line() {
    if io::stdin().lines().next().is_none() {
        std::process::exit(1);
    }
}

/// A probe that goes one step at a time. It is killed when this is dropped.
pub struct Probe {
    child: Child,
    lines: Receiver<String>,
    deadline: Instant,
}

impl Probe {
    /// `stoker` is a command for this program.
    pub fn start(mut stoker: Command, steps: &[&str], deadline: Instant) -> Result<Self, String> {
        stoker
            .arg(PROBE)
            .args(steps.iter().flat_map(|step| ["await_line", step]))
            .arg("await_line");
        stoker.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child =
            stoker.spawn().map_err(|error| format!("no process could be started: {error}"))?;
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Ok(Self { child, lines, deadline })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Lets it take its next step, and returns what that found.
    pub fn step(&mut self) -> Result<String, String> {
        // A probe that has failed has said why, which is read next.
        _ = writeln!(self.child.stdin.as_ref().expect("it is piped"));
        self.answer()?;
        self.answer()
    }

    fn answer(&self) -> Result<String, String> {
        let line = self.lines.recv_timeout(self.deadline.saturating_duration_since(Instant::now()));
        let line = line.map_err(|_| "the driver gave no answer")?;
        line.strip_prefix(DONE).map(|found| found.trim().to_owned()).ok_or(line.clone())
    }
}

impl Drop for Probe {
    // It is not waited for, since a process that is stuck in the driver may never end.
    fn drop(&mut self) {
        _ = self.child.kill();
    }
}
