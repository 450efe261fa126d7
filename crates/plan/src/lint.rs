//! Checks on a whole experiment, once the flags have been applied to it.

use stoker_command::{RankLauncher, shell};
use stoker_host::bad_glob;
use stoker_metrics::regex;
use stoker_model::{Command, Problem, Recipe, Test};
use stoker_search::{Budget, Distribution};

use crate::clashes;
use crate::experiment::Experiment;
use crate::seeds::Seeds;

const MAX_RANKS: u32 = 4096;
const MAX_SEARCHED: usize = 100;
const MAX_SEARCHES: usize = 1000;

pub fn check(experiment: &Experiment, warnings: &mut Vec<Problem>) -> Result<(), Problem> {
    let recipe = &experiment.recipe;
    let words = recipe.command.words();
    check_command(experiment, &words)?;
    check_ranks(recipe, &words)?;
    check_nodes(recipe)?;
    check_slurm(recipe)?;
    stoker_metrics::check_patterns(&recipe.metrics)?;
    check_auto_seeds(experiment)?;
    check_study(experiment)?;
    if experiment.count == Some(0) || experiment.count.is_none() && !experiment.random.is_empty() {
        let hint = "add `count: 20`, or `--count 20`";
        return Err(Problem::new("`random` needs a `count` of draws, from 1", hint).about("random"));
    }
    if let Some(key) = recipe.hidden.iter().find(|key| !is_parameter(experiment, key)) {
        let keys = experiment.params.keys().chain(experiment.grid.keys()).map(|key| &**key);
        return Err(Problem::unknown("hidden parameter", key, keys));
    }
    if let Some(pattern) = &recipe.fail_on {
        regex(pattern)?;
    }
    for pattern in &recipe.expect {
        glob::Pattern::new(pattern).map_err(|error| bad_glob(pattern, &error))?;
    }
    warnings
        .extend(clashes::of_recipe(recipe).into_iter().map(|warning| experiment.locate(warning)));
    Ok(())
}

fn check_auto_seeds(experiment: &Experiment) -> Result<(), Problem> {
    let points = experiment.run_count().saturating_mul(experiment.version_count());
    let may_have_more =
        experiment.is_search() || experiment.checkpoints.is_some() || experiment.top > Some(1);
    let (what, hint) = match experiment.budget {
        _ if !experiment.adds_seeds() => return Ok(()),
        _ if experiment.recipe.metrics.goal.is_none() => (
            "needs to know what is better".into(),
            "add `goal: min val_loss`, or `--goal 'min val_loss'`",
        ),
        _ if experiment.searches_from_others() => (
            "cannot follow a search that comes `after` other runs".into(),
            "add another experiment, with `after`, `top: 3` and `seeds: auto`",
        ),
        _ if points == 1 && !may_have_more => (
            "chooses between points, and there is only one".into(),
            "add a `grid` or `compare`, or give a number of seeds",
        ),
        Some(Budget::Runs(runs)) if runs < points => (
            format!("gives each of the {points} points a run, which is over the `budget`"),
            "raise the `budget`, or use a `search`",
        ),
        _ => return Ok(()),
    };
    Err(Problem::new(format!("`seeds: auto` {what}"), hint).about("seeds"))
}

fn check_study(experiment: &Experiment) -> Result<(), Problem> {
    let Experiment { search, count, budget, .. } = experiment;
    let key = if experiment.is_search() { "search" } else { "stop_early" };
    let refuse =
        |what: &str, hint: &str| Err(Problem::new(format!("`{key}` {what}"), hint).about(key));
    if experiment.is_studied() && experiment.recipe.metrics.goal.is_none() {
        return refuse(
            "needs to know what is better",
            "add `goal: min val_loss`, or `--goal 'min val_loss'`",
        );
    }
    if !experiment.is_search() {
        return Ok(());
    }
    if *count == Some(0) || count.is_none() && budget.is_none() {
        return refuse(
            "needs a `count` of points from 1, or a `budget`",
            "add `count: 40`, or `--count 40`",
        );
    }
    if experiment.seeds.is_some()
        && experiment.recipe.seed_as.as_ref().is_some_and(|key| experiment.varies(key))
    {
        return refuse("cannot have `seeds` while the seed is also swept", "keep one of them");
    }
    if !experiment.random.is_empty() {
        return refuse("cannot stand beside `random`", "move those parameters under `search`");
    }
    if search.len() > MAX_SEARCHED
        || experiment.uncapped_count()
            > MAX_SEARCHES * experiment.seeds.as_ref().map_or(1, Seeds::count)
    {
        return refuse(
            "takes at most 100 parameters, and a grid of 1,000 points",
            "fix some in `params`",
        );
    }
    for (position, (name, parameter)) in search.iter().enumerate() {
        for (other, values) in &parameter.when {
            let problem = match search
                .get_full(other)
                .map(|(at, _, own)| (at < position, &own.distribution))
            {
                None if !experiment.has_key(other) => format!("`{other}`, which is no parameter"),
                Some((false, _)) => format!("`{other}`, which must stand before it"),
                Some((_, Distribution::Real(_))) => {
                    format!("`{other}`, which is no `choice` or `int`")
                }
                Some((_, Distribution::Choice(all)))
                    if !all
                        .iter()
                        .any(|own| Test::OneOf(values.clone()).passes_parameter(&own.0)) =>
                {
                    format!("a value that `{other}` never has")
                }
                _ => continue,
            };
            let hint = "write it like `when: {optimizer: sgd}`";
            return Err(
                Problem::new(format!("the `when` of `{name}` names {problem}"), hint).about("when")
            );
        }
    }
    Ok(())
}

