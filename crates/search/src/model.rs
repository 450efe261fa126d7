//! A Gaussian process: the expected score anywhere in the cube, and how sure that is.
//!
//! Its kernel is Matérn 5/2 with a length for each dimension. The lengths and the noise are those most
//! probable under log-normal priors, which keep a handful of points from being over-read.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

use crate::space::Cube;

/// Fitting takes the cube of this. Half are the best points, and half are spread over the rest.
const MOST_POINTS: usize = 112;
const FITTING_STEPS: usize = 12;
/// Each is a median, and the deviation of the logarithm. Lengths grow with the cube's diagonal.
const LENGTH_PRIOR: (f64, f64) = (0.35, 0.75);
const NOISE_PRIOR: (f64, f64) = (0.2, 1.0);
/// How far the trust in a hunch is likely to be from 1.
const TRUST_DEVIATION: f64 = 1.0;
const LEAST_NOISE: f64 = 1e-3;

/// A guess at how the score varies over the cube, from before any result. The results decide how much
/// of it to believe.
pub type Hunch = Box<dyn Fn(&[f64]) -> f64>;

pub struct Model {
    kernel: Kernel,
    /// The points with a score, best first, and then those still to come.
    places: Vec<Vec<f64>>,
    mean: f64,
    /// Each with the part of it that the results bear out.
    hunches: Vec<(Hunch, f64)>,
    weights: DVector<f64>,
    /// The inverse of the Cholesky factor, over all places.
    whitener: DMatrix<f64>,
    /// Each point's score, and what the others predict of it.
    pub left_out: Vec<(f64, f64)>,
}

struct Kernel {
    is_ordered: Vec<bool>,
    /// One over the square of each length.
    scales: Vec<f64>,
    noise: f64,
}

impl Model {
    /// Near `pending` places it is as sure as if their scores had come in, so that runs spread out.
    pub fn fit(
        cube: &Cube,
        mut scored: Vec<(Vec<f64>, f64)>,
        pending: Vec<Vec<f64>>,
        hunches: Vec<Hunch>,
    ) -> Option<Self> {
        // Scores that are all equal say nothing of any place.
        scored.iter().find(|own| own.1 != scored[0].1)?;
        scored.sort_by(|a, b| a.1.total_cmp(&b.1));
        if scored.len() > MOST_POINTS {
            let rest = scored.split_off(MOST_POINTS / 2);
            let picks = (0..MOST_POINTS / 2).map(|n| (2 * n + 1) * rest.len() / MOST_POINTS);
            scored.extend(picks.map(|at| rest[at].clone()));
        }
        let (mut places, scores): (Vec<_>, Vec<_>) = scored.into_iter().unzip();
        let guesses =
            DMatrix::from_fn(places.len(), hunches.len(), |at, hunch| hunches[hunch](&places[at]));
        let scores = DVector::from_vec(scores);
        let kernel = Kernel::fit(cube, &places, &(&scores - guesses.column_sum()))?;
        let inverse = kernel.factor(&places)?.inverse();
        let trust = trust(&inverse, &guesses, &scores)?;
        let (mean, weights) = solve(&inverse, &(&scores - guesses * &trust));
        let hunches = hunches.into_iter().zip(trust.iter().copied()).collect();
        let left_out = (0..scores.len())
            .map(|at| (scores[at], scores[at] - weights[at] / inverse[(at, at)]))
            .collect();

        places.extend(pending.into_iter().rev().take(MOST_POINTS / 2));
        let identity = DMatrix::identity(places.len(), places.len());
        let whitener = kernel.factor(&places)?.l().solve_lower_triangular(&identity)?;
        Some(Self { kernel, places, mean, hunches, weights, whitener, left_out })
    }

    pub fn known(&self) -> &[Vec<f64>] {
        &self.places
    }

    /// The score that is expected far from all points.
    fn level(&self, place: &[f64]) -> f64 {
        self.mean + self.hunches.iter().map(|(hunch, trust)| trust * hunch(place)).sum::<f64>()
    }

    pub fn expected(&self, place: &[f64]) -> f64 {
        let near = self.places.iter().map(|known| self.kernel.between(known, place));
        self.level(place) + near.zip(&self.weights).map(|(near, weight)| near * weight).sum::<f64>()
    }

    /// The expected score of each place, and its standard deviation.
    pub fn predict(&self, places: &[Vec<f64>]) -> Vec<(f64, f64)> {
        let near = DMatrix::from_fn(self.places.len(), places.len(), |known, new| {
            self.kernel.between(&self.places[known], &places[new])
        });
        let expected = near.rows(0, self.weights.len()).tr_mul(&self.weights);
        let whitened = &self.whitener * near;
        let deviations =
            whitened.column_iter().map(|own| (1.0 - own.norm_squared()).max(1e-9).sqrt());
        expected
            .iter()
            .zip(places)
            .map(|(own, place)| self.level(place) + own)
            .zip(deviations)
            .collect()
    }
}

