//! One table for several experiments.

use indexmap::IndexSet;
use stoker_model::{Key, Params, Value};

use crate::caveat::Caveat;
use crate::row::{Column, Row};
use crate::table::{EXPERIMENT, Results};

/// Joins the tables that `belong` together, if their numbers mean the same.
pub(crate) fn join(all: Vec<Results>, belong: impl Fn(&Results, &Results) -> bool) -> Vec<Results> {
    let mut groups: Vec<Vec<Results>> = Vec::new();
    for own in all {
        let fits = |other: &Results| belong(other, &own) && is_comparable(other, &own);
        match groups.iter_mut().find(|group| group.iter().all(fits)) {
            Some(group) => group.push(own),
            None => groups.push(vec![own]),
        }
    }
    let table = |mut group: Vec<Results>| match group.len() {
        1 => group.remove(0),
        _ => joined(group),
    };
    groups.into_iter().map(table).collect()
}

/// Whether a file has both experiments.
pub(crate) fn are_of_one_file(one: &Results, other: &Results) -> bool {
    let names = |own: &Results, other: &Results| {
        own.recipe.sweep.iter().any(|name| **name == *other.experiment)
    };
    names(one, other) && names(other, one)
}

fn is_comparable(one: &Results, other: &Results) -> bool {
    let is_reduced_alike = |column: &Column| {
        let [own, theirs] =
            [one, other].map(|own| own.recipe.metrics.reduction(&column.metric.name));
        own == theirs || !other.metrics.contains(column)
    };
    one.goal == other.goal
        && one.lacks_goal() == other.lacks_goal()
        && one.metrics.iter().all(is_reduced_alike)
}

fn joined(mut parts: Vec<Results>) -> Results {
    let newest = parts.iter().max_by_key(|own| own.last_launch).expect("there are several");
    let (names, recipe) = (newest.recipe.sweep.clone(), newest.recipe.clone());
    parts.sort_by_key(|own| {
        names.iter().position(|name| **name == *own.experiment).unwrap_or(names.len())
    });
    let keys = differing_keys(&parts);
    let named = parts.iter().flat_map(|own| &own.metrics[..own.named_metrics]);
    let mut metrics = IndexSet::<Column>::from_iter(named.cloned());
    let named_metrics = metrics.len();
    metrics.extend(parts.iter().flat_map(|own| own.metrics.clone()));
    let mut fixed = parts[0].fixed.clone();
    fixed.retain(|key, _| !keys.contains(key));
    let mut table = Results {
        experiment: stoker_model::listed(parts.iter().map(|own| &own.experiment)).into(),
        goal: parts[0].goal.clone(),
        goal_column: parts.iter().find_map(|own| own.goal_column.clone()),
        keys: keys.into_iter().collect(),
        fixed,
        metrics: metrics.into_iter().collect(),
        named_metrics,
        caveats: differing_code(&parts),
        revisions: parts[0].revisions.clone(),
        adds_seeds: parts.iter().any(|own| own.adds_seeds),
        last_launch: parts.iter().map(|own| own.last_launch).max().unwrap_or_default(),
        recipe,
        ..Results::default()
    };
    for part in parts {
        table.take_in(part);
    }
    table.assign_data_sets();
    table.put_in_order();
    table
}

/// What differs within an experiment, or between two.
fn differing_keys(parts: &[Results]) -> IndexSet<Key> {
    let spelling = |own: &Results, key: &Key| own.constant(key).map(Value::canonical);
    let differs =
        |key: &&Key| parts.iter().any(|own| spelling(own, key) != spelling(&parts[0], key));
    let varying = parts.iter().flat_map(|own| &own.keys);
    let constant = parts.iter().flat_map(|own| own.fixed.keys().chain(own.setup.keys()));
    [EXPERIMENT.into()]
        .into_iter()
        .chain(varying.chain(constant.filter(differs)).cloned())
        .collect()
}

fn differing_code(parts: &[Results]) -> Vec<Caveat> {
    let first = &parts[0];
    let caveat = |own: &Results| {
        let files = Vec::from_iter(first.version.differences(&own.version).cloned());
        let experiments = [first, own].map(|own| own.experiment.clone());
        (!files.is_empty()).then_some(Caveat::ExperimentsDiffer { experiments, files })
    };
    parts[1..].iter().filter_map(caveat).collect()
}

impl Results {
    fn constant(&self, key: &Key) -> Option<&Value> {
        self.fixed.get(key).or(self.setup.get(key))
    }

    fn take_in(&mut self, mut part: Self) {
        let (name, first_place) = (Value::Text(part.experiment.clone()), self.rows.len());
        for row in std::mem::take(&mut part.rows) {
            let value = |key: &Key| {
                let own = row.params.get(key).or(part.constant(key));
                Some((key.clone(), own.or((**key == *EXPERIMENT).then_some(&name))?.clone()))
            };
            let params = Params::from_iter(self.keys.iter().filter_map(value));
            let (place, chosen) = (first_place + row.place, Params::new());
            self.rows.push(Row { params, place, chosen, rank: None, ..row });
        }
        for caveat in part.caveats.into_iter().filter(|own| !own.is_about_order()) {
            let message = caveat.message(&part.experiment);
            if self.caveats.iter().all(|own| own.message(&self.experiment) != message) {
                self.caveats.push(Caveat::In(part.experiment.clone(), caveat.into()));
            }
        }
        self.outlines.extend(part.outlines);
    }
}
