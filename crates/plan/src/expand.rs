//! From experiments to their runs.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use stoker_command::{Render, Setting};
use stoker_model::{
    Input, Key, Params, Parent, Plan, Problem, Recipe, Run, RunId, StorePaths, StoredRun, Unmade,
    Value, placeholder, without_logins,
};
use stoker_view::Layer;

use crate::design::Design;
use crate::experiment::Experiment;
use crate::identity::Identity;
use crate::inputs::Digests;
use crate::points::{Root, points};
use crate::seeds::Seeds;
use crate::{checkpoints, order};

/// The parameters and the seed of one run.
pub type Choice = (Params, Option<u64>);

pub struct Expander<'a> {
    store: &'a StorePaths,
    setting: Setting<'a>,
    plan: Plan,
    seen: HashMap<RunId, Seen>,
    /// The positions of each experiment's runs.
    members: HashMap<Arc<str>, Vec<usize>>,
    digests: &'a mut Digests,
}

/// The first run with an id, and how many repeats of it there have been.
struct Seen {
    index: usize,
    repeats: u32,
}

impl<'a> Expander<'a> {
    pub fn new(store: &'a StorePaths, digests: &'a mut Digests) -> Self {
        Self {
            store,
            setting: Setting::preview(&store.runs_dir, 1),
            plan: Plan::default(),
            seen: HashMap::new(),
            members: HashMap::new(),
            digests,
        }
    }

    pub fn finish(self) -> Plan {
        self.plan
    }

    /// The runs made so far that an experiment comes after.
    pub fn parents_of(&self, experiment: &Experiment) -> Vec<Arc<Parent>> {
        let members = experiment.after.as_deref().and_then(|name| self.members.get(name));
        let runs = members.into_iter().flatten().map(|&index| &self.plan.runs[index]);
        runs.map(|run| Parent::of(run).into()).collect()
    }

    pub fn add_unmade(&mut self, unmade: impl IntoIterator<Item = Unmade>) {
        self.plan.unmade.extend(unmade);
    }

    /// Checks the runs that it would make, and keeps none.
    pub fn try_out(
        &mut self,
        experiment: &Experiment,
        parents: Vec<Arc<Parent>>,
    ) -> Result<(), Problem> {
        Expander::new(self.store, self.digests).expand(experiment, parents)
    }

    pub fn expand(
        &mut self,
        experiment: &Experiment,
        parents: Vec<Arc<Parent>>,
    ) -> Result<(), Problem> {
        let mut incidental = Vec::new();
        let roots = self.roots(experiment, parents, &mut incidental)?;
        let each = experiment.run_count().saturating_mul(experiment.version_count());
        let count = roots.len().saturating_mul(each);
        let all = roots
            .iter()
            .flat_map(|root| points(experiment, root).map(|own| (own, root.parent.clone())));
        if experiment.only_if.is_empty() && !experiment.is_search() {
            return self.make(experiment, &incidental, count, all);
        }
        order::check_limit(count)?;
        let (design, mut allowed) = (Design::of(experiment)?, Vec::new());
        for ((params, seed), parent) in all {
            // A search that comes after other runs begins with its first point for each of them.
            let params = match experiment.is_search() {
                true => design
                    .samples(&params, parent.as_deref(), 1)?
                    .pop()
                    .map(|own| design.with_point(&params, &own)),
                false => design.allows(&params, parent.as_deref())?.then_some(params),
            };
            allowed.extend(params.map(|params| ((params, seed), parent)));
        }
        if allowed.is_empty() && count > 0 && experiment.after.is_none() {
            return Err(nothing_allowed());
        }
        self.make(experiment, &incidental, allowed.len(), allowed.into_iter())
    }

    /// Makes a run that has other parameters than the given one, and all else the same.
    pub fn expand_like(
        &mut self,
        experiment: &Experiment,
        run: &Run,
        params: Params,
    ) -> Result<(), Problem> {
        let choice = ((params, run.seed), run.parent.clone());
        self.make(experiment, incidental_of(run, experiment), 1, [choice].into_iter())
    }

    /// The runs that have been made of an experiment are wanted only while their results hold.
    pub fn mark_optional(&mut self, experiment: &Experiment) {
        let members = self.members.get(experiment.name.as_str()).into_iter().flatten();
        self.plan.optional.extend(members.map(|&index| self.plan.runs[index].id));
    }

    /// Makes runs that differ from the given ones only in their seed.
    pub fn expand_seeds(
        &mut self,
        experiment: &Experiment,
        all: &[(&Run, u64)],
    ) -> Result<(), Problem> {
        let Some((first, _)) = all.first() else { return Ok(()) };
        let reseeded = all.iter().map(|&(run, seed)| {
            let mut params = run.params.clone();
            let own = experiment.recipe.seed_as.as_ref().and_then(|key| params.get_mut(key));
            own.into_iter().for_each(|own| *own = Value::integer(seed));
            ((params, Some(seed)), run.parent.clone())
        });
        self.make(experiment, incidental_of(first, experiment), all.len(), reseeded)
    }