impl Kernel {
    /// By resilient propagation, whose steps need only the gradient's signs and so no tuning.
    fn fit(cube: &Cube, places: &[Vec<f64>], scores: &DVector<f64>) -> Option<Self> {
        let count = cube.dimensions.len();
        let is_ordered = Vec::from_iter(cube.dimensions.iter().map(|own| own.is_ordered()));
        let usual_length = LENGTH_PRIOR.0 * (count as f64).sqrt();
        let mut priors = vec![(usual_length.ln(), LENGTH_PRIOR.1); count];
        priors.push((NOISE_PRIOR.0.ln(), NOISE_PRIOR.1));
        let kernel = |logs: &[f64]| Self {
            is_ordered: is_ordered.clone(),
            scales: logs[..count].iter().map(|length| (-2.0 * length).exp()).collect(),
            noise: LEAST_NOISE + logs[count].exp(),
        };
        let mut logs = Vec::from_iter(priors.iter().map(|prior| prior.0));
        let mut steps = vec![0.0f64; logs.len()];
        for _ in 0..FITTING_STEPS {
            let gradient = kernel(&logs).gradient(places, scores)?;
            for (at, (centre, deviation)) in priors.iter().enumerate() {
                let slope = gradient[at] - (logs[at] - centre) / deviation.powi(2);
                steps[at] *= if slope * steps[at] > 0.0 { 1.2 } else { -0.5 };
                if steps[at] == 0.0 {
                    steps[at] = 0.3f64.copysign(slope);
                }
                logs[at] += steps[at];
            }
        }
        Some(kernel(&logs))
    }

    /// Of the log likelihood, by the logarithms of the lengths and then of the noise.
    fn gradient(&self, places: &[Vec<f64>], scores: &DVector<f64>) -> Option<Vec<f64>> {
        let inverse = self.factor(places)?.inverse();
        let (_, weights) = solve(&inverse, scores);
        let surprise = &weights * weights.transpose() - inverse;
        let mut gradient = vec![0.0; self.scales.len()];
        for (row, one) in places.iter().enumerate() {
            for (column, other) in places[..row].iter().enumerate() {
                let distance = (5.0 * self.gaps(one, other).sum::<f64>()).sqrt();
                let factor =
                    surprise[(column, row)] * 5.0 / 3.0 * (1.0 + distance) * (-distance).exp();
                gradient
                    .iter_mut()
                    .zip(self.gaps(one, other))
                    .for_each(|(sum, gap)| *sum += factor * gap);
            }
        }
        gradient.push(surprise.trace() * (self.noise - LEAST_NOISE) / 2.0);
        Some(gradient)
    }

    /// The squared distance in each dimension, in its lengths. All choices without order are equally far apart.
    fn gaps(&self, one: &[f64], other: &[f64]) -> impl Iterator<Item = f64> {
        let pairs = one.iter().zip(other).zip(self.scales.iter().zip(&self.is_ordered));
        pairs.map(|((a, b), (scale, &is_ordered))| {
            scale * if is_ordered { (a - b).powi(2) } else { f64::from(a != b) }
        })
    }

    fn between(&self, one: &[f64], other: &[f64]) -> f64 {
        let distance = (5.0 * self.gaps(one, other).sum::<f64>()).sqrt();
        (1.0 + distance + distance.powi(2) / 3.0) * (-distance).exp()
    }

    fn factor(&self, places: &[Vec<f64>]) -> Option<Cholesky<f64, Dyn>> {
        // Only the lower triangle is read.
        let entry = |row: usize, column: usize| match row.cmp(&column) {
            std::cmp::Ordering::Less => 0.0,
            std::cmp::Ordering::Equal => 1.0 + self.noise,
            std::cmp::Ordering::Greater => self.between(&places[row], &places[column]),
        };
        DMatrix::from_fn(places.len(), places.len(), entry).cholesky()
    }
}

/// How much of each hunch to believe. That is all of it at first, and then what fits the scores.
fn trust(
    inverse: &DMatrix<f64>,
    guesses: &DMatrix<f64>,
    scores: &DVector<f64>,
) -> Option<DVector<f64>> {
    let mut whitened = guesses.clone();
    for mut column in whitened.column_iter_mut() {
        column.copy_from(&solve(inverse, &column.clone_owned()).1);
    }
    let (count, firmness) = (guesses.ncols(), TRUST_DEVIATION.powi(-2));
    let precision = whitened.tr_mul(guesses) + DMatrix::identity(count, count) * firmness;
    let trust = precision.cholesky()?.solve(&whitened.tr_mul(scores).add_scalar(firmness));
    Some(trust.map(|own| own.max(0.0)))
}

/// The level far from all points, in which a cluster of them counts as about one, and their weights.
fn solve(inverse: &DMatrix<f64>, scores: &DVector<f64>) -> (f64, DVector<f64>) {
    let shares = inverse.column_sum();
    let mean = shares.dot(scores) / shares.sum();
    (mean, inverse * scores - shares * mean)
}
