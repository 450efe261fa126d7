//! Which runs of a study are compared with each other, and what its search is.

use std::collections::HashSet;

use indexmap::IndexSet;
use itertools::Itertools;
use stoker_model::{DataKey, Key, Params, Parent, Problem, Recipe, Run, Value, without_logins};
use stoker_results::{PointKey, Points};
use stoker_search::{Budget, Search, StopRule};

use crate::experiment::Experiment;
use crate::only_if::OnlyIf;
use crate::points::{Root, points};
use crate::seeds::USUAL_AUTO_SEEDS;

/// An experiment that is searched, that has `seeds: auto`, or whose losing runs are stopped.
pub struct Design {
    pub search: Option<Search>,
    pub stop_rule: Option<StopRule>,
    /// Those that a search gives its points.
    pub seeds: Vec<u64>,
    pub auto_seeds: Option<AutoSeeds>,
    /// The parameters that the runs of each group share. A search has a group for each point of its
    /// grid, and any other study has one.
    pub groups: Vec<Params>,
    /// Without a search: sets of keys, each with the spellings of the values that it is swept over.
    listed: Vec<(Vec<Key>, HashSet<String>)>,
    only_if: Vec<OnlyIf>,
    experiment: Experiment,
}

/// What `seeds: auto` may give.
pub struct AutoSeeds {
    /// To each point, in this order.
    pub seeds: Vec<u64>,
    /// To all of them, with what their search has spent.
    pub budget: Option<Budget>,
}

/// The part of a budget that a search takes, if `seeds: auto` is to tell its best points apart.
const SEARCH_SHARE: f64 = 0.75;
/// If `only_if` allows none of so many draws, it allows next to nothing.
const MOST_DRAWS: usize = 20_000;

impl Design {
    pub(crate) fn of(experiment: &Experiment) -> Result<Self, Problem> {
        let only_if: Vec<OnlyIf> =
            experiment.only_if.iter().map(|text| OnlyIf::parse(text)).try_collect()?;
        let Experiment { search: space, count, budget, search_seed, seeds, own_setting, .. } =
            experiment.clone();
        let share = if experiment.adds_seeds() { SEARCH_SHARE } else { 1.0 };
        let search = Search {
            space,
            count,
            budget: budget.map(|own| own.times(share)),
            seed: search_seed.unwrap_or(0),
            start: own_setting,
        };
        let groups: Vec<Params> = if experiment.is_search() {
            let unseeded = Experiment { seeds: None, ..experiment.clone() };
            let is_allowed = |params: &Params| {
                let mut fixed = params.clone();
                fixed.retain(|key, _| !search.space.contains_key(key));
                only_if.iter().all(|own| own.holds(&fixed) != Ok(false))
            };
            points(&unseeded, &Root::default())
                .map(|(params, _)| params)
                .filter(is_allowed)
                .collect()
        } else {
            let mut fixed = experiment.params.clone();
            fixed.retain(|key, _| !experiment.varies(key));
            vec![fixed]
        };
        let auto_seeds = seeds.as_ref().filter(|_| experiment.adds_seeds()).map(|seeds| {
            let mut seeds = seeds.possible();
            seeds.truncate(if budget.is_some() { usize::MAX } else { USUAL_AUTO_SEEDS });
            AutoSeeds { seeds, budget: budget.map(|own| own.times(groups.len() as f64)) }
        });
        Ok(Self {
            only_if,
            auto_seeds,
            search: experiment.is_search().then_some(search),
            stop_rule: experiment.stop_rule(),
            seeds: seeds.map(|seeds| seeds.to_vec()).unwrap_or_default(),
            groups,
            listed: listed(experiment),
            experiment: experiment.clone(),
        })
    }

    pub fn recipe(&self) -> &Recipe {
        &self.experiment.recipe
    }

    /// The recipe that a stored run would get now.
    pub fn recipe_for(&self, run: &Run) -> &Recipe {
        self.experiment.recipe_of(&run.all_params())
    }

