//! Keeping the shape of each experiment with its runs, so that tables can follow the file.

use itertools::Itertools;
use stoker_model::{Key, Outline, Params};

use crate::experiment::Experiment;

/// Nobody reads a longer list by its order, and it would weigh on the store.
const MOST_LISTED: usize = 200;

/// Parents must come before their children.
pub fn add_outlines(experiments: &mut [Experiment]) {
    for at in 0..experiments.len() {
        let (earlier, [own, ..]) = experiments.split_at_mut(at) else { continue };
        let parent = earlier.iter().find(|other| Some(&other.name) == own.after.as_ref());
        own.recipe.outline = outline(own, parent).into();
    }
}

fn outline(own: &Experiment, parent: Option<&Experiment>) -> Outline {
    let cases = if own.cases.len() <= MOST_LISTED { &own.cases[..] } else { &[] };
    let keys = Vec::from_iter(cases.iter().flat_map(Params::keys).unique());
    let filled = |case: &Params| {
        let value =
            |&key: &&Key| Some((key.clone(), case.get(key).or(own.params.get(key))?.clone()));
        keys.iter().filter_map(value).collect()
    };
    let axes = own.grid.iter().filter(|(_, axis)| axis.count() <= MOST_LISTED);
    let axes = axes.map(|(key, axis)| (key.clone(), axis.to_vec()));
    let won = parent.filter(|_| own.top.is_some()).map(swept_keys);
    let won_before = parent.into_iter().flat_map(|own| own.recipe.outline.chosen.clone());
    Outline {
        cases: cases.iter().map(filled).collect(),
        empty_case: cases.iter().position(Params::is_empty),
        listed: axes.filter(|(_, all)| all.iter().any(|own| own.as_f64().is_none())).collect(),
        after: own.after.clone(),
        is_repeat: own.is_repeat,
        chosen: won_before.chain(won.into_iter().flatten()).unique().collect(),
    }
}

fn swept_keys(own: &Experiment) -> Vec<Key> {
    let axes = own.grid.iter().filter(|(_, axis)| axis.count() > 1).map(|(key, _)| key);
    let drawn = own.random.keys().chain(own.search.keys());
    own.cases.iter().flat_map(Params::keys).chain(axes).chain(drawn).cloned().collect()
}
