//! Events and actions in one line each, for the log. A run is named by its key, and by its id where
//! it is offered.

use std::fmt;

use stoker_model::{Mib, count};

use crate::action::{Action, AttemptCommand, Command};
use crate::event::{Batch, Event, Update};

impl Event {
    /// Whether it comes many times a second, and so is logged only at the finest level.
    pub fn is_routine(&self) -> bool {
        matches!(
            self,
            Self::Tick
                | Self::Idle
                | Self::Surveyed(..)
                | Self::Backend(_, Update::Ready | Update::Waiting(_))
        )
    }
}

impl Action {
    /// As [`Event::is_routine`].
    pub fn is_routine(&self) -> bool {
        matches!(self, Self::Survey | Self::Report(_) | Self::Backend(_, Command::Dispatch { .. }))
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Opened { launch, options, .. } => {
                write!(f, "launch {launch} opens with {options:?}")
            }
            Self::Added(launch, Batch { runs, .. }) => {
                write!(f, "launch {launch} gets {}", count(runs.len(), "run"))
            }
            Self::Changed(run, Some(status)) => {
                write!(f, "run {run} is {}", status.state())?;
                status.explanation().iter().try_for_each(|reason| write!(f, ": {reason}"))
            }
            Self::Changed(run, None) => write!(f, "run {run} was removed"),
            Self::Amended(run, _) => write!(f, "run {run} was amended"),
            Self::Backend(_, update) => update.fmt(f),
            Self::Identified(run, code) => {
                write!(f, "run {run} would have code {}", code.fingerprint)
            }
            Self::NotIdentified(run, problem) => {
                write!(f, "the code of run {run} is not known: {}", problem.message)
            }
            Self::Began(run, Some(status)) => {
                write!(f, "attempt {} of run {run} is committed", status.latest())
            }
            Self::Began(run, None) => write!(f, "run {run} is no longer free to start"),
            Self::Recorded(run) => write!(f, "the end of run {run}'s attempt is recorded"),
            Self::Surveyed(open, _) => {
                write!(f, "the store has {}", count(open.len(), "open attempt"))
            }
            Self::Adopted(attempt) => {
                write!(f, "attempt {} of run {} is adopted", attempt.number, attempt.run)
            }
            Self::HasSucceeded(experiment, answer) => {
                write!(f, "whether `{experiment}` has ever succeeded: {answer}")
            }
            Self::Answered(launch, _, reply) => {
                write!(f, "the sweep of launch {launch} has answered: {reply:?}")
            }
            Self::Losing(run) => write!(f, "run {run} is losing"),
            Self::Interrupted(interrupt) => write!(f, "interrupt {interrupt:?}"),
            Self::Tick => f.write_str("a tick"),
            Self::Idle => f.write_str("nothing more"),
        }
    }
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready => f.write_str("the back end may have room"),
            Self::Placed(run, placement) => {
                write!(f, "run {run} has room")?;
                for gpu in &placement.gpus {
                    write!(f, ", {} on GPU {}", Mib(gpu.booked_mib), gpu.label)?;
                }
                placement.basis.iter().try_for_each(|basis| write!(f, " ({basis})"))
            }
            Self::Measured(run, usage) => write!(f, "run {run} uses {usage:?}"),
            Self::Stalled(run, Some(wait)) => write!(f, "run {run} is stalled: it {wait}"),
            Self::Stalled(run, None) => write!(f, "run {run} goes on"),
            Self::Ended(run, finished) => {
                write!(f, "run {run}'s attempt has ended: {}", finished.outcome)
            }
            Self::Waiting(waits) => {
                write!(f, "the back end has {}", count(waits.len(), "waiting experiment"))
            }
            Self::Refused(problem, runs) => {
                write!(f, "{} refused: {}", count(runs.len(), "run"), problem.message)
            }
            Self::Jobs(jobs) => write!(f, "{} may go at once", count(*jobs, "run")),
            Self::Note(text) => f.write_str(text),
            Self::Warning(problem) => f.write_str(&problem.message),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Backend(_, command) => command.fmt(f),
            Self::Executor(_, command) => command.fmt(f),
            Self::Identify(run, _) => write!(f, "identify the code of run {run}"),
            Self::Begin { run, .. } => write!(f, "commit an attempt of run {run}"),
            Self::RecordUsage { run, .. } => write!(f, "record what run {run} uses"),
            Self::Record(run, end) => {
                write!(f, "record the end of attempt {} of run {run}", end.number)
            }
            Self::RecordWaits(_, waits) => {
                write!(f, "record {}", count(waits.len(), "wait"))?;
                waits.iter().try_for_each(|(experiment, wait)| write!(f, "; `{experiment}` {wait}"))
            }
            Self::Survey => f.write_str("look at the attempts of others"),
            Self::Adopt(_, attempt) => {
                write!(f, "adopt attempt {} of run {}", attempt.number, attempt.run)
            }
            Self::AskHasSucceeded(experiment) => {
                write!(f, "ask whether `{experiment}` has ever succeeded")
            }
            Self::Hold(runs, _) => write!(f, "hold {}", count(runs.len(), "run")),
            Self::ReadRecipe(run) => write!(f, "read the recipe of run {run}"),
            Self::MakeRuns(_, due) => {
                write!(f, "ask the sweep for runs of `{}`", due[0].experiment)
            }
            Self::Report(_) => f.write_str("tell the user"),
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offer { run, .. } => {
                write!(f, "offer run {} ({} of `{}`)", run.key, run.run.id, run.run.experiment)
            }
            Self::Retract(run) => write!(f, "retract run {run}"),
            Self::Dispatch { .. } => f.write_str("place what fits"),
        }
    }
}

impl fmt::Display for AttemptCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start(run, _) => write!(f, "start run {} ({})", run.key, run.run.id),
            Self::Adopt { run, .. } => write!(f, "watch run {} ({})", run.key, run.run.id),
            Self::Stop(run, stop) => write!(f, "stop run {run} ({stop:?})"),
            Self::Wake(run) => write!(f, "wake the supervisor of run {run}"),
            Self::Release(run) => write!(f, "release run {run}"),
            Self::Learn(run) => write!(f, "learn from run {}", run.key),
            Self::Close => f.write_str("place nothing more"),
        }
    }
}
