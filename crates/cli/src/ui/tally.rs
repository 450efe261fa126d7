//! Counting runs by state, and estimating the time left.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use stoker_model::{Outcome, State, StoredRun};

#[derive(Default)]
pub struct Tally {
    states: HashMap<State, usize>,
    experiments: HashMap<Arc<str>, Pace>,
}

#[derive(Default)]
struct Pace {
    queued: u32,
    timed: u32,
    total: Duration,
}

impl Tally {
    pub fn of(runs: &[StoredRun]) -> Self {
        let mut tally = Self::default();
        runs.iter().for_each(|stored| tally.add(stored));
        tally
    }

    pub fn add(&mut self, StoredRun { run, status, .. }: &StoredRun) {
        *self.states.entry(status.state()).or_default() += 1;
        let pace = self.experiments.entry(run.experiment.clone()).or_default();
        pace.queued += u32::from(status.state() == State::Queued);
        let took = status.outcome().and_then(Outcome::took);
        if let Some(took) = took.filter(|_| status.state() == State::Succeeded) {
            pace.timed += 1;
            pace.total += took;
        }
    }

    /// Takes back a run's state. Its time still tells how long its siblings take.
    pub fn remove(&mut self, StoredRun { run, status, .. }: &StoredRun) {
        self.states.entry(status.state()).and_modify(|count| *count -= 1);
        if let Some(pace) = self.experiments.get_mut(&run.experiment) {
            pace.queued -= u32::from(status.state() == State::Queued);
        }
    }

    pub fn count(&self, state: State) -> usize {
        self.states.get(&state).copied().unwrap_or(0)
    }

    pub fn ended(&self) -> usize {
        self.states.iter().filter(|(state, _)| state.has_ended()).map(|(_, count)| count).sum()
    }

    /// `2 running, 5 queued, 1 failed`.
    pub fn describe(&self) -> String {
        let present = State::ALL.iter().copied().filter(|&state| self.count(state) > 0);
        present.map(|state| format!("{} {state}", self.count(state))).collect::<Vec<_>>().join(", ")
    }

    /// The time left if as many run at once as do now, given each one's experiment and age.
    pub fn estimate(&self, running: &[(&str, Duration)]) -> Option<Duration> {
        let paces = || self.experiments.values();
        let total: Duration = paces().map(|pace| pace.total).sum();
        let overall = total.checked_div(paces().map(|pace| pace.timed).sum())?;
        let mean = |pace: &Pace| pace.total.checked_div(pace.timed).unwrap_or(overall);
        let left = running
            .iter()
            .map(|(experiment, age)| mean(&self.experiments[*experiment]).saturating_sub(*age));
        let work: Duration = paces().map(|pace| mean(pace) * pace.queued).chain(left.clone()).sum();
        Some(work.checked_div(running.len() as u32)?.max(left.max()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_spreads_each_experiments_pace_over_the_running_slots() {
        let seconds = Duration::from_secs;
        let mut tally = Tally::default();
        tally.experiments.insert("new".into(), Pace { queued: 1, ..Pace::default() });
        assert_eq!(tally.estimate(&[("new", seconds(1))]), None);
        tally.experiments.insert("slow".into(), Pace { queued: 2, timed: 1, total: seconds(100) });
        tally.experiments.insert("fast".into(), Pace { queued: 0, timed: 1, total: seconds(20) });
        let running = [("slow", seconds(40)), ("fast", seconds(30))];
        assert_eq!(tally.estimate(&running), Some(seconds((60 + 200 + 60) / 2)));
    }
}
