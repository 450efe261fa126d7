//! What the model learns from: a score for each point, however far its runs have come.
//!
//! All are ranked at an early time. At each later one, those that have come so far trade places among
//! themselves. So a young or stopped run is never blamed for the training that it has not had.

use statrs::distribution::{ContinuousCDF, Normal};

use crate::history::{Fate, History};
use crate::trajectory::Clock;

/// Between one time and the next.
const RATIO: f64 = 1.5;
/// The earliest time, as a part of the longest run.
const EARLIEST: f64 = 0.03;

/// For each point, its rank as a standard normal score. `None` if it has told nothing yet.
pub fn scores(history: &History) -> Vec<Option<f64>> {
    let clock = Clock::Progress;
    let points = Vec::from_iter(history.points());
    let longest = history.timed().map(|own| own.trajectory(clock).length()).fold(0.0, f64::max);
    let times = std::iter::successors(Some(longest), |time| Some(time / RATIO));
    let mut times = Vec::from_iter(times.take_while(|time| *time > EARLIEST * longest));
    times.reverse();
    times.push(f64::INFINITY);

    // The share of the points that are better.
    let mut shares: Vec<Option<f64>> = vec![None; points.len()];
    for time in times {
        let values =
            points.iter().enumerate().filter_map(|(at, own)| Some((at, own.at(clock, time)?)));
        let mut values = Vec::from_iter(values);
        values.sort_by(|a, b| a.1.total_cmp(&b.1));
        // One whose first value comes only now brings the place that it has here.
        let place = |(rank, (at, _)): (usize, &(usize, f64))| {
            shares[*at].unwrap_or((rank as f64 + 0.5) / values.len() as f64)
        };
        let mut places = Vec::from_iter(values.iter().enumerate().map(place));
        places.sort_by(f64::total_cmp);
        let mut rest = &places[..];
        for tied in values.chunk_by(|a, b| a.1 == b.1) {
            let (own, later) = rest.split_at(tied.len());
            let mean = own.iter().sum::<f64>() / own.len() as f64;
            let share = if tied[0].1 == f64::INFINITY { 1.0 } else { mean };
            tied.iter().for_each(|(at, _)| shares[*at] = Some(share));
            rest = later;
        }
    }
    for (share, point) in shares.iter_mut().zip(points) {
        let is_fruitless = [Fate::Failed, Fate::Diverged, Fate::Finished, Fate::Halted]
            .into_iter()
            .any(|fate| point.has(fate));
        *share = share.or(is_fruitless.then_some(1.0));
    }

    let mut sorted = Vec::from_iter(shares.iter().flatten().copied());
    sorted.sort_by(f64::total_cmp);
    let score = |share: f64| {
        let (below, up_to) = (
            sorted.partition_point(|own| *own < share),
            sorted.partition_point(|own| *own <= share),
        );
        Normal::standard().inverse_cdf((below + up_to) as f64 / (2 * sorted.len()) as f64)
    };
    shares.iter().map(|share| share.map(score)).collect()
}
