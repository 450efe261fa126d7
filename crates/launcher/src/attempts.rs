//! The attempts that a launcher owns, from the moment they have room until their end is recorded.

use std::collections::BTreeMap;

use stoker_model::{Code, LaunchKey, Placement, RunKey, Wait};

#[derive(Default)]
pub struct Attempts(BTreeMap<RunKey, OwnAttempt>);

pub struct OwnAttempt {
    pub launch: LaunchKey,
    /// The position of the attempt's run in the queue.
    pub position: usize,
    pub stage: Stage,
    /// The most attempts that the launcher has had at once during its life, itself included.
    pub company: usize,
}

pub enum Stage {
    /// Its code is being identified.
    Placed(Box<Placement>),
    /// Its attempt is being committed, with this code.
    Committing(Box<Code>),
    Running {
        number: u32,
        is_adopted: bool,
        /// Why its end cannot be seen.
        stall: Option<Wait>,
    },
    /// Its end is being recorded. Nothing new is placed meanwhile if that `may_change_queue`.
    Recording { may_change_queue: bool },
}

impl OwnAttempt {
    pub fn is_out_of_reach(&self) -> bool {
        matches!(self.stage, Stage::Running { stall: Some(Wait::OtherHost(_)), .. })
    }
}

impl Attempts {
    pub fn insert(&mut self, run: RunKey, launch: LaunchKey, position: usize, stage: Stage) {
        self.0.insert(run, OwnAttempt { launch, position, stage, company: 0 });
        let company = self.count(|_| true);
        self.0.values_mut().for_each(|attempt| attempt.company = attempt.company.max(company));
    }

    pub fn remove(&mut self, run: RunKey) -> Option<OwnAttempt> {
        self.0.remove(&run)
    }

    pub fn get(&self, run: RunKey) -> Option<&OwnAttempt> {
        self.0.get(&run)
    }

    pub fn get_mut(&mut self, run: RunKey) -> Option<&mut OwnAttempt> {
        self.0.get_mut(&run)
    }

    pub fn iter(&self) -> impl Iterator<Item = (RunKey, &OwnAttempt)> {
        self.0.iter().map(|(run, attempt)| (*run, attempt))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many of those that have not ended pass `test`.
    pub fn count(&self, test: impl Fn(&OwnAttempt) -> bool) -> usize {
        let active = self.0.values().filter(|own| !matches!(own.stage, Stage::Recording { .. }));
        active.filter(|own| test(own)).count()
    }

    /// Whether a launch must wait for an answer before more of its runs can be placed well.
    pub fn hold_up(&self, launch: LaunchKey) -> bool {
        self.0.values().any(|attempt| match attempt.stage {
            Stage::Placed(_) | Stage::Committing(_) => attempt.launch == launch,
            Stage::Running { .. } => false,
            Stage::Recording { may_change_queue } => may_change_queue,
        })
    }
}
