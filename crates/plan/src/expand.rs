//! From files and flags to the full list of runs.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::experiment::Experiment;
use crate::identity::Identity;
use crate::inputs::Digests;
use crate::overrides::Overrides;
use crate::problem::Problem;
use crate::recipe::Recipe;
use crate::render::Setting;
use crate::run::{Run, RunId};
use crate::value::{Params, Value};
use crate::{lint, read};

pub const MAX_RUNS: usize = 1_000_000;

/// What a user asked for, and where.
pub struct Request<'a> {
    pub files: &'a [PathBuf],
    pub overrides: &'a Overrides,
    /// The folder where the command was typed. Absolute and free of links, as is `store`.
    pub here: &'a Path,
    pub store: &'a Path,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// Each id once, in the order of the files.
    pub runs: Vec<Run>,
    /// Runs that a later experiment describes as well, with that experiment's name.
    pub shared: Vec<(RunId, Arc<str>)>,
    pub warnings: Vec<Problem>,
}

/// Reads, checks and expands everything, so that a mistake anywhere starts no run.
pub fn plan(request: &Request) -> Result<Plan, Problem> {
    let mut warnings = Vec::new();
    let mut experiments = Vec::new();
    for file in request.files {
        experiments.extend(read::experiments(file, request.overrides, &mut warnings)?);
    }
    if request.files.is_empty() {
        experiments.push(read::from_flags(request.overrides)?);
    }
    let mut total = 0usize;
    for experiment in &experiments {
        lint::check(experiment, &mut warnings).map_err(|problem| experiment.locate(problem))?;
        total = total.saturating_add(experiment.run_count());
        if total > MAX_RUNS {
            let hint = "narrow the grid, or split the sweep";
            return Err(
                experiment.locate(Problem::new("more than the limit of 1,000,000 runs", hint))
            );
        }
    }
    let plan = Plan { runs: Vec::with_capacity(total), shared: Vec::new(), warnings };
    let seen = HashMap::with_capacity(total);
    let mut expander = Expander { request, plan, seen, digests: Digests::default() };
    for experiment in &experiments {
        expander.expand(experiment).map_err(|problem| experiment.locate(problem))?;
    }
    Ok(expander.plan)
}

struct Expander<'a> {
    request: &'a Request<'a>,
    plan: Plan,
    seen: HashMap<RunId, Seen>,
    digests: Digests,
}

/// The first run with an id, and how many repeats of it there have been.
struct Seen {
    index: usize,
    repeats: u32,
}

impl Expander<'_> {
    fn expand(&mut self, experiment: &Experiment) -> Result<(), Problem> {
        let cwd = working_folder(self.request.here, &experiment.recipe.cwd)?;
        let relative = pathdiff::diff_paths(&cwd, self.request.store).unwrap_or(cwd.clone());
        let recipe = Recipe { cwd: utf8(&relative)?.to_owned(), ..experiment.recipe.clone() };
        let (shared, recipe) = (Identity::of(&recipe), Arc::new(recipe));
        let name: Arc<str> = experiment.name.as_str().into();
        let setting = Setting::preview(utf8(self.request.store)?, 1);
        let first = self.plan.runs.len();
        for (params, seed) in points(experiment) {
            let (experiment_name, recipe) = (name.clone(), recipe.clone());
            let mut run =
                Run { id: shared.id(0), experiment: experiment_name, recipe, params, seed };
            run.check(&setting)?;
            let identity = self.identify(&run, shared.clone(), experiment, &cwd, &setting)?;
            run.id = identity.id(0);
            let index = self.plan.runs.len();
            match self.seen.entry(run.id) {
                Entry::Vacant(unseen) => _ = unseen.insert(Seen { index, repeats: 0 }),
                Entry::Occupied(mut seen) if experiment.allows_repeats => {
                    seen.get_mut().repeats += 1;
                    run.id = identity.id(seen.get().repeats);
                }
                Entry::Occupied(seen) if seen.get().index >= first => {
                    return Err(same_run(&self.plan.runs[seen.get().index], &run));
                }
                Entry::Occupied(_) => {
                    self.plan.shared.push((run.id, run.experiment));
                    continue;
                }
            }
            self.plan.runs.push(run);
        }
        let appended = self.plan.runs.get(first).and_then(|run| run.first_appended(&setting));
        let stray = appended.and_then(|word| lint::stray_parameters(&recipe.command, &word));
        self.plan.warnings.extend(stray.map(|warning| experiment.locate(warning)));
        Ok(())
    }

    fn identify(
        &mut self,
        run: &Run,
        mut identity: Identity,
        experiment: &Experiment,
        cwd: &Path,
        setting: &Setting,
    ) -> Result<Identity, Problem> {
        identity.add_params(&run.params, &run.recipe);
        if let Some(seed) = run.seed {
            identity.add("seed", &seed.to_string());
        }
        let mut digests = Vec::new();
        for input in &experiment.inputs {
            digests.push(self.digests.of(cwd, &run.fill(input, setting)?)?.to_owned());
        }
        digests.sort_unstable();
        digests.iter().for_each(|digest| identity.add("input", digest));
        Ok(identity)
    }
}

