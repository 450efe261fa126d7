//! From a table for each experiment to the tables that a user has asked for.

use std::collections::BTreeSet;

use stoker_model::{Filter, Key, Problem, listed};

use crate::ablation::BASE;
use crate::baseline::compare;
use crate::joining::{are_of_one_file, join};
use crate::table::{EXPERIMENT, Results};

/// What the rows are compared with.
#[derive(Clone, Debug, Default)]
pub enum Against {
    #[default]
    Nothing,
    Rows(Vec<Filter>),
    /// The base of an ablation: an experiment's name, or [`BASE`].
    Base(String),
}

#[derive(Default)]
pub struct Arrangement<'a> {
    /// If there are any keys in these, each of their values gets its best point.
    pub rows: &'a [Key],
    pub columns: &'a [Key],
    pub against: Against,
    /// Experiments of one file share a table, as they do in a paper.
    pub is_exhibit: bool,
    /// The user has named the experiments, so those of different files share a table too.
    pub is_named: bool,
    /// People will read it, so an ablation is shown as one without being asked for.
    pub is_for_reading: bool,
}

impl Arrangement<'_> {
    /// The tables as they are shown where the user has asked for nothing.
    pub fn for_reading(all: Vec<Results>) -> Vec<Results> {
        let mut all = Self { is_for_reading: true, ..Self::default() }.join(all);
        find_ablations(&mut all);
        all
    }

    /// Also returns why tables were left out. It fails if none is left.
    pub fn apply(&self, mut all: Vec<Results>) -> Result<(Vec<Results>, Vec<Problem>), Problem> {
        let mut refusals = Vec::new();
        // The base of an ablation may lack the very parameter that the others add.
        if !matches!(self.against, Against::Base(_)) {
            refusals.extend(keep_tables_with(&self.keys(), &mut all)?);
        }
        let mut all = self.join(all);
        refusals.extend(keep_tables_with(&self.keys(), &mut all)?);
        if !self.keys().is_empty() {
            let tuned = all.iter().map(|own| own.main_table(self.rows, self.columns));
            all = tuned.filter_map(|own| own.map_err(|why| refusals.push(why)).ok()).collect();
        }
        match &self.against {
            Against::Rows(filters) if !all.is_empty() => compare(&mut all, filters)?,
            Against::Base(name) => {
                if all.iter().any(|own| own.has_experiment(name)) {
                    all.retain(|own| own.has_experiment(name));
                }
                all.retain_mut(|own| own.ablate(name).map_err(|why| refusals.push(why)).is_ok());
            }
            Against::Nothing if self.is_for_reading && self.keys().is_empty() => {
                find_ablations(&mut all)
            }
            _ => {}
        }
        match refusals.pop_if(|_| all.is_empty()) {
            Some(problem) => Err(problem),
            None => Ok((all, refusals)),
        }
    }

    fn keys(&self) -> Vec<Key> {
        [self.rows, self.columns].concat()
    }

    /// Puts the experiments together that are to share a table.
    fn join(&self, all: Vec<Results>) -> Vec<Results> {
        let is_asked = matches!(self.against, Against::Base(_))
            || self.keys().iter().any(|key| **key == *EXPERIMENT);
        let are_siblings = |one: &Results, other: &Results| {
            self.is_for_reading
                && self.keys().is_empty()
                && [one, other].iter().all(|own| own.rows.len() == 1 && own.goal.is_some())
                && one.recipe.outline.after == other.recipe.outline.after
        };
        let is_in_no_file = |own: &Results| own.recipe.sweep.is_empty();
        join(all, |one, other| match are_of_one_file(one, other) {
            true => is_asked || self.is_exhibit || are_siblings(one, other),
            false if self.is_named => is_asked || self.is_exhibit,
            false => is_asked && is_in_no_file(one) && is_in_no_file(other),
        })
    }
}

fn find_ablations(all: &mut [Results]) {
    for own in all.iter_mut().filter(|own| own.is_ablation()) {
        // Without a base it is a table like any other.
        _ = own.ablate(BASE);
    }
}

/// Keeps the tables that have all the keys, and says which others there were. One must have them.
pub fn keep_tables_with(keys: &[Key], all: &mut Vec<Results>) -> Result<Option<Problem>, Problem> {
    if all.is_empty() {
        return Ok(None);
    }
    if let Some(at) = (1..keys.len()).find(|&at| keys[..at].contains(&keys[at])) {
        return Err(Problem::new(format!("`{}` is given twice", keys[at]), "keep one"));
    }
    if let Some(key) = keys.iter().find(|key| !all.iter().any(|own| own.has_key(key))) {
        let known = all.iter().flat_map(|own| own.keys.iter().chain(own.fixed.keys()));
        let known = BTreeSet::from_iter(known.map(|key| &**key).chain([EXPERIMENT]));
        return Err(Problem::unknown("parameter", key, known));
    }
    let lacks_key = |own: &mut Results| !keys.iter().all(|key| own.has_key(key));
    let others = Vec::from_iter(all.extract_if(.., lacks_key).map(|own| own.experiment));
    let (keys, hint) = (listed(keys), "`stoker results` shows the parameters of each");
    match (&all[..], &others[..]) {
        ([], _) => Err(Problem::new(format!("no experiment has all of {keys}"), hint)),
        (_, []) => Ok(None),
        _ => Ok(Some(Problem::new(
            format!("left out, for lack of {keys}: {}", listed(others)),
            hint,
        ))),
    }
}
