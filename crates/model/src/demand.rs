//! What a run books, and why that much.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::run::RunId;
use crate::text::Mib;
use crate::usage::Usage;

/// What a run asks of the GPUs, after all that has been learned of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Demand {
    pub gpus: u32,
    /// What to book on each GPU, if that is known.
    pub mib: Option<u64>,
    /// Failing that, it takes all of an empty GPU that has at least this much.
    pub least_mib: u64,
    /// No other run may share its GPUs.
    pub alone: bool,
    /// The percentage of a GPU's time that it takes by itself.
    pub load: Option<u32>,
    /// The load is a guess, until enough runs of this kind have been measured.
    #[serde(default)]
    pub is_load_assumed: bool,
}

/// Why a booking has its size. Stored: variants and fields may be added, and never changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Basis {
    Declared,
    Learned {
        peak_mib: u64,
        /// The runs with the highest peaks, and how many were measured in all.
        from: Vec<RunId>,
        runs: usize,
        /// None of them had finished.
        provisional: bool,
    },
    #[default]
    Unknown,
    /// An earlier attempt ran out of memory.
    Retry,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Declared => f.write_str("declared"),
            Self::Unknown => f.write_str("size unknown, so it got all that was free"),
            Self::Retry => f.write_str("more room, after running out of memory"),
            Self::Learned { peak_mib, from, runs, provisional } => {
                let named = from.iter().map(RunId::as_str).collect::<Vec<_>>().join(", ");
                let more = (*runs > from.len()).then(|| format!(" and {} more", runs - from.len()));
                let more = more.unwrap_or_default();
                let so_far = if *provisional { " so far" } else { "" };
                write!(f, "learned from {named}{more}, with a peak of {}{so_far}", Mib(*peak_mib))
            }
        }
    }
}

/// What a run is given after running out of memory. Stored: new fields need a default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct MoreRoom {
    /// How often it has run out.
    pub times: u32,
    /// What to book. `None` is a GPU to itself.
    pub mib: Option<u64>,
    pub least_mib: u64,
}

impl MoreRoom {
    /// Each try costs a start-up, so after this many doublings it goes alone.
    const DOUBLINGS: u32 = 2;
    /// Other processes that come and go could make every try a shared one.
    const MOST_TIMES: u32 = 8;

    /// Whether the run gets a GPU to itself, and with that its framework's own way to take memory.
    pub fn is_alone(self) -> bool {
        self.mib.is_none()
    }

    /// One more try on the same kind of GPU, unless the last one was [alone](Self::is_alone) already.
    pub fn once_alone(previous: Option<Self>) -> Option<Self> {
        let Self { times, least_mib, .. } = previous.unwrap_or_default();
        let next = Self { times: times + 1, mib: None, least_mib };
        (!previous.is_some_and(Self::is_alone)).then_some(next)
    }

    /// What to try next, or `None` if the run has had the most that the machine can give.
    pub fn after(previous: Option<Self>, usage: &Usage) -> Option<Self> {
        let Self { times, least_mib, .. } = previous.unwrap_or_default();
        let conditions = &usage.conditions;
        let least_mib = least_mib.max(usage.peak_mib.unwrap_or(0));
        let (mib, least_mib) = match conditions.shared {
            _ if times == Self::MOST_TIMES => return None,
            true if times < Self::DOUBLINGS => {
                (Some(2 * conditions.booked_mib.max(least_mib)), least_mib)
            }
            true => (None, least_mib),
            false if conditions.is_best => return None,
            false => (None, least_mib.max(conditions.room_mib + conditions.room_mib / 10)),
        };
        Some(Self { times: times + 1, mib, least_mib })
    }
}
