//! The supervisor: the process that owns an attempt, and outlives its launcher.
//!
//! It takes one attempt at a time, and no process of one is left when it takes the next. It never
//! opens the database: all it has to say goes into the attempt's folder.

mod attempt;
mod handle;
mod job;
mod judge;
mod symptom;
mod terminal;
mod tree;

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use signal_hook::consts::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use stoker_gpu::process::{self, Identity, Process};
use stoker_plan::Problem;

pub use self::handle::{Pool, Reply, Supervisor};
pub use self::job::{Job, Process as JobProcess};
use crate::signals::Signals;

/// The first argument that makes the `stoker` program a supervisor.
pub const SUPERVISE: &str = "__supervise";
const ON_TERMINAL: &str = "--on-terminal";
/// A supervisor is born with its token, so even a child that has yet to `exec` carries it.
pub const TOKEN: &str = "STOKER_TOKEN";

/// What stays the same from one attempt to the next.
struct Post {
    identity: Identity,
    token: String,
    on_terminal: bool,
    signals: Signals,
    /// It was itself told to end, as at shutdown.
    is_dismissed: bool,
}

/// Serves the launcher on standard input until that is gone.
pub fn supervise() -> io::Result<()> {
    let on_terminal = std::env::args_os().any(|argument| argument == ON_TERMINAL);
    if !on_terminal {
        rustix::process::setsid()?;
    }
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    process::set_own_name("stoker");
    let mut post = Post {
        identity: Identity::of(Process::current()?),
        token: std::env::var(TOKEN).map_err(io::Error::other)?,
        on_terminal,
        signals: Signals::catch(&[SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?,
        is_dismissed: false,
    };
    let mut launcher = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    while let Ok((job, descriptors)) = Job::receive(&launcher) {
        let failure = attempt::run(&job, descriptors, &mut post).err().map(Problem::from);
        let reply = serde_json::to_string(&failure.map(|problem| (problem.message, problem.hint)))?;
        if post.is_dismissed || launcher.write_all((reply + "\n").as_bytes()).is_err() {
            break;
        }
    }
    Ok(())
}
