//! How long each run is, so that runs can be compared at the same part of their training.
//!
//! A length is a product: so many epochs, of so many examples, over the batch size. So this tries
//! such products of what is known of each run, and keeps those that fit the runs which have finished.

use heck::ToSnakeCase;
use itertools::Itertools;
use stoker_model::{Key, Params};

/// A law fits if this share of the finished runs is within this part of its length.
const FITTING_SHARE: f64 = 0.8;
const TOLERANCE: f64 = 0.15;
/// With fewer finished runs, some parameter would fit by chance.
const RUNS_FOR_ANY_PARAMETER: usize = 4;
/// The newest finished runs, which a law is tried on.
const MOST_RUNS: usize = 32;
const MOST_FACTORS: usize = 4;

/// What is known of a run before it has ended.
#[derive(Clone, Copy)]
pub struct Clues<'a> {
    pub params: &'a Params,
    /// The total that it prints, as in `epoch 3/40`.
    pub total: Option<f64>,
    /// The steps between two of its values.
    pub interval: f64,
    pub steps_so_far: f64,
}

#[derive(Clone, Debug, PartialEq)]
enum Factor {
    Total,
    Interval,
    Times(Key),
    Over(Key),
}

#[derive(Clone, Debug)]
struct Law {
    factors: Vec<Factor>,
    scale: f64,
}

/// The laws that may be true.
#[derive(Debug, Default)]
pub struct Lengths {
    laws: Vec<Law>,
    /// Whether the lengths are in steps. Otherwise they are only known to be all the same.
    pub is_known: bool,
}

impl Factor {
    fn of(&self, clues: &Clues) -> Option<f64> {
        let number = |key: &Key| clues.params.get(key)?.as_f64();
        let value = match self {
            Self::Total => clues.total,
            Self::Interval => Some(clues.interval),
            Self::Times(key) => number(key),
            Self::Over(key) => number(key).map(f64::recip),
        };
        value.filter(|own| *own > 0.0 && own.is_finite())
    }

    /// What a parameter does to the length, if its name tells.
    fn by_name(key: &Key) -> Option<Self> {
        const LENGTHS: &str = "epoch epochs step steps timesteps iter iters iteration iterations rounds \
            round episodes updates nepochs niter niters passes estimators tokens";
        const PARTS: &str = "warmup warm eval log logging save decay print val freeze patience";
        let name = key.to_snake_case();
        let has = |list: &str| name.split('_').any(|word| list.split(' ').any(|own| own == word));
        match has(PARTS) {
            false if has("batch batchsize bs bsz accumulation accum") => {
                Some(Self::Over(key.clone()))
            }
            false if has(LENGTHS) => Some(Self::Times(key.clone())),
            _ => None,
        }
    }
}

/// Whether a parameter's name says that more of it is more training.
pub fn sets_length(key: &Key) -> bool {
    matches!(Factor::by_name(key), Some(Factor::Times(_)))
}

impl Law {
    /// With how far each of the `finished` runs is from it.
    fn fitted(factors: Vec<Factor>, finished: &[(Clues, f64)]) -> Option<(Self, Vec<f64>)> {
        let unscaled = Self { factors, scale: 1.0 };
        let ratio = |(clues, length): &(Clues, f64)| Some(length / unscaled.length(clues)?);
        let mut ratios = finished.iter().map(ratio).collect::<Option<Vec<_>>>()?;
        ratios.sort_by(f64::total_cmp);
        let scale = *ratios.get(ratios.len() / 2)?;
        Some((
            Self { scale, ..unscaled },
            ratios.iter().map(|own| (own / scale).ln().abs()).collect(),
        ))
    }

    fn length(&self, clues: &Clues) -> Option<f64> {
        Some(self.scale * self.factors.iter().map(|own| own.of(clues)).product::<Option<f64>>()?)
    }
}

