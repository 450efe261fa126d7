//! Why a run that could start does not.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::demand::{Basis, Demand};
use crate::slurm::Task;
use crate::text::{Mib, some_gpus};

/// What the scheduler lacks for a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum Shortage {
    /// As many runs as allowed are running.
    #[display("another to end, since the limit of `--jobs` is reached")]
    Slot,
    /// It needs no GPU, and each core has such a run.
    #[display("a CPU core, since each has a run or a rank")]
    Core,
    /// It would fit on a GPU that `--max-gpus` leaves to others.
    #[display("a GPU within the limit of `--max-gpus`")]
    GpuLimit,
    /// The host has too little RAM left for a run that takes this much.
    #[display("{} of the host's RAM", Mib(*_0))]
    Ram(u64),
    /// No GPU has the memory or the time for it.
    #[display("{}", wanted(_0, _1))]
    Room(Demand, Basis),
    /// It would fit, but the room is kept for a run that is ahead of it.
    #[display("its turn, after a run that goes first or a user who holds less")]
    Turn,
}

/// It displays as a sentence about a run, such as "waits for a GPU". Stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// `obstacles` has a line for each GPU that is taken or broken.
    Shortage {
        shortage: Shortage,
        obstacles: Vec<String>,
    },
    /// The driver or the ledger gave this error.
    Booking(String),
    /// The host has refused more processes, open files or memory.
    HostLimit,
    /// Slurm has the run, unless the job's id is not known yet.
    InSlurm {
        job: Option<String>,
        reason: Option<String>,
    },
    /// If no worker of its pool is running, the text names the next job and Slurm's reason.
    Worker(Option<String>),
    /// This and the next two hold Slurm's own words.
    SlurmUnreached(String),
    SlurmFull(String),
    SlurmDependency(String),
    Paused,
    /// Attempts are on a host that cannot be asked about them.
    OtherHost(String),
    OtherLauncher {
        pid: u32,
        is_suspended: bool,
    },
    /// The run's own launcher has been stopped by a signal.
    SuspendedLauncher(u32),
    SuspendedSupervisor(u32),
    /// Other runs of its launcher go first.
    Turn {
        has_parent: bool,
    },
}

/// Why each experiment of a launch waits.
pub type Waits = BTreeMap<Arc<str>, Wait>;

impl Wait {
    /// Why a run waits that is queued in Slurm.
    pub fn in_slurm(task: &Task) -> Self {
        if task.is_pooled {
            return Self::Worker(task.wait.clone());
        }
        Self::InSlurm { job: task.id.clone(), reason: task.wait.clone() }
    }

    /// Each once, in the order of their words.
    pub fn distinct(waits: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut distinct: Vec<Self> = waits.into_iter().collect();
        distinct.dedup();
        distinct.sort_by_cached_key(Self::to_string);
        distinct.dedup();
        distinct
    }

    /// What is waited for, without the details that change from moment to moment.
    pub fn object(&self) -> String {
        match self {
            Self::Shortage { shortage, .. } => shortage.to_string(),
            Self::Booking(_) => "a booking".to_owned(),
            Self::HostLimit => {
                "a running run to end, since the host's limits allow no more".to_owned()
            }
            Self::InSlurm { job: None, .. } => "Slurm to say whether it has the job".to_owned(),
            Self::InSlurm { .. } => "its turn in Slurm".to_owned(),
            Self::Worker(None) => "its turn in a worker".to_owned(),
            Self::Worker(Some(_)) => "a worker to start".to_owned(),
            Self::SlurmUnreached(_) => "Slurm to answer".to_owned(),
            Self::SlurmFull(_) => "room in Slurm's queue".to_owned(),
            Self::SlurmDependency(_) => "its parent".to_owned(),
            Self::Paused => "`stoker resume`, since it is paused".to_owned(),
            Self::OtherHost(host) => {
                format!("runs on {host}; if {host} is gone, `stoker cancel --force` releases them")
            }
            Self::OtherLauncher { pid, is_suspended } => {
                let suspended = if *is_suspended { ", which is suspended" } else { "" };
                format!("runs that another launcher (pid {pid}{suspended}) has started")
            }
            Self::SuspendedLauncher(pid) => format!(
                "its launcher, which is suspended; `fg` or `kill -CONT {pid}` lets it go on"
            ),
            Self::SuspendedSupervisor(pid) => {
                format!("a run whose supervisor is suspended; `kill -CONT {pid}` lets it go on")
            }
            Self::Turn { has_parent: true } => "its parent to succeed, or its turn".to_owned(),
            Self::Turn { has_parent: false } => "its turn".to_owned(),
        }
    }

    /// What is waited for, in full.
    pub fn explanation(&self) -> String {
        let details = match self {
            Self::Shortage { obstacles, .. } if !obstacles.is_empty() => obstacles.join("; "),
            Self::Booking(words)
            | Self::Worker(Some(words))
            | Self::SlurmUnreached(words)
            | Self::SlurmFull(words)
            | Self::SlurmDependency(words) => words.clone(),
            _ => return self.object(),
        };
        format!("{}: {details}", self.object())
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Turn { has_parent: false } => f.write_str("waits its turn"),
            Self::InSlurm { job: Some(job), reason } => {
                write!(f, "waits in Slurm: job {job}")?;
                reason.iter().try_for_each(|reason| write!(f, " ({reason})"))
            }
            Self::Shortage { shortage, .. } => {
                write!(f, "waits for {}; {}", self.explanation(), shortage.advice())
            }
            _ => write!(f, "waits for {}", self.explanation()),
        }
    }
}

impl Shortage {
    /// What the user can do about it, besides waiting.
    fn advice(&self) -> &'static str {
        match self {
            Self::Slot | Self::Core => "`stoker set --jobs N` lets more run at once",
            Self::GpuLimit => "`stoker set --max-gpus N` raises it",
            Self::Ram(_) => "it starts when other runs have ended",
            Self::Room(_, Basis::Retry) => "it starts when one is free",
            Self::Room(Demand { mib: None, .. }, _) => {
                "`stoker set --memory SIZE` lets it share one"
            }
            Self::Room(..) => {
                "it starts when there is room, or with less if you `stoker set --memory SIZE`"
            }
            Self::Turn => "`stoker set --priority N` moves it up among this store's runs",
        }
    }
}

fn wanted(demand: &Demand, basis: &Basis) -> String {
    let gpus = some_gpus(demand.gpus);
    let time = match demand.load {
        Some(_) if demand.is_load_assumed => {
            ", and time there (its load is not known yet)".to_owned()
        }
        Some(load) => format!(", and {load}% of its time"),
        None => String::new(),
    };
    match (demand.mib, basis) {
        (Some(mib), _) if demand.alone => format!("{gpus} to itself, with {}", Mib(mib)),
        (Some(mib), Basis::Declared) => format!("{} on {gpus}{time}", Mib(mib)),
        (Some(mib), _) => format!("{} ({}) on {gpus}{time}", Mib(mib), <&str>::from(basis)),
        (None, Basis::Retry) => format!(
            "{gpus} to itself with {} or more, after running out of memory",
            Mib(demand.least_mib)
        ),
        (None, _) => format!("{gpus} to itself, since its memory is not known"),
    }
}
