//! What one `stoker run` asked for, in a form that needs its files no longer.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use stoker_model::{
    Code, Params, Parent, Plan, Problem, Recipe, Run, RunId, StorePaths, StoredRun, Study, Unmade,
    Value, placeholder, utf8,
};
use stoker_view::Seen;

use crate::design::Design;
use crate::expand::{Choice, Expander, nothing_allowed};
use crate::experiment::Experiment;
use crate::inputs::Digests;
use crate::relations::{check_budgets, check_conditions, check_goals, check_names};
use crate::remarks::Remarks;
use crate::request::Request;
use crate::seeds::Seeds;
use crate::{compare, lint, order, outline, read, repeats, stop_if, wiring};

/// How many points of a search are checked before it starts.
const SAMPLES: usize = 32;

/// Gives the stored runs of an experiment.
pub type Known<'a> = &'a dyn Fn(&str) -> Result<Vec<StoredRun>, Problem>;

/// Experiments, with parents before their children. Stored as JSON: new fields need a default.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sweep {
    experiments: Vec<Experiment>,
    #[serde(skip)]
    remarks: Remarks,
}

/// An experiment that follows the `count` best points `of` another.
pub struct Top<'a> {
    pub of: &'a str,
    /// The seeds that this sweep gives the other experiment.
    pub seeds: Vec<u64>,
    pub count: usize,
    /// If it has any, it follows one run of each point, and not all.
    pub own_seeds: Vec<u64>,
    /// It runs those points again, and so needs nothing from their folders.
    pub is_repeat: bool,
}