    /// Adds the points that a search which comes after other runs has tried before, beside its first.
    pub fn expand_known_points(
        &mut self,
        experiment: &Experiment,
        known: &[StoredRun],
    ) -> Result<(), Problem> {
        let design = Design::of(experiment)?;
        let members = self.members.get(experiment.name.as_str()).into_iter().flatten();
        let firsts = Vec::from_iter(members.map(|&index| self.plan.runs[index].clone()));
        let origin = |run: &Run| (run.parent.as_ref().map(|own| own.id), run.seed);
        let known = known.iter().map(|own| &*own.run).into_group_map_by(|run| origin(run));
        for first in &firsts {
            for run in
                known.get(&origin(first)).into_iter().flatten().filter(|own| own.id != first.id)
            {
                let mut point = run.params.clone();
                point.retain(|key, _| experiment.search.contains_key(key));
                let params = design.with_point(&first.params, &point);
                if params != run.params || !design.holds(run, &point) {
                    continue;
                }
                // Only its id tells whether the rest of it is the same too.
                let mut trial = Expander::new(self.store, self.digests);
                trial.expand_like(experiment, first, params.clone())?;
                if trial.finish().runs.iter().any(|own| own.id == run.id) {
                    self.expand_like(experiment, first, params)?;
                    self.plan.optional.insert(run.id);
                }
            }
        }
        Ok(())
    }

    /// Adds the further seeds that `seeds: auto` has given an experiment's points before.
    pub fn expand_known_seeds(
        &mut self,
        experiment: &Experiment,
        known: &[StoredRun],
    ) -> Result<(), Problem> {
        let possible = experiment.seeds.iter().flat_map(Seeds::possible);
        let given = HashSet::<_>::from_iter(known.iter().filter_map(|own| own.run.seed));
        let further = Vec::from_iter(possible.skip(1).filter(|seed| given.contains(seed)));
        let members = self.members.get(experiment.name.as_str()).into_iter().flatten();
        let firsts = members.map(|&index| &self.plan.runs[index]);
        let candidates = Vec::from_iter(firsts.cartesian_product(further));
        // Only its id tells whether a stored run is one of these.
        let mut trial = Expander::new(self.store, self.digests);
        trial.expand_seeds(experiment, &candidates)?;
        let ids = HashSet::<_>::from_iter(known.iter().map(|own| own.run.id));
        let mut found = trial.finish().runs;
        found.retain(|run| ids.contains(&run.id));
        self.plan.optional.extend(found.iter().map(|run| run.id));
        let found = found.iter().filter_map(|run| Some((run, run.seed?)));
        self.expand_seeds(experiment, &Vec::from_iter(found))
    }

    /// Makes the runs that a search has chosen.
    pub fn expand_chosen(
        &mut self,
        experiment: &Experiment,
        chosen: Vec<Choice>,
    ) -> Result<(), Problem> {
        let count = chosen.len();
        let choices = chosen.into_iter().map(|choice| (choice, None));
        self.make(experiment, &[], count, choices)
    }

    /// Checks such runs, and keeps none.
    pub fn try_out_chosen(
        &mut self,
        experiment: &Experiment,
        chosen: Vec<Choice>,
    ) -> Result<(), Problem> {
        Expander::new(self.store, self.digests).expand_chosen(experiment, chosen)
    }

    /// The [`Recipe::setup`] that an experiment's runs get.
    pub fn setup(&mut self, experiment: &Experiment) -> Result<Params, Problem> {
        Ok(self.with_inputs(experiment, experiment.recipe.clone())?.setup())
    }

    fn with_inputs(
        &mut self,
        experiment: &Experiment,
        mut recipe: Recipe,
    ) -> Result<Recipe, Problem> {
        let cwd = self.store.cwd(&recipe);
        for input in experiment.inputs.iter().filter(|input| !placeholder::is_template(input)) {
            let digest = &self.digests.of(&cwd, input)?.digest[..6];
            recipe.inputs.get_or_insert_default().push_str(digest);
        }
        Ok(recipe)
    }

    /// A run of one version of the code, before it has parameters. `incidental` adds to the recipe's.
    fn blank(
        &mut self,
        experiment: &Experiment,
        recipe: &Recipe,
        incidental: &[Key],
    ) -> Result<Run, Problem> {
        let mut recipe = self.with_inputs(experiment, recipe.clone())?;
        recipe.incidental.extend_from_slice(incidental);
        Ok(Run {
            experiment: experiment.name.as_str().into(),
            recipe: recipe.into(),
            ..Run::default()
        })
    }

