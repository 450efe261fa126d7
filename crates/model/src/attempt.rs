//! One try of a run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::keys::{LaunchKey, RunKey};
use crate::outcome::Outcome;
use crate::placement::Placement;
use crate::run::{Run, RunId};
use crate::status::{AttemptEnd, Circumstances};
use crate::usage::Usage;

#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub run: RunKey,
    pub id: RunId,
    pub number: u32,
    pub owner: LaunchKey,
    pub placement: Placement,
    pub code: Code,
    pub usage: Option<Usage>,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// TERM, then KILL once this grace, or else the launcher's, has passed.
    Gently(Option<Duration>),
    Now,
}

/// All that decides a run's next state after an attempt in a Slurm job. The outcome alone does not,
/// and the database and every worker must come to the same state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub outcome: Outcome,
    pub circumstances: Circumstances,
    pub usage: Option<Usage>,
    /// The run's `retries` as its workers know it. The file may have been edited since.
    pub retries: Option<u32>,
}

impl Account {
    pub fn into_end(self, run: &Run, number: u32) -> AttemptEnd {
        let Self { outcome, circumstances, retries, .. } = self;
        AttemptEnd {
            number,
            outcome,
            circumstances,
            allowed_retries: retries.unwrap_or(run.recipe.retries),
        }
    }
}