/// What a search or `seeds: auto` has chosen to run next.
pub enum Addition<'a> {
    Point(Choice),
    /// In a search that comes after other runs. It has the parent and the seed of this run.
    PointLike(&'a Run, Params),
    /// A further seed of this run's point.
    Seed(&'a Run, u64),
}

impl Sweep {
    /// Reads and checks the files and the flags.
    pub fn read(request: &Request) -> Result<Self, Problem> {
        let mut remarks = Remarks::default();
        let mut experiments = Vec::new();
        for file in request.files {
            experiments.extend(read::experiments(file, request, &mut remarks)?);
        }
        if request.files.is_empty() {
            experiments.push(read::from_flags(request.overrides)?);
        }
        for experiment in &mut experiments {
            compare::default_seeds(experiment, &mut remarks);
            experiment.recipe.is_studied = experiment.compares_curves();
            experiment.recipe.adds_seeds = experiment.adds_seeds();
            stop_if::name_metrics(&mut experiment.recipe)
                .map_err(|problem| experiment.locate(problem))?;
            lint::check(experiment, &mut remarks.warnings)
                .map_err(|problem| experiment.locate(problem))?;
        }
        check_names(&experiments)?;
        if request.overrides.search_seed.is_some() && !experiments.iter().any(Experiment::is_search)
        {
            let hint = "add `--search lr=log_uniform:1e-5,1e-2`, or leave it out";
            return Err(Problem::new("`--search-seed` is for a search, and there is none", hint));
        }
        check_budgets(&experiments)?;
        let is_counted = |own: &Experiment| {
            own.is_search() || !own.random.is_empty() || own.recipe.wandb.is_some()
        };
        if request.overrides.count.is_some() && !experiments.iter().any(is_counted) {
            let message = "`--count` has no search or random draws to count, and changes nothing";
            remarks.warnings.push(Problem::new(message, "for repeats, use `--seeds`"));
        }
        let mut experiments = order::parents_first(experiments)?;
        check_goals(&experiments)?;
        check_conditions(&experiments)?;
        for experiment in &mut experiments {
            let cwd = working_folder(request.here, &experiment.recipe.cwd)
                .map_err(|problem| experiment.locate(problem))?;
            let relative = pathdiff::diff_paths(&cwd, request.store).unwrap_or(cwd);
            experiment.recipe.cwd = utf8(&relative)?.to_owned();
        }
        remarks.notes.extend(experiments.iter().find_map(|own| own.seeds.as_ref()?.note()));
        repeats::settle(&mut experiments)?;
        outline::add_outlines(&mut experiments);
        wiring::wire(&mut experiments, request.store, &mut remarks)?;
        if experiments.len() > 1 {
            let names = Arc::from_iter(experiments.iter().map(|own| own.name.clone()).unique());
            experiments.iter_mut().for_each(|own| own.recipe.sweep = Arc::clone(&names));
        }
        compare::add_revisions(&mut experiments)?;
        let timings = experiments.iter().filter(|own| own.recipe.gpus != Some(0));
        remarks.notes.extend(
            timings
                .filter_map(|own| own.recipe.metrics.timing())
                .unique()
                .map(|name| format!("`{name}` is a time or a speed, so no run shares a GPU")),
        );
        Ok(Self { experiments, remarks })
    }

    /// Gives each version that is compared with its sources, and reads its program there. `freeze`
    /// gets the experiment's name and the version's recipe. Call it before the runs are planned.
    pub fn freeze_revisions<E: From<Problem>>(
        &mut self,
        store: &StorePaths,
        mut freeze: impl FnMut(&str, &Recipe) -> Result<(Code, Seen), E>,
    ) -> Result<(), E> {
        for Experiment { name, revisions, .. } in &mut self.experiments {
            for recipe in revisions {
                let (code, files) = freeze(name, recipe)?;
                recipe.frozen = Some(code.into());
                wiring::rewire(recipe, &store.cwd(recipe), &files).map_err(|problem| {
                    let version = recipe.revision.as_deref().unwrap_or_default();
                    Problem { message: format!("in `{version}`, {}", problem.message), ..problem }
                })?;
            }
        }
        Ok(())
    }

    pub fn compares_versions(&self) -> bool {
        self.experiments.iter().any(|own| !own.revisions.is_empty())
    }

    /// For each experiment, the words that its runs may get, also those that are yet to be made.
    pub fn words(&self) -> impl Iterator<Item = (&Recipe, Vec<String>)> {
        self.experiments.iter().map(|own| (&own.recipe, own.words()))
    }

    /// All the runs that can be made now. Each is checked, so a mistake anywhere starts none.
    pub fn plan(&self, store: &StorePaths) -> Result<Plan, Problem> {
        self.plan_from(store, &|_| Ok(Vec::new()))
    }

    /// The same, where a search has the runs that it has made before, or else its first.
    pub fn plan_from(&self, store: &StorePaths, known: Known) -> Result<Plan, Problem> {
        let mut digests = Digests::default();
        let mut expander = Expander::new(store, &mut digests);
        let mut studies = Vec::new();
        for (position, experiment) in self.experiments.iter().enumerate() {
            let locate = |problem| experiment.locate(problem);
            let study = experiment.is_studied().then(|| self.study(position, &mut expander));
            let study = study.transpose().map_err(locate)?;
            match study
                .as_ref()
                .filter(|_| experiment.is_search() && !experiment.searches_from_others())
            {
                Some(study) => {
                    begin_search(experiment, study, known, &mut expander).map_err(locate)?
                }
                None => self.expand(position, &mut expander)?,
            }
            expand_known(experiment, known, &mut expander).map_err(locate)?;
            if experiment.is_search() || experiment.adds_seeds() {
                expander.add_unmade([Unmade {
                    waits_for_siblings: false,
                    ..self.unmade(position, None)
                }]);
            }
            studies.extend(study);
        }
        let mut plan = Plan { studies, ..expander.finish() };
        plan.warnings.splice(..0, self.remarks.warnings.clone());
        plan.notes.clone_from(&self.remarks.notes);
        plan.sites.clone_from(&self.remarks.sites);
        Ok(plan)
    }

    fn study(&self, position: usize, expander: &mut Expander) -> Result<Study, Problem> {
        let experiment = &self.experiments[position];
        let setup = expander.setup(experiment)?;
        Ok(Study { position, experiment: experiment.name.as_str().into(), setup })
    }

    pub fn design(&self, study: &Study) -> Result<Design, Problem> {
        Design::of(self.experiment(study.position)?)
    }

    /// A run that was chosen by the results so far, and all that come after it.
    pub fn add(
        &self,
        position: usize,
        addition: Addition,
        store: &StorePaths,
        digests: &mut Digests,
    ) -> Result<Plan, Problem> {
        let (mut expander, experiment) =
            (Expander::new(store, digests), self.experiment(position)?);
        match addition {
            Addition::Point(choice) => expander.expand_chosen(experiment, vec![choice]),
            Addition::PointLike(run, params) => expander.expand_like(experiment, run, params),
            Addition::Seed(run, seed) => expander.expand_seeds(experiment, &[(run, seed)]),
        }?;
        self.expand_after(position, expander, &|_| Ok(Vec::new()))
    }

    fn experiment(&self, position: usize) -> Result<&Experiment, Problem> {
        let missing =
            || Problem::new("the stored sweep has no such experiment", "run its file again");
        self.experiments.get(position).ok_or_else(missing)
    }

    /// The runs that follow a parent which has finished, and all that come after them.
    pub fn follow_up(
        &self,
        position: usize,
        parent: &Run,
        store: &StorePaths,
        digests: &mut Digests,
        known: Known,
    ) -> Result<Plan, Problem> {
        let (mut expander, experiment) =
            (Expander::new(store, digests), self.experiment(position)?);
        expander.expand(experiment, vec![Parent::of(parent).into()])?;
        expand_known(experiment, known, &mut expander)?;
        self.expand_after(position, expander, known)
    }

    /// Set if the experiment at this position follows only the best points.
    pub fn top(&self, position: usize) -> Option<Top<'_>> {
        let experiment = self.experiments.get(position)?;
        let of = experiment.after.as_deref()?;
        Some(Top {
            of,
            seeds: self.experiments.iter().find(|own| own.name == of)?.own_seeds(),
            count: experiment.top?,
            own_seeds: experiment.seeds.iter().flat_map(Seeds::possible).collect(),
            is_repeat: experiment.is_repeat,
        })
    }

    /// An experiment that follows only the best points of this run's.
    pub fn follower_of_best(&self, parent: &Run) -> Option<&str> {
        let mut children =
            self.experiments.iter().filter(|own| own.after.as_deref() == Some(&parent.experiment));
        children.find(|own| own.top.is_some()).map(|own| own.name.as_str())
    }

    /// The follow-ups of a run that is to be done again. It is not ranked anew, since it would be alone.
    pub fn follow_ups_of(&self, parent: &Run) -> Vec<Unmade> {
        let follows = |own: &Experiment| {
            own.after.as_deref() == Some(&parent.experiment)
                && own.top.is_none()
                && own.checkpoints.is_some()
        };
        let positions = (0..self.experiments.len()).filter(|&at| follows(&self.experiments[at]));
        positions.map(|position| self.unmade(position, Some(parent.id))).collect()
    }

    fn unmade(&self, position: usize, parent: Option<RunId>) -> Unmade {
        let experiment = &self.experiments[position];
        let find = experiment.checkpoints.as_ref().map(|checkpoints| &checkpoints.find);
        let looks_outside =
            find.is_some_and(|find| !placeholder::names(find).any(|name| name == "parent_dir"));
        Unmade {
            position,
            experiment: experiment.name.as_str().into(),
            later: self.names_after(experiment).into(),
            parent,
            waits_for_siblings: experiment.top.is_some() || looks_outside,
        }
    }

    /// Whether it asks for all that another does, if perhaps with other code.
    pub fn includes(&self, other: &Self) -> bool {
        let without_code = |own: &Experiment| {
            let recipe = Recipe { frozen: None, wiring: None, ..own.recipe.clone() };
            serde_json::to_value(Experiment { recipe, revisions: Vec::new(), ..own.clone() }).ok()
        };
        let own = Vec::from_iter(self.experiments.iter().map(without_code));
        other.experiments.iter().all(|other| own.contains(&without_code(other)))
    }

    /// Also those of experiments that have no runs yet.
    pub fn recipes(&self) -> impl Iterator<Item = &Recipe> {
        self.experiments.iter().flat_map(|own| [&own.recipe].into_iter().chain(&own.revisions))
    }

    pub fn recipes_mut(&mut self) -> impl Iterator<Item = &mut Recipe> {
        self.experiments
            .iter_mut()
            .flat_map(|own| [&mut own.recipe].into_iter().chain(&mut own.revisions))
    }

    /// The experiments that come after one, directly or not.
    fn names_after(&self, first: &Experiment) -> Vec<String> {
        let mut names = Vec::new();
        for Experiment { name, after, .. } in &self.experiments {
            if after.as_ref().is_some_and(|after| *after == first.name || names.contains(after)) {
                names.push(name.clone());
            }
        }
        names
    }

    fn expand_after(
        &self,
        first: usize,
        mut expander: Expander,
        known: Known,
    ) -> Result<Plan, Problem> {
        let names = self.names_after(&self.experiments[first]);
        for (position, own) in self.experiments.iter().enumerate().skip(first + 1) {
            if own.after.is_some() && names.contains(&own.name) {
                self.expand(position, &mut expander)?;
                expand_known(own, known, &mut expander)?;
            }
        }
        Ok(expander.finish())
    }

    fn expand(&self, position: usize, expander: &mut Expander) -> Result<(), Problem> {
        let experiment = &self.experiments[position];
        let mut parents = expander.parents_of(experiment);
        if experiment.top.is_some() || experiment.checkpoints.is_some() {
            let blank = self.unmade(position, None);
            expander.add_unmade(
                parents.iter().map(|parent| Unmade { parent: Some(parent.id), ..blank.clone() }),
            );
        }
        if experiment.top.is_some() {
            // A mistake in it must not wait for the end of the search.
            parents.truncate(1);
            expander
                .try_out(experiment, std::mem::take(&mut parents))
                .map_err(|problem| experiment.locate(problem))?;
        }
        expander.expand(experiment, parents).map_err(|problem| experiment.locate(problem))
    }
}

