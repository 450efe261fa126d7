//! How an attempt ended.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::early_stop::EarlyStop;
use crate::run::RunId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, SmartDefault)]
pub struct Outcome {
    #[default(Verdict::Lost)]
    pub verdict: Verdict,
    /// The code that a shell would give: 128 plus the signal, for a process that was killed.
    pub exit_code: Option<i32>,
    /// The rank that failed first, in a run that has ranks.
    pub rank: Option<u32>,
    /// What the output says about a failure.
    pub symptom: Option<Symptom>,
    /// The exception that ended it, or else its last line.
    #[serde(rename = "last_line")]
    pub error_line: Option<String>,
    pub ended_ms: u64,
    /// The attempt's time, by a clock that does not jump.
    pub took_ms: Option<u64>,
    /// One of its `inputs` changed while it ran. Format 3 has this in place of [`Verdict::InputChanged`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_changed_input: bool,
    /// The name of its [`crate::Version`], with all that earlier attempts in its folder have read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<compact_str::CompactString>,
    /// The first file that it wrote over or deleted and that was no run's, and where that is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced: Option<Box<[String; 2]>>,
    /// The run that really made the attempt, whose result this one has taken over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<RunId>,
    /// Format 3 has this in its place, for a frozen file that had changed since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_overwritten: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Succeeded,
    /// A rank exited with a code other than 0.
    Exited,
    /// A rank was killed by a signal that stoker did not send.
    Killed(i32),
    TimedOut,
    /// Ended on request, whatever it then exited with.
    Stopped,
    /// Ended for its numbers, whatever it then exited with.
    StoppedEarly(Box<EarlyStop>),
    /// Ended after this long with no output and no use of its GPUs.
    Hung(Duration),
    /// This line matches `fail_on`, and it exited with 0 or was stopped for that.
    Matched(String),
    /// It exited with 0, and nothing matches this glob of `expect`.
    Missing(String),
    /// It ended well, but this could not be written whole, so its result cannot be trusted.
    Unwritten(String),
    /// This entry of its `inputs` changed while it ran, so its numbers may come from either content.
    InputChanged(String),
    /// It has read this file of an ancestor's, which somebody has written into since.
    Damaged(String),
    /// It ended well, but a parameter cannot have reached it. The text says why.
    NotArrived(String),
    /// The command could not be started.
    NotStarted(String),
    /// Its supervisor died, so its fate is unknown.
    Lost,
    /// Its store was moved while it ran, which has ended its view.
    Moved,
    /// It was committed, and withdrawn before it began.
    Void,
    /// Slurm ended its job, or warned that it would.
    Slurm(Cause),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    TimeLimit,
    OutOfRam,
    NodeFailure,
    Preempted,
    Requeued,
    Cancelled,
}

/// Where the output shows several, the first of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    OutOfMemory,
    /// JAX or TensorFlow ran out of GPU memory. Their pool fragments when it has to grow.
    PoolExhausted,
    OutOfRam,
    PortTaken,
    /// The host refused it another process, thread or open file.
    HostLimit,
    /// An error that a full GPU gives, and other causes too.
    PerhapsOutOfMemory,
}

impl Verdict {
    /// Whether the run has given all that it would, so that the runs after it can start.
    pub fn is_finish(&self) -> bool {
        match self {
            Self::StoppedEarly(stop) => stop.is_finish(),
            other => *other == Self::Succeeded,
        }
    }
}

impl Symptom {
    /// Whether a GPU surely had too little.
    pub fn is_out_of_memory(self) -> bool {
        matches!(self, Self::OutOfMemory | Self::PoolExhausted)
    }
}

impl Outcome {
    /// An outcome of which only the verdict is known. Whoever records it adds [the time](Self::at).
    pub fn bare(verdict: Verdict) -> Self {
        Self { verdict, ..Self::default() }
    }

    pub fn at(self, ended_ms: u64) -> Self {
        Self { ended_ms, ..self }
    }

    pub fn took(&self) -> Option<Duration> {
        self.took_ms.map(Duration::from_millis)
    }
}

/// One line for a person.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rank = self.rank.map(|rank| format!("rank {rank} ")).unwrap_or_default();
        let error_line = self.error_line.as_deref().map(str::trim);
        let said = error_line.map(|line| format!(": {line}")).unwrap_or_default();
        let text = match &self.verdict {
            Verdict::Succeeded => "succeeded".to_owned(),
            Verdict::Exited => format!("{rank}exited with {}{said}", self.exit_code.unwrap_or(1)),
            Verdict::Killed(signal) => {
                let name = signal_hook::low_level::signal_name(*signal);
                format!(
                    "{rank}was killed by {}",
                    name.map_or(format!("signal {signal}"), str::to_owned)
                )
            }
            Verdict::TimedOut => "timed out".to_owned(),
            Verdict::Stopped => "stopped".to_owned(),
            Verdict::StoppedEarly(stop) => stop.to_string(),
            Verdict::Hung(silence) => {
                format!("hung: no output and no use of a GPU for {} s", silence.as_secs_f64())
            }
            Verdict::Matched(line) => {
                let ending = if error_line == Some(line.trim()) { String::new() } else { said };
                format!("{rank}printed `{}`, which matches `fail_on`{ending}", line.trim())
            }
            Verdict::Missing(pattern) => format!("left no file that matches `{pattern}`"),
            Verdict::Unwritten(what) => format!("could not write {what}"),
            Verdict::InputChanged(pattern) => format!("the input `{pattern}` changed while it ran"),
            Verdict::Damaged(path) => format!(
                "read {path}, which has been written over since the run that it comes after made it; `stoker rerun` that one"
            ),
            Verdict::NotArrived(why) => format!("a parameter did not arrive: {why}"),
            Verdict::NotStarted(cause) => format!("could not start {cause}"),
            Verdict::Moved => "the project was moved while it ran".to_owned(),
            Verdict::Lost => "its supervisor was lost".to_owned(),
            Verdict::Slurm(cause) => match cause {
                Cause::TimeLimit => "reached Slurm's time limit",
                Cause::OutOfRam => "the host ran out of memory, and Slurm ended the job",
                Cause::NodeFailure => "its node failed",
                Cause::Preempted => "preempted by Slurm",
                Cause::Requeued => "requeued by Slurm",
                Cause::Cancelled => "cancelled in Slurm",
            }
            .to_owned(),
            Verdict::Void => "withdrawn before it began".to_owned(),
        };
        f.write_str(&text)
    }
}
