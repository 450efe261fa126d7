//! What a search has learned, for people to read.

use fastrand::Rng;
use stoker_model::{Key, Params, Value};

use crate::dimension::Dimension;
use crate::history::{History, mean};
use crate::model::Model;
use crate::proposal::placed;
use crate::random::{Base, Real};
use crate::search::Search;
use crate::space::Cube;

const FEWEST_POINTS: usize = 10;
/// The model must explain this part of the scores of points that it has not seen.
const LEAST_EXPLAINED: f64 = 0.3;
const SAMPLES: usize = 200;
/// The part of a range, at each end, that is its edge.
const EDGE: f64 = 0.05;

#[derive(Debug, Default, PartialEq)]
pub struct Insight {
    /// Each parameter's share of the differences between points, the largest first. Empty while the
    /// runs do not show it.
    pub importance: Vec<(Key, f64)>,
    pub edges: Vec<Edge>,
}

/// A value of the best point, beyond which there may be better ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub key: Key,
    pub value: Value,
    pub is_upper: bool,
}

impl Search {
    /// `best` are the parameters of the best point, if there is one.
    pub fn insight(&self, history: &History, fixed: &Params, best: Option<&Params>) -> Insight {
        let cube = Cube::new(&self.space, fixed);
        let (scored, pending) = placed(&cube, history);
        // Only the results may say what matters, so this model has no hunches.
        let model = Model::fit(&cube, scored, pending, Vec::new());
        Insight {
            importance: model
                .filter(predicts)
                .map_or(Vec::new(), |model| importance(&cube, &model)),
            edges: best.map_or(Vec::new(), |params| edges(&cube, params)),
        }
    }
}

fn predicts(model: &Model) -> bool {
    let pairs = &model.left_out;
    let level = mean(pairs.iter().map(|(score, _)| *score)).unwrap_or(0.0);
    let error: f64 = pairs.iter().map(|(score, guess)| (score - guess).powi(2)).sum();
    let spread: f64 = pairs.iter().map(|(score, _)| (score - level).powi(2)).sum();
    pairs.len() >= FEWEST_POINTS && error <= (1.0 - LEAST_EXPLAINED) * spread
}

/// Total effects: how much the expected score changes when one parameter alone is drawn anew.
fn importance(cube: &Cube, model: &Model) -> Vec<(Key, f64)> {
    let mut rng = Rng::with_seed(0);
    let mut effects = vec![0.0; cube.dimensions.len()];
    for _ in 0..SAMPLES {
        let raw = Vec::from_iter(effects.iter().map(|_| rng.f64()));
        let before = model.expected(&cube.snap(raw.clone()));
        for (at, effect) in effects.iter_mut().enumerate() {
            let mut changed = raw.clone();
            changed[at] = rng.f64();
            *effect += (model.expected(&cube.snap(changed)) - before).powi(2);
        }
    }
    let total = effects.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let mut shares = Vec::from_iter(
        effects.iter().enumerate().map(|(at, own)| (cube.key(at).clone(), own / total)),
    );
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares
}

fn edges(cube: &Cube, best: &Params) -> Vec<Edge> {
    let edge = |(at, dimension): (usize, &Dimension)| {
        let (key, value) = best.get_key_value(cube.key(at))?;
        let place = dimension.place(value).filter(|place| dimension.holds(*place))?;
        let has_range = match dimension {
            Dimension::Real(Real { base, .. }) => {
                matches!(base, Base::Uniform(low, high) if low < high)
            }
            // Of two values, each is an end.
            _ => dimension.is_ordered() && dimension.count() > Some(2.0),
        };
        let is_upper = place > 0.5;
        let end = dimension.snap(f64::from(is_upper));
        let is_near = if is_upper { place >= end.min(1.0 - EDGE) } else { place <= end.max(EDGE) };
        (has_range && is_near).then(|| Edge { key: key.clone(), value: value.clone(), is_upper })
    };
    cube.dimensions.iter().enumerate().filter_map(edge).collect()
}
