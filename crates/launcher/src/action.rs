//! What a launcher wants done. The name after each arrow is the event that answers it.

use std::sync::Arc;

use derive_more::Display;
use stoker_model::{
    Attempt, AttemptEnd, Code, LaunchKey, Placement, Problem, Run, RunKey, Status, Stop, StoredRun,
    Unmade, Usage, Wait, Waits,
};

#[derive(Debug, Display)]
pub enum Action {
    #[display("{_1}")]
    Backend(LaunchKey, Command),
    /// Only a launch that owns its attempts gets these.
    #[display("{_1}")]
    Executor(LaunchKey, AttemptCommand),
    /// → `Identified` or `NotIdentified`
    #[display("identify the code of run {_0}")]
    Identify(RunKey, Arc<Run>),
    /// → `Began`
    #[display("commit an attempt of run {run}")]
    Begin { launch: LaunchKey, run: RunKey, placement: Box<Placement>, code: Box<Code> },
    #[display("record what run {run} uses")]
    RecordUsage { run: RunKey, number: u32, usage: Box<Usage> },
    /// → `Recorded`
    #[display("record the end of attempt {} of run {_0}", _1.number)]
    Record(RunKey, Box<AttemptEnd>),
    #[display("record the waits {_1:?}")]
    RecordWaits(LaunchKey, Waits),
    /// Catches up with attempts that this launcher does not own. → `Surveyed`
    Survey,
    /// → `Adopted`, unless another launcher is first
    #[display("adopt attempt {} of run {}", _1.number, _1.run)]
    Adopt(LaunchKey, Box<Attempt>),
    /// → `HasSucceeded`
    #[display("ask whether `{_0}` has ever succeeded")]
    AskHasSucceeded(Arc<str>),
    /// Holds queued runs for this cause, and takes them back from any back end that has been handed them.
    #[display("hold {} runs", _0.len())]
    Hold(Vec<RunKey>, String),
    /// → `Amended`
    #[display("read the recipe of run {_0}")]
    ReadRecipe(RunKey),
    /// Asks the launch's sweep for these runs, which are of one experiment. → `Added`, and then `Answered`
    #[display("ask the sweep for runs of `{}`", _1[0].experiment)]
    MakeRuns(LaunchKey, Vec<Unmade>),
    #[display("tell the user")]
    Report(Report),
}

/// What a launcher tells a back end.
#[derive(Debug, Display)]
pub enum Command {
    /// The run may start. Runs with lower positions go first, if all else is equal.
    #[display("offer run {} ({} of `{}`)", run.key, run.run.id, run.run.experiment)]
    Offer { position: usize, run: StoredRun },
    #[display("retract run {_0}")]
    Retract(RunKey),
    /// Find room for at most this many of the offered runs, or hand them to a cluster. → `Placed` for
    /// each run that has room
    #[display("place what fits")]
    Dispatch { most: usize },
}

/// What a launcher tells a back end that starts and watches attempts for it.
#[derive(Debug, Display)]
pub enum AttemptCommand {
    /// The placed run's attempt is committed, as its status shows. → `Ended`
    #[display("start run {} ({})", _0.key, _0.run.id)]
    Start(StoredRun, Box<Code>),
    /// Watch an attempt that a dead launcher started. → `Ended`
    #[display("watch run {} ({})", run.key, run.run.id)]
    Adopt { position: usize, run: StoredRun, attempt: Box<Attempt> },
    #[display("stop run {_0} ({_1:?})")]
    Stop(RunKey, Stop),
    /// Have the attempt's supervisor look for a request in its folder now.
    #[display("wake the supervisor of run {_0}")]
    Wake(RunKey),
    /// Forget a run that was placed and will not start, or an attempt that is out of reach.
    #[display("release run {_0}")]
    Release(RunKey),
    /// An attempt of this run has ended and was measured, perhaps by another launcher.
    #[display("learn from run {}", _0.key)]
    Learn(StoredRun),
    /// Nothing more will be placed.
    Close,
}

/// What a launcher or a watcher has to tell whoever shows its progress.
#[derive(Clone, Debug)]
pub enum Report {
    Added(Vec<StoredRun>),
    Changed(RunKey, Status),
    /// Why the next runs are not starting. Empty once none waits.
    Waiting(Vec<Wait>),
    /// How many points a search has yet to make, as far as that is known. `None` once it has ended.
    PointsLeft(Arc<str>, Option<usize>),
    /// The breaker has stopped this experiment.
    Tripped(Arc<str>, Problem),
    Note(String),
    Warning(Problem),
}

impl Action {
    /// Whether it comes many times a second, and so is logged only at the finest level.
    pub fn is_routine(&self) -> bool {
        matches!(self, Self::Survey | Self::Report(_) | Self::Backend(_, Command::Dispatch { .. }))
    }
}
