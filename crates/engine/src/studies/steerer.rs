//! When a launch's [`Steering`] has its next turn.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stoker_metrics::judging_pause;
use stoker_model::LaunchKey;

use super::steering::{Steering, Turn};
use crate::Result;

/// While none of its runs is running. It is for those that jobs and other launchers begin.
const IDLE_PAUSE: Duration = Duration::from_secs(1);

pub struct Steerer {
    /// Away while the steering thread has it.
    steering: Option<Steering>,
    /// The searches that the launcher has asked, and that have yet to be.
    pub wanted: Vec<Arc<str>>,
    /// Otherwise it needs a turn only when asked.
    stops_runs: bool,
    next_look: Option<Instant>,
}

/// A turn that that thread has done.
pub struct Steered {
    pub launch: LaunchKey,
    steering: Steering,
    turn: Result<Turn>,
    took: Duration,
}

impl Steerer {
    pub fn new(steering: Steering) -> Self {
        let stops_runs = steering.readers().any(|own| own.design.stop_rule.is_some());
        Self {
            steering: Some(steering),
            wanted: Vec::new(),
            stops_runs,
            next_look: stops_runs.then(Instant::now),
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.steering.as_ref()?;
        if self.wanted.is_empty() { self.next_look } else { Some(Instant::now()) }
    }

    /// A run has started, which may be short.
    pub fn hurry(&mut self) {
        self.look_within(judging_pause(Duration::ZERO, Duration::ZERO));
    }

    /// The work of a turn, if one is due.
    pub fn take_due(&mut self, launch: LaunchKey) -> Option<impl FnOnce() -> Steered + use<>> {
        self.deadline().filter(|deadline| *deadline <= Instant::now())?;
        let mut steering = self.steering.take()?;
        let wanted = mem::take(&mut self.wanted);
        self.next_look = None;
        Some(move || {
            let began = Instant::now();
            let turn = steering.turn(&wanted);
            Steered { launch, steering, turn, took: began.elapsed() }
        })
    }

    pub fn finish(&mut self, Steered { steering, turn, took, .. }: Steered) -> Result<Turn> {
        self.steering = Some(steering);
        let turn = turn?;
        // A turn that has made a run is no measure of the usual ones.
        let work = if turn.proposals.is_empty() { took } else { Duration::ZERO };
        self.look_within(turn.youngest.map_or(IDLE_PAUSE, |age| judging_pause(age, work)));
        Ok(turn)
    }

    fn look_within(&mut self, pause: Duration) {
        let latest = self.stops_runs.then(|| Instant::now() + pause);
        self.next_look = self.next_look.into_iter().chain(latest).min();
    }
}