    fn make(
        &mut self,
        experiment: &Experiment,
        incidental: &[Key],
        count: usize,
        all: impl Iterator<Item = (Choice, Option<Arc<Parent>>)>,
    ) -> Result<(), Problem> {
        let blank = self.blank(experiment, &experiment.recipe, incidental)?;
        let mut revisions = HashMap::new();
        for recipe in &experiment.revisions {
            revisions.insert(
                recipe.revision.clone(),
                self.blank(experiment, recipe, incidental)?.recipe,
            );
        }
        let (recipe, cwd) = (&blank.recipe, self.store.cwd(&blank.recipe));
        order::check_limit(count.saturating_add(self.plan.runs.len()))?;
        self.plan.runs.reserve(count);
        self.seen.reserve(count);

        let verbatim = Identity::of(recipe);
        let shared = recipe.without_logins().as_ref().map(Identity::of);
        let first = self.plan.runs.len();
        let mut members = Vec::with_capacity(count);
        for ((params, seed), parent) in all {
            let mut run = Run { params, seed, parent, ..blank.clone() };
            if !revisions.is_empty() {
                let version = &experiment.recipe_of(&run.all_params()).revision;
                run.recipe = revisions.get(version).unwrap_or(recipe).clone();
            }
            if !members.last().is_some_and(|&previous| run.renders_like(&self.plan.runs[previous]))
            {
                run.check(&self.setting)?;
                stoker_command::check_receiver(&run)?;
            }
            let previous = self.plan.runs.last().and_then(|previous| previous.inputs.clone());
            run.inputs = self.inputs(&run, experiment, &cwd, previous)?;
            let identity = self.identity(&run, &verbatim, shared.as_ref());
            members.push(self.add(run, &identity, experiment, first)?);
        }
        self.members.entry(blank.experiment).or_default().extend(members);
        Ok(())
    }

    /// One for each parent and each checkpoint, or just one.
    fn roots(
        &mut self,
        experiment: &Experiment,
        parents: Vec<Arc<Parent>>,
        incidental: &mut Vec<Key>,
    ) -> Result<Vec<Root>, Problem> {
        let cwd = &self.store.cwd(&experiment.recipe);
        let parents: Vec<Option<Arc<Parent>>> = match &experiment.after {
            Some(_) => parents.into_iter().map(Some).collect(),
            None => vec![None],
        };
        let Some(wanted) = &experiment.checkpoints else {
            return parents
                .into_iter()
                .map(|parent| self.root(experiment, parent, incidental))
                .collect();
        };
        let mut roots = Vec::new();
        incidental.push(wanted.key.clone());
        for parent in parents {
            let seed = parent.as_ref().and_then(|parent| parent.seed);
            let params = experiment.params.clone();
            let finder = Run { params, seed, parent: parent.clone(), ..Run::default() };
            let layers = Vec::from_iter(
                finder.ancestors().map(|own| Layer::newest(&self.store.root, own.id)),
            );
            for found in checkpoints::find(
                cwd,
                &finder.fill_glob(&wanted.find, &self.setting)?,
                wanted.inherit.as_deref(),
                &layers,
            )? {
                let new = found.own_paths(cwd).filter(|key| !incidental.contains(key));
                let own = Vec::from_iter(new.cloned());
                incidental.extend(own);
                let checkpoint = Some((wanted.key.clone(), found.value()));
                roots.push(Root { parent: parent.clone(), checkpoint, defaults: found.inherited });
            }
        }

        if roots.is_empty() && experiment.after.is_none() {
            let message = format!("`{}` matches no checkpoint", wanted.find);
            let hint = format!("it is looked for in {}", cwd.display());
            return Err(Problem::new(message, hint).about(&wanted.find));
        }
        Ok(roots)
    }

    fn root(
        &self,
        experiment: &Experiment,
        parent: Option<Arc<Parent>>,
        incidental: &mut Vec<Key>,
    ) -> Result<Root, Problem> {
        let Some(best) = parent.clone().filter(|_| experiment.takes_best_params()) else {
            return Ok(Root { parent, ..Root::default() });
        };
        let mut defaults = best.params.clone();
        if experiment.is_repeat {
            let paths = best
                .incidental
                .iter()
                .filter(|key| experiment.recipe.seed_as.as_ref() != Some(key));
            incidental.extend(paths.cloned());
            return Ok(Root { defaults, parent: best.parent.clone(), checkpoint: None });
        }
        // In the new run, `{parent_dir}` would mean the best run and not that one's parent.
        let names_parent = |text: &str| placeholder::names(text).any(|name| name == "parent_dir");
        for (key, value) in best.as_run().filled_params(&self.setting)? {
            if defaults[&key].any_template(&names_parent) {
                defaults.insert(key, value);
            }
        }
        Ok(Root { defaults, parent, checkpoint: None })
    }

