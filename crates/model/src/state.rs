//! The states by which users know a run.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::problem::Problem;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Running,
    #[default]
    Queued,
    Succeeded,
    /// Early, for its numbers. That is no failure.
    Stopped,
    Failed,
    Cancelled,
    Skipped,
}

impl State {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

impl FromStr for State {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        (Self::ALL.iter().copied().find(|state| text.eq_ignore_ascii_case(state.name())))
            .ok_or_else(|| Problem::unknown("state", text, Self::ALL.iter().map(Into::into)))
    }
}