fn is_parameter(experiment: &Experiment, key: &str) -> bool {
    let recipe = &experiment.recipe;
    experiment.has_key(key)
        || experiment.checkpoints.is_some()
        || experiment.takes_best_params()
        || recipe.resume.contains_key(key)
        || recipe.seed_as.as_deref() == Some(key)
}

fn check_command(experiment: &Experiment, words: &[String]) -> Result<(), Problem> {
    if experiment.name.trim().is_empty() {
        return Err(Problem::new("the experiment's name is empty", "give it a `name`"));
    }
    let Some(first) = words.first() else {
        return Err(Problem::new(
            format!("experiment {} has no command", experiment.name),
            "add `command: python train.py`, or give one after `--`",
        ));
    };
    if matches!(experiment.recipe.command, Command::Words(_)) && shell::is_assignment(first) {
        let message = format!("`{first}` sets a variable, and the command runs without a shell");
        let hint = "write `env` before it, put it under `env:`, or add `shell: true`";
        return Err(Problem::new(message, hint).about(first));
    }
    Ok(())
}

fn check_ranks(recipe: &Recipe, words: &[String]) -> Result<(), Problem> {
    let Some(ranks) = recipe.ranks else { return Ok(()) };
    if !(1..=MAX_RANKS).contains(&ranks) {
        let hint = format!("give 1 to {MAX_RANKS}, or leave it out for one plain process");
        return Err(Problem::new(format!("`ranks` cannot be {ranks}"), hint).about("ranks"));
    }
    if let Some(RankLauncher { name: launcher, .. }) = RankLauncher::find(words) {
        return Err(Problem::new(
            format!("`ranks` would start {ranks} of `{launcher}`, which starts ranks itself"),
            format!("use `gpus: {ranks}` instead, or run the script without `{launcher}`"),
        )
        .about("ranks"));
    }
    match recipe.gpus {
        Some(gpus) if gpus > 0 && gpus < ranks => Err(Problem::new(
            format!("{ranks} `ranks` need a GPU each, but `gpus` is {gpus}"),
            "leave `gpus` out, or set it to 0 to run on the CPU",
        )
        .about("ranks")),
        _ => Ok(()),
    }
}

fn check_nodes(recipe: &Recipe) -> Result<(), Problem> {
    let nodes = recipe.nodes.unwrap_or(1);
    let ranks = recipe.ranks.unwrap_or(1);
    if nodes == 0 || !ranks.is_multiple_of(nodes) || !recipe.gpu_count(true).is_multiple_of(nodes) {
        return Err(Problem::new(
            format!("the ranks and the GPUs cannot be spread evenly over {nodes} `nodes`"),
            "`ranks` and `gpus` count those of all nodes together: make them multiples of `nodes`",
        )
        .about("nodes"));
    }
    Ok(())
}

fn check_slurm(recipe: &Recipe) -> Result<(), Problem> {
    let slurm = &recipe.slurm;
    let has_workers = slurm.workers.is_some();
    let (message, hint) = if slurm.cpus.is_some() && slurm.has_option("cpus-per-g") {
        ("Slurm takes `cpus` or the option `cpus-per-gpu`, and not both", "leave one out")
    } else if has_workers && recipe.nodes > Some(1) {
        ("a run on several `nodes` fits no worker", "give it `slurm: {workers: null}`")
    } else if has_workers && slurm.worker_gpus.is_some_and(|gpus| gpus < recipe.gpu_count(true)) {
        (
            "a run with more GPUs than `worker_gpus` fits no worker",
            "raise `worker_gpus`, or lower `gpus`",
        )
    } else {
        return Ok(());
    };
    Err(Problem::new(message, hint).about("slurm"))
}