/// Adds the runs that earlier launches have chosen for an experiment, beyond its first ones.
fn expand_known(
    experiment: &Experiment,
    known: Known,
    expander: &mut Expander,
) -> Result<(), Problem> {
    if experiment.is_search() && experiment.searches_from_others() {
        expander.expand_known_points(experiment, &known(&experiment.name)?)?;
    }
    if experiment.adds_seeds() {
        expander.expand_known_seeds(experiment, &known(&experiment.name)?)?;
    }
    Ok(())
}

fn begin_search(
    experiment: &Experiment,
    study: &Study,
    known: Known,
    expander: &mut Expander,
) -> Result<(), Problem> {
    let design = Design::of(experiment)?;
    let mut samples = Vec::new();
    let mut seen = HashSet::new();
    for (group, shared) in design.groups.iter().enumerate() {
        if !seen.insert(Value::canonical_map(shared)) {
            let message = format!(
                "the search for {} is described twice",
                Value::object(&design.label(group))
            );
            return Err(Problem::new(message, "remove the repeated value"));
        }
        let points =
            design.samples(shared, None, SAMPLES.div_ceil(design.groups.len()))?.into_iter();
        samples.extend(points.map(|point| design.run(group, point, design.seeds.first().copied())));
    }
    if samples.is_empty() {
        return Err(nothing_allowed());
    }
    expander.try_out_chosen(experiment, samples.clone())?;

    let earlier = known(&study.experiment)?.into_iter().map(|stored| stored.run);
    let is_further_seed =
        |run: &Run| experiment.adds_seeds() && run.seed != design.seeds.first().copied();
    let is_wanted = |run: &Run| {
        !is_further_seed(run)
            && design.locate(&study.setup, run).is_some_and(|(_, point)| design.holds(run, &point))
    };
    let chosen = Vec::from_iter(
        earlier.filter(|run| is_wanted(run)).map(|run| (run.params.clone(), run.seed)),
    );
    if chosen.is_empty() {
        return expander.expand_chosen(experiment, samples.into_iter().take(1).collect());
    }
    expander.expand_chosen(experiment, chosen)?;
    expander.mark_optional(experiment);
    Ok(())
}

fn working_folder(here: &Path, cwd: &str) -> Result<PathBuf, Problem> {
    let in_home = cwd.strip_prefix("~/").zip(std::env::home_dir());
    let path = in_home.map_or_else(|| here.join(cwd), |(rest, home)| home.join(rest));
    path.canonicalize().ok().filter(|path| path.is_dir()).ok_or_else(|| {
        let hint = format!("`cwd` is taken from {}", here.display());
        Problem::new(format!("the working folder `{cwd}` does not exist"), hint).about(cwd)
    })
}
