//! Whether a running run is losing.

use serde::{Deserialize, Serialize};
use stoker_model::RunKey;

use crate::adaptive::{Caution, FOR_A_LIST, FOR_A_SEARCH};
use crate::history::{Fate, History};
use crate::moment::{Loss, Moment};
use crate::trajectory::Clock;

/// A value that was stored may be this far from the same one worked out anew.
const ROUNDING: f64 = 1e-6;

/// Stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopRule {
    Adaptive {
        /// The first step at which to judge, if the user has set it.
        from: Option<f64>,
    },
    /// W&B's: after each of these numbers of values, a run stops if over one in `eta` were better.
    Hyperband { bands: Vec<usize>, eta: f64 },
}

#[derive(Debug, PartialEq)]
pub enum Judgement {
    /// It has passed every step up to this one.
    GoesOn(f64),
    Stop(Loss),
}

impl StopRule {
    /// Whether a run that was stopped as losing should go on after all. That is asked only if the goal
    /// `has_changed`, or if the run that led with `best_then` has left or come to nothing. So no stop wavers with each result.
    pub fn should_go_on(
        &self,
        history: &History,
        run: RunKey,
        has_changed: bool,
        best_then: f64,
        is_search: bool,
    ) -> bool {
        let clock = self.clock();
        let Some(point) = history.points().find(|point| point.trials.contains_key(&run)) else {
            return false;
        };
        // A point's seeds share its fate, which the first of them to be stopped has decided.
        let stopped = point.trials.values().filter(|own| own.fate == Fate::Stopped);
        let Some(trial) = stopped.min_by_key(|own| own.curve.points.len()) else { return false };
        let Some(index) = trial.curve.points.len().checked_sub(1) else { return true };
        let moment = Moment::new(history, point, trial, clock, index);
        if point.has_lost_seed() || clock == Clock::Progress && !trial.has_length() {
            return has_changed;
        }
        let Some(loss) = moment.standing().filter(|loss| loss.better > 0) else { return true };
        let has_leader_left = loss.best > best_then + ROUNDING * best_then.abs();
        (has_changed || has_leader_left || moment.has_leader_fallen(loss.value))
            && match self {
                Self::Adaptive { .. } => caution(is_search).could_win(&moment),
                Self::Hyperband { eta, .. } => !is_in_the_rear(&loss, *eta),
            }
    }

    fn clock(&self) -> Clock {
        match self {
            Self::Adaptive { .. } => Clock::Progress,
            Self::Hyperband { .. } => Clock::Values,
        }
    }

    /// Judges a run at each due step after `passed`.
    pub fn judge(
        &self,
        history: &History,
        run: RunKey,
        mut passed: f64,
        is_search: bool,
    ) -> Judgement {
        let found = history.points().find_map(|point| Some((point, point.trials.get(&run)?)));
        // A point's seeds share its fate. Otherwise its mean would be that of the lucky ones.
        let Some((point, trial)) = found.filter(|(point, _)| !point.has(Fate::Finished)) else {
            return Judgement::GoesOn(passed);
        };
        let (clock, caution) = (self.clock(), caution(is_search));
        let points = &trial.curve.points;
        for index in points.partition_point(|own| own.0 <= passed)..points.len() {
            let moment = Moment::new(history, point, trial, clock, index);
            let is_due = match self {
                Self::Adaptive { from } => caution.is_due(&moment, *from),
                Self::Hyperband { bands, .. } => {
                    bands.iter().any(|&band| moment.is_first_after(band as f64 + 0.5))
                }
            };
            if is_due && moment.awaits_seed() {
                break;
            }
            let is_losing = |loss: &Loss| match self {
                _ if moment.has_stopped_seed() => true,
                Self::Adaptive { .. } => caution.is_losing(&moment, loss),
                Self::Hyperband { eta, .. } => is_in_the_rear(loss, *eta),
            };
            if let Some(loss) = is_due.then(|| moment.standing()).flatten().filter(is_losing) {
                return Judgement::Stop(loss);
            }
            passed = moment.step();
        }
        Judgement::GoesOn(passed)
    }
}

fn caution(is_search: bool) -> &'static Caution {
    if is_search { &FOR_A_SEARCH } else { &FOR_A_LIST }
}

fn is_in_the_rear(loss: &Loss, eta: f64) -> bool {
    loss.better > ((loss.others + 1) as f64 / eta) as usize
}