/// Every set of parameters with its seed: cases slowest, then the grid in order, seeds fastest.
fn points(experiment: &Experiment) -> impl Iterator<Item = (Params, Option<u64>)> {
    let axes: Vec<_> = experiment.grid.iter().map(|(key, axis)| (key, axis.to_vec())).collect();
    let seeds = experiment.seeds.as_ref().map(|seeds| seeds.to_vec());
    let total = experiment.run_count();
    (0..total).map(move |index| {
        let mut stride = total;
        let mut pick = |choices: usize| {
            stride /= choices;
            index / stride % choices
        };
        let mut params = experiment.params.clone();
        if !experiment.cases.is_empty() {
            params.extend(experiment.cases[pick(experiment.cases.len())].clone());
        }
        for (key, values) in &axes {
            params.insert((*key).clone(), values[pick(values.len())].clone());
        }
        let seed_key = experiment.recipe.seed_as.as_ref();
        let seed = seeds.as_ref().map(|seeds| seeds[pick(seeds.len())]);
        if let Some((key, seed)) = seed_key.zip(seed) {
            params.insert(key.clone(), Value::integer(seed));
        }
        // A seed that the user sweeps by hand is still the run's seed.
        let seed = seed.or_else(|| params.get(seed_key?)?.as_i64()?.try_into().ok());
        (params, seed)
    })
}

fn same_run(first: &Run, second: &Run) -> Problem {
    let spelt_apart = first.params.iter().find_map(|(key, value)| {
        Some((key, value, second.params.get(key).filter(|other| *other != value)?))
    });
    let message = match spelt_apart {
        Some((key, one, other)) => format!("`{other}` and `{one}` are the same value of `{key}`"),
        None => format!("the run {} is described twice", Value::object(&second.params)),
    };
    Problem::new(message, "remove the repeated value; `seeds` runs one point several times")
}

fn working_folder(here: &Path, cwd: &str) -> Result<PathBuf, Problem> {
    let in_home = cwd.strip_prefix("~/").zip(std::env::home_dir());
    let path = in_home.map_or_else(|| here.join(cwd), |(rest, home)| home.join(rest));
    path.canonicalize().ok().filter(|path| path.is_dir()).ok_or_else(|| {
        Problem::new(
            format!("the working folder `{cwd}` does not exist"),
            format!("`cwd` is taken from {}", here.display()),
        )
    })
}

fn utf8(path: &Path) -> Result<&str, Problem> {
    path.to_str().ok_or_else(|| {
        Problem::new(format!("the path {} is not UTF-8", path.display()), "rename the folder")
    })
}
