//! How long runs will take, going by those of their experiments that have succeeded.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use stoker_model::{Run, State, StoredRun};
use stoker_results::PointKey;

/// What the succeeded runs of each experiment took in their only attempt.
pub struct Forecast(HashMap<Arc<str>, Vec<(PointKey, Duration)>>);

/// An experiment whose runs differ by more than this says nothing of a new point.
const WIDEST_RATIO: u32 = 3;
const LOOKED_AT: usize = 64;

impl Forecast {
    pub fn new(runs: &[StoredRun]) -> Self {
        let mut known: HashMap<_, Vec<_>> = HashMap::new();
        // A run that was resumed has taken longer than its last attempt.
        for StoredRun { run, status, .. } in runs
            .iter()
            .rev()
            .filter(|own| own.status.state() == State::Succeeded && own.status.attempts() == 1)
        {
            let own = known.entry(run.experiment.clone()).or_default();
            let took = status
                .outcome()
                .and_then(|outcome| outcome.took())
                .filter(|_| own.len() < LOOKED_AT);
            own.extend(took.map(|took| (PointKey::of_run(run), took)));
        }
        Self(known)
    }

    /// The mean of its point's other seeds, or else of its experiment's newest runs.
    pub fn duration(&self, run: &Run) -> Option<Duration> {
        let all = self.0.get(&run.experiment)?;
        let point = PointKey::of_run(run);
        let mut times =
            Vec::from_iter(all.iter().filter(|(own, _)| *own == point).map(|own| own.1));
        if times.is_empty() {
            times.extend(all.iter().map(|own| own.1));
        }
        let are_close =
            *times.iter().max()? <= *times.iter().min()? * WIDEST_RATIO + Duration::from_secs(1);
        are_close.then(|| times.iter().sum::<Duration>() / times.len() as u32)
    }
}