    /// Whether a run with these parameters meets `only_if`.
    pub fn allows(&self, params: &Params, parent: Option<&Parent>) -> Result<bool, Problem> {
        if self.only_if.is_empty() {
            return Ok(true);
        }
        let mut all = parent.map(|own| own.as_run().all_params().into_owned()).unwrap_or_default();
        all.extend(params.clone());
        self.only_if.iter().try_fold(true, |so_far, own| Ok(so_far && own.holds(&all)?))
    }

    /// `others` with a point of the search in place of the values that they have for it.
    pub fn with_point(&self, others: &Params, point: &Params) -> Params {
        let mut params = others.clone();
        params
            .retain(|key, _| !self.experiment.search.contains_key(key) || point.contains_key(key));
        params.extend(point.clone());
        params
    }

    /// The first points of the search that `only_if` allows, beside the `others`.
    pub(crate) fn samples(
        &self,
        others: &Params,
        parent: Option<&Parent>,
        count: usize,
    ) -> Result<Vec<Params>, Problem> {
        let mut samples = Vec::new();
        for point in self.search.iter().flat_map(|own| own.samples(others)).take(MOST_DRAWS) {
            if samples.len() == count {
                break;
            }
            samples.extend(self.allows(&self.with_point(others, &point), parent)?.then_some(point));
        }
        Ok(samples)
    }

    pub fn searches_from_others(&self) -> bool {
        self.experiment.searches_from_others()
    }

    /// The data set that a run of a grid is on. Runs on a harder one would all seem to be losing.
    pub fn data_set_of(&self, run: &Run) -> Params {
        let mut data =
            if self.search.is_none() { run.all_params().into_owned() } else { Params::default() };
        // What it has not fixed itself, it varies or has from a parent.
        data.retain(|key, _| {
            DataKey::of(key).is_some()
                && !self.groups[0].contains_key(key)
                && !run.is_incidental(key)
        });
        data
    }

    /// Equal for the runs that are compared with each other. `group` is that of [`Self::locate`].
    pub fn group_key_of(&self, run: &Run, group: usize) -> PointKey {
        let data = self.data_set_of(run);
        if !data.is_empty() {
            return PointKey::of(&[&data]);
        }
        if !self.searches_from_others() {
            return self.key_of_group(group);
        }
        let mut point = Points::default().of(run).into_params();
        // A parent's value is listed apart only where the search has chosen another.
        let is_searched = |key: &str| self.experiment.search.contains_key(key);
        point.retain(|key, _| !is_searched(key.strip_prefix("parent.").unwrap_or(key)));
        let parent = run.parent.as_ref().map(|own| Points::default().of(&own.as_run()).params);
        // The seeds of a training have checkpoints of one name, in folders of their own.
        if let Some((key, path)) =
            self.experiment.checkpoints.as_ref().and_then(|own| run.params.get_key_value(&own.key))
        {
            let path = path.text();
            let name = path.rsplit('/').next().filter(|_| run.parent.is_some()).unwrap_or(&path);
            point.insert(key.clone(), Value::Text(name.into()));
        }
        PointKey::of(&[&point, &parent.unwrap_or_default()])
    }

    pub fn key_of_group(&self, group: usize) -> PointKey {
        PointKey::of(&[&self.groups[group]])
    }

    /// Whether a point of a run is within the present ranges, and meets `only_if`.
    pub fn holds(&self, run: &Run, point: &Params) -> bool {
        self.search.as_ref().is_none_or(|search| search.holds(&run.params, point))
            && self.allows(&run.params, run.parent.as_deref()) != Ok(false)
    }

    /// Whether it chooses runs from the results.
    pub fn makes_runs(&self) -> bool {
        self.search.is_some() || self.auto_seeds.is_some()
    }

    /// What tells a group from the others.
    pub fn label(&self, group: usize) -> Params {
        let mut params = self.groups[group].clone();
        params.retain(|key, _| {
            self.experiment.varies(key) && !self.experiment.search.contains_key(key)
        });
        params
    }

