//! What can be changed of a run that is queued, without making it another run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::recipe::Recipe;

/// Stored as JSON: new fields need a default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Amendment {
    pub priority: Option<i32>,
    pub memory_mib: Option<u64>,
    pub timeout: Option<Duration>,
    pub retries: Option<u32>,
}

/// What holds for the runs that a launch has yet to make, by their experiment.
pub type Presets = BTreeMap<Arc<str>, Preset>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preset {
    pub amendment: Amendment,
    pub is_paused: bool,
}

impl Amendment {
    pub fn of(recipe: &Recipe) -> Self {
        let Recipe { priority, memory_mib, timeout, retries, .. } = *recipe;
        Self { priority: Some(priority), memory_mib, timeout, retries: Some(retries) }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Combines two amendments. Where both set a value, this one wins.
    pub fn after(self, earlier: Self) -> Self {
        Self {
            priority: self.priority.or(earlier.priority),
            memory_mib: self.memory_mib.or(earlier.memory_mib),
            timeout: self.timeout.or(earlier.timeout),
            retries: self.retries.or(earlier.retries),
        }
    }

    pub fn applied_to(self, recipe: &Recipe) -> Recipe {
        let Self { priority, memory_mib, timeout, retries } = self.after(Self::of(recipe));
        let (priority, retries) = (priority.unwrap_or_default(), retries.unwrap_or_default());
        Recipe { priority, memory_mib, timeout, retries, ..recipe.clone() }
    }
}