impl Lengths {
    /// `all` are the runs that have a value, and `finished` those that have come to their end, each
    /// with its length.
    pub fn learn(all: &[Clues], finished: &[(Clues, f64)]) -> Self {
        let finished = &finished[finished.len().saturating_sub(MOST_RUNS)..];
        let varies = |factor: &Factor| !all.iter().filter_map(|own| factor.of(own)).all_equal();
        let keys = all.iter().flat_map(|own| own.params.keys()).unique().collect_vec();
        // Whatever its name, a parameter may be the length if it has been that so far.
        let has_been_length = |factor: &Factor| {
            let is_length =
                |(clues, length): &(Clues, f64)| factor.of(clues) == Some(length.round());
            !finished.is_empty() && finished.iter().all(is_length)
        };
        let named = keys.iter().filter_map(|&key| {
            Factor::by_name(key).or(Some(Factor::Times(key.clone())).filter(has_been_length))
        });
        let likely = [Factor::Total, Factor::Interval].into_iter().chain(named);
        let likely = likely.filter(varies).take(MOST_FACTORS).collect_vec();
        if finished.is_empty() {
            // A total may count something else, such as the batches of one epoch.
            let has_totals = all.iter().all(|own| own.total >= Some(own.steps_so_far))
                && (likely.is_empty() || likely[0] == Factor::Total);
            let law = |factors| vec![Law { factors, scale: 1.0 }];
            return match () {
                _ if has_totals && !varies(&Factor::Interval) => {
                    Self { laws: law(vec![Factor::Total]), is_known: true }
                }
                _ if likely.is_empty() => Self { laws: law(Vec::new()), is_known: false },
                _ => Self::default(),
            };
        }

        let fit = |factors| Law::fitted(factors, finished);
        let fits = |(_, misses): &(Law, Vec<f64>)| {
            misses.iter().filter(|own| **own <= TOLERANCE).count() as f64
                >= FITTING_SHARE * misses.len() as f64
        };
        // A run's epochs are also in the total that it prints, and count once.
        let is_sound = |factors: &Vec<Factor>| {
            factors.iter().filter(|own| matches!(own, Factor::Total | Factor::Times(_))).count() < 2
                || finished.len() >= RUNS_FOR_ANY_PARAMETER
        };
        let products = likely.iter().cloned().powerset().filter(is_sound).collect_vec();
        let (fitting, others): (Vec<_>, Vec<_>) =
            products.iter().cloned().filter_map(fit).partition(fits);
        let miss = |(_, misses): &(Law, Vec<f64>)| misses.iter().sum::<f64>();
        let closest = |laws: Vec<_>| laws.into_iter().min_by(|a, b| miss(a).total_cmp(&miss(b)));
        let laws = match fitting.is_empty() {
            false => fitting,
            true if finished.len() < RUNS_FOR_ANY_PARAMETER => Vec::new(),
            true => {
                let unnamed = keys
                    .iter()
                    .flat_map(|&key| [Factor::Times(key.clone()), Factor::Over(key.clone())]);
                let wider = unnamed
                    .cartesian_product(&products)
                    .map(|(own, rest)| [&rest[..], &[own]].concat());
                // If none fits, the runs end by themselves, as when they have stopped improving.
                Vec::from_iter(
                    closest(wider.filter_map(fit).filter(fits).collect()).or(closest(others)),
                )
            }
        };
        Self { laws: laws.into_iter().map(|(law, _)| law).collect(), is_known: true }
    }

    /// Where the laws disagree, the longest counts: a run then seems to be less far than it is, and
    /// so looks better. `None` if nothing can be said.
    pub fn of(&self, clues: &Clues) -> Option<f64> {
        self.laws.iter().filter_map(|law| law.length(clues)).reduce(f64::max)
    }
}

#[cfg(test)]
mod tests {
    use stoker_model::Value;

    use super::*;

    /// The length of the last of these runs, once all others have finished with the given lengths.
    fn last_length<const N: usize>(
        keys: [&str; N],
        runs: &[([u32; N], f64)],
        totals: bool,
    ) -> Option<f64> {
        let point = |values: &[u32; N]| {
            Params::from_iter(keys.map(Key::from).into_iter().zip(values.map(Value::integer)))
        };
        let points = runs.iter().map(|(values, _)| point(values)).collect_vec();
        let clues = points.iter().zip(runs).map(|(params, run)| Clues {
            params,
            total: totals.then_some(run.1),
            interval: 1.0,
            steps_so_far: 3.0,
        });
        let clues = clues.collect_vec();
        let finished =
            clues.iter().zip(runs).map(|(own, run)| (*own, run.1)).dropping_back(1).collect_vec();
        Lengths::learn(&clues, &finished).of(clues.last()?).map(f64::round)
    }

    #[test]
    fn a_length_is_read_or_learned_and_else_unknown() {
        let runs =
            [([2, 10], 20.0), ([3, 20], 15.0), ([4, 5], 80.0), ([5, 25], 20.0), ([9, 10], 90.0)];
        assert_eq!(last_length(["epochs", "batch_size"], &runs[1..], false), Some(90.0));
        assert_eq!(last_length(["T", "batch_size"], &runs, false), Some(90.0));
        assert_eq!(last_length(["T", "batch_size"], &runs[1..], false), None);
        assert_eq!(last_length(["a", "b"], &runs[4..], true), Some(90.0));
        // With one finished run, the batch size may or may not count.
        assert_eq!(last_length(["epochs", "batch_size"], &runs[3..], false), Some(90.0));
        assert_eq!(
            last_length(["epochs", "batch_size"], &[([2, 10], 20.0), ([2, 40], 5.0)], false),
            Some(20.0)
        );
        for key in ["numEpochs", "T"] {
            assert_eq!(last_length([key], &[([20], 20.0), ([100], 100.0)], false), Some(100.0));
        }
        assert_eq!(last_length(["warmup_epochs"], &[([2], 20.0), ([8], 20.0)], false), Some(20.0));
    }

    #[test]
    fn runs_that_end_by_themselves_get_the_usual_length() {
        let runs = [([1], 31.0), ([2], 12.0), ([3], 50.0), ([4], 20.0), ([5], 25.0), ([6], 99.0)];
        assert_eq!(last_length(["layers"], &runs, false), Some(25.0));
    }
}