    /// Gives a run its id, and returns its position. `first` is that of its experiment's first.
    fn add(
        &mut self,
        mut run: Run,
        identity: &Identity,
        experiment: &Experiment,
        first: usize,
    ) -> Result<usize, Problem> {
        let index = self.plan.runs.len();
        run.id = identity.id(0);
        match self.seen.entry(run.id) {
            Entry::Vacant(unseen) => _ = unseen.insert(Seen { index, repeats: 0 }),
            Entry::Occupied(mut seen)
                if experiment.allows_repeats
                    || seen.get().index >= first
                        && (!experiment.random.is_empty() || experiment.is_search()) =>
            {
                seen.get_mut().repeats += 1;
                run.id = identity.id(seen.get().repeats);
            }
            Entry::Occupied(seen) if seen.get().index >= first => {
                return Err(same_run(&self.plan.runs[seen.get().index], &run));
            }
            Entry::Occupied(seen) => {
                self.plan.shared.push((run.id, run.experiment));
                return Ok(seen.get().index);
            }
        }
        self.plan.runs.push(run);
        Ok(index)
    }

    /// Runs that have the same inputs share them in memory.
    fn inputs(
        &mut self,
        run: &Run,
        experiment: &Experiment,
        cwd: &Path,
        previous: Option<Arc<[Input]>>,
    ) -> Result<Option<Arc<[Input]>>, Problem> {
        let mut inputs = Vec::new();
        for pattern in &experiment.inputs {
            inputs.push(self.digests.of(cwd, &run.fill(pattern, &self.setting)?)?.clone());
        }
        inputs.sort_unstable_by(|one, other| one.digest.cmp(&other.digest));
        let same = previous.filter(|previous| **previous == inputs);
        Ok(same.or_else(|| (!inputs.is_empty()).then(|| inputs.into())))
    }

    /// Logins are no part of it, so that renewing a token repeats no run. `verbatim` is the recipe's
    /// part as it is, and `masked` that without its logins, if it has any.
    fn identity(&self, run: &Run, verbatim: &Identity, masked: Option<&Identity>) -> Identity {
        let stored = self.store.as_stored(run);
        let whole = Self::identify(run, &stored.params, verbatim.clone());
        let params = without_logins(&stored.params);
        // A store of an earlier format knows its runs by ids with their logins in them.
        let is_known = || Path::new(&self.store.runs_dir).join(whole.id(0).as_str()).exists();
        if masked.is_none() && matches!(params, Cow::Borrowed(_)) || is_known() {
            return whole;
        }
        Self::identify(run, &params, masked.unwrap_or(verbatim).clone())
    }

    fn identify(run: &Run, params: &Params, mut identity: Identity) -> Identity {
        identity.add_params(params, &run.recipe);
        if let Some(seed) = run.seed {
            identity.add("seed", &seed.to_string());
        }
        if let Some(parent) = &run.parent {
            identity.add("parent", parent.id.as_str());
        }
        for input in run.inputs.as_deref().unwrap_or_default() {
            identity.add("input", &input.digest);
        }
        identity
    }
}

/// What its checkpoint or its parent has added to the experiment's.
fn incidental_of<'r>(run: &'r Run, experiment: &Experiment) -> &'r [Key] {
    run.recipe.incidental.get(experiment.recipe.incidental.len()..).unwrap_or_default()
}

pub fn nothing_allowed() -> Problem {
    Problem::new("no point meets `only_if`", "check the condition against the values")
        .about("only_if")
}

fn same_run(first: &Run, second: &Run) -> Problem {
    let spelt_apart = first.params.iter().find_map(|(key, value)| {
        Some((key, value, second.params.get(key).filter(|other| *other != value)?))
    });
    if let Some((key, ..)) =
        spelt_apart.filter(|(key, value, _)| without_logins(&first.params)[*key] != **value)
    {
        let message = format!("`{key}` holds a token or a password, which cannot be swept");
        return Problem::new(
            message,
            "give it one value; if it changes the result, sweep another name and place that, as in `--api_key {account}`",
        )
        .about(key.to_string());
    }
    let subject = spelt_apart.map(|(_, _, other)| other.to_string());
    let message = match spelt_apart {
        Some((key, one, other)) => format!("`{other}` and `{one}` are the same value of `{key}`"),
        None => format!("the run {} is described twice", Value::object(&second.params)),
    };
    let hint = "remove the repeated value; `seeds` runs one point several times";
    Problem { subject, ..Problem::new(message, hint) }
}