    /// All parameters of the run for a point of a search, and its seed.
    pub fn run(&self, group: usize, point: Params, seed: Option<u64>) -> (Params, Option<u64>) {
        let mut params = self.with_point(&self.groups[group], &point);
        let seed_key = self.recipe().seed_as.as_ref();
        params.extend(seed_key.cloned().zip(seed.map(Value::integer)));
        let own_seed = seed_key.and_then(|key| params.get(key)?.as_i64()?.try_into().ok());
        (params, own_seed.or(seed))
    }

    /// A run's group, and its values of the searched parameters. `None` if it differs in more, such as its command or its epochs.
    pub fn locate(&self, setup: &Params, run: &Run) -> Option<(usize, Params)> {
        let Experiment { search: space, after, checkpoints, .. } = &self.experiment;
        let is_seed =
            |key: &Key| self.recipe().seed_as.as_ref() == Some(key) && !self.seeds.is_empty();
        let is_known = |key: &Key| self.experiment.has_key(key) || is_seed(key);
        let may_inherit = after.is_some() || checkpoints.is_some();
        if run.recipe.setup() != *setup || !may_inherit && !run.params.keys().all(is_known) {
            return None;
        }
        if run.recipe.is_of_other_version() && self.recipe_for(run).revision != run.recipe.revision
        {
            return None;
        }
        let params = without_logins(&run.params);
        let group = self.groups.iter().position(|shared| {
            let is_same = |(key, value): (&Key, &Value)| {
                // A login may have been renewed.
                let is_login = |own: &Value| *own != run.params[key];
                params.get(key).is_some_and(|own| {
                    own == value || own.canonical() == value.canonical() || is_login(own)
                })
            };
            let is_free = |key: &Key| space.contains_key(key) || is_seed(key);
            let has_no_others =
                || run.params.keys().all(|key| shared.contains_key(key) || is_free(key));
            shared.iter().filter(|(key, _)| !is_free(key)).all(is_same)
                && (space.is_empty() || may_inherit || has_no_others())
        })?;
        if space.is_empty() {
            let is_listed =
                self.listed.iter().all(|(keys, all)| all.contains(&spelling(keys, &run.params)));
            return is_listed.then(|| (group, Params::new()));
        }
        let mut point = Params::new();
        for (key, parameter) in space {
            let value_of = |key: &Key| {
                if space.contains_key(key) { &point } else { &run.params }.get(key).cloned()
            };
            if parameter.exists(value_of) {
                point.insert(key.clone(), run.params.get(key)?.clone());
            }
        }
        let has_seed = match run.seed {
            Some(seed) => {
                self.seeds.contains(&seed)
                    || self.auto_seeds.as_ref().is_some_and(|auto| auto.seeds.contains(&seed))
                    || self.seeds.is_empty() && self.recipe().seed_as.is_some()
            }
            None => self.seeds.is_empty(),
        };
        (has_seed || may_inherit).then_some((group, point))
    }
}

fn listed(experiment: &Experiment) -> Vec<(Vec<Key>, HashSet<String>)> {
    let axes = experiment.grid.iter().map(|(key, axis)| {
        (vec![key.clone()], axis.to_vec().iter().map(Value::canonical).collect())
    });
    let keys = IndexSet::<&Key>::from_iter(experiment.cases.iter().flat_map(Params::keys));
    let keys = Vec::from_iter(keys.into_iter().cloned());
    let cases = experiment.cases.iter().map(|case| {
        let mut params = experiment.params.clone();
        params.extend(case.clone());
        spelling(&keys, &params)
    });
    let cases = Some(HashSet::from_iter(cases)).filter(|cases| !cases.is_empty());
    axes.chain(cases.map(|cases| (keys, cases))).collect()
}

fn spelling(keys: &[Key], params: &Params) -> String {
    Vec::from_iter(keys.iter().map(|key| params.get(key).map(Value::canonical).unwrap_or_default()))
        .join(",")
}
