//! What a sweep makes.

use std::sync::Arc;

use crate::problem::Problem;
use crate::run::{Run, RunId};
use crate::value::Params;

#[derive(Debug, Default)]
pub struct Plan {
    /// Each id once, in the order of the files, but parents before their children.
    pub runs: Vec<Run>,
    /// Runs that a later experiment describes as well, with that experiment's name.
    pub shared: Vec<(RunId, Arc<str>)>,
    pub follow_ups: Vec<FollowUp>,
    pub studies: Vec<Study>,
    pub warnings: Vec<Problem>,
    pub notes: Vec<String>,
}

/// Runs that a sweep can make only once a run has succeeded, such as one for each checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FollowUp {
    /// Of the experiment in its sweep.
    pub position: usize,
    pub experiment: Arc<str>,
    /// The experiments that come after that one, directly or not.
    pub later: Arc<[String]>,
    pub parent: RunId,
    /// It ranks its parent among the others, or looks where they may still be writing.
    pub waits_for_siblings: bool,
}

impl FollowUp {
    /// Whether it may make runs of the experiment with this name.
    pub fn leads_to(&self, name: &str) -> bool {
        *self.experiment == *name || self.later.iter().any(|later| later == name)
    }
}

/// An experiment whose runs are compared while it runs, to choose further ones or to stop some.
#[derive(Clone, Debug, PartialEq)]
pub struct Study {
    /// Of the experiment in its sweep.
    pub position: usize,
    pub experiment: Arc<str>,
    /// The experiments that come after that one, directly or not.
    pub later: Arc<[String]>,
    /// The [`Run::setup`] of its runs. Others of the same name are not compared with them.
    pub setup: Params,
    /// It is a search, and may yet make runs.
    pub is_searching: bool,
}

impl Study {
    /// Whether it may make runs of the experiment with this name.
    pub fn leads_to(&self, name: &str) -> bool {
        *self.experiment == *name || self.later.iter().any(|later| later == name)
    }
}
