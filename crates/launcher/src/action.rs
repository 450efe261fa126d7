//! What a launcher wants done. The name after each arrow is the event that answers it.

use std::sync::Arc;

use stoker_model::{
    Attempt, AttemptEnd, Code, LaunchKey, Placement, Problem, Run, RunKey, Status, Stop, StoredRun,
    Unmade, Usage, Wait, Waits,
};

#[derive(Debug)]
pub enum Action {
    Backend(LaunchKey, Command),
    /// Only for a launch that owns its attempts.
    Executor(LaunchKey, AttemptCommand),
    /// → `Identified` or `NotIdentified`
    Identify(RunKey, Arc<Run>),
    /// → `Began`
    Begin {
        launch: LaunchKey,
        run: RunKey,
        placement: Box<Placement>,
        code: Box<Code>,
    },
    RecordUsage {
        run: RunKey,
        number: u32,
        usage: Box<Usage>,
    },
    /// → `Recorded`
    Record(RunKey, Box<AttemptEnd>),
    RecordWaits(LaunchKey, Waits),
    /// Catches up with attempts that this launcher does not own. → `Surveyed`
    Survey,
    /// → `Adopted`, unless another launcher is first
    Adopt(LaunchKey, Box<Attempt>),
    /// → `HasSucceeded`
    AskHasSucceeded(Arc<str>),
    /// Holds queued runs for this cause, and takes them back from any back end that has been handed them.
    Hold(Vec<RunKey>, String),
    /// → `Amended`
    ReadRecipe(RunKey),
    /// Asks the launch's sweep for these runs, which are of one experiment. → `Added`, and then `Answered`
    MakeRuns(LaunchKey, Vec<Unmade>),
    Report(Report),
}

/// What a launcher tells a back end.
#[derive(Debug)]
pub enum Command {
    /// The run may start. Runs with lower positions go first, if all else is equal.
    Offer {
        position: usize,
        run: StoredRun,
    },
    Retract(RunKey),
    /// Find room for at most this many of the offered runs, or hand them to a cluster. → `Placed` for
    /// each run that has room
    Dispatch {
        most: usize,
    },
}

/// What a launcher tells a back end that starts and watches attempts for it.
#[derive(Debug)]
pub enum AttemptCommand {
    /// The placed run's attempt is committed, as its status shows. → `Ended`
    Start(StoredRun, Box<Code>),
    /// Watch an attempt that a dead launcher started. → `Ended`
    Adopt {
        position: usize,
        run: StoredRun,
        attempt: Box<Attempt>,
    },
    Stop(RunKey, Stop),
    /// Have the attempt's supervisor look for a request in its folder now.
    Wake(RunKey),
    /// Forget a run that was placed and will not start, or an attempt that is out of reach.
    Release(RunKey),
    /// An attempt of this run has ended and was measured, perhaps by another launcher.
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
