//! What a point is likely to cost, from the runs so far.

use nalgebra::{DMatrix, DVector};

use crate::history::History;
use crate::space::Cube;
use crate::trajectory::Clock;

/// Keeps a few runs from giving a parameter a large effect.
const RIDGE: f64 = 0.1;
/// A run that has done less of its training tells mostly of its start-up.
const LEAST_PROGRESS: f64 = 0.1;

/// The logarithm of a full run's time is taken to be linear in the places.
pub struct Costs {
    slopes: DVector<f64>,
}

impl Costs {
    /// `None` until two runs have told of their cost.
    pub fn learn(cube: &Cube, history: &History) -> Option<Self> {
        let mut known = Vec::new();
        for (point, places) in
            history.points().filter_map(|own| Some((own, cube.places(&own.params)?)))
        {
            for run in point
                .trials
                .values()
                .filter(|own| own.counts() && own.has_length() && !own.cost.is_zero())
            {
                let progress = if run.is_final() {
                    1.0
                } else {
                    run.trajectory(Clock::Progress).length().min(1.0)
                };
                known.extend(
                    (progress >= LEAST_PROGRESS)
                        .then(|| (places.clone(), (run.cost.as_secs_f64() / progress).ln())),
                );
            }
        }
        let count = known.get(1)?.0.len();
        let mut places = DMatrix::from_fn(known.len(), count, |run, at| known[run].0[at]);
        places.column_iter_mut().for_each(|mut column| column.add_scalar_mut(-column.mean()));
        let costs = DVector::from_iterator(known.len(), known.iter().map(|own| own.1));
        let squares = places.tr_mul(&places) + DMatrix::identity(count, count) * RIDGE;
        Some(Self { slopes: squares.cholesky()?.solve(&places.tr_mul(&costs)) })
    }

    /// Up to a factor that all places share.
    pub fn of(&self, places: &[f64]) -> f64 {
        self.slopes.iter().zip(places).map(|(slope, place)| slope * place).sum::<f64>().exp()
    }
}
