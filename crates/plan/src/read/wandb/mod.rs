//! Weights & Biases sweep files, run with no account and no network.

mod parameters;
mod scalars;

use std::sync::Arc;

use stoker_command::wandb::{ARGS, is_args_macro};
use stoker_model::{Command, Goal, Metric, Problem, Style, Value, Wandb};
use stoker_search::{Parameter, StopRule};

use super::keys::Keys;
use crate::experiment::{Experiment, StopEarly};
use crate::overrides::Overrides;
use crate::source::Source;
use crate::yaml::Node;

const KEYS: [&str; 18] = [
    "program",
    "command",
    "method",
    "metric",
    "parameters",
    "name",
    "run_cap",
    "early_terminate",
    "metrics",
    // Those of a Launch file.
    "job",
    "image_uri",
    "scheduler",
    // These mean something only to the service.
    "description",
    "project",
    "entity",
    "controller",
    "apiversion",
    "kind",
];
const METHODS: [&str; 3] = ["grid", "random", "bayes"];
pub fn is_sweep(root: &Node) -> bool {
    root.entries().is_ok_and(|keys| keys.keys().any(|key| key.eq_ignore_ascii_case("parameters")))
}

pub fn read(
    source: &Arc<Source>,
    root: &Node,
    overrides: &Overrides,
    warnings: &mut Vec<Problem>,
) -> Result<Experiment, Problem> {
    let keys = Keys::of(root, &KEYS).map_err(|mut problem| {
        problem.hint += "; `parameters` makes this a W&B file, and stoker's own key is `params`";
        problem
    })?;
    let mut experiment = Experiment::new(keys.get("name").map_or(Ok(source.stem()), Node::text)?);
    experiment.origin = Some((source.clone(), root.position));
    experiment.count = keys.get("run_cap").map(|node| node.whole("run_cap")).transpose()?;
    experiment.recipe.style = Style::None;
    experiment.recipe.wandb = Some(Wandb::default());
    experiment.recipe.metrics.goal = keys.get("metric").map(goal).transpose()?;

    let method = keys.get("method").ok_or_else(|| {
        root.problem("the sweep has no `method`", "add `method: grid` or `method: random`")
    })?;
    let name = method.text()?.to_lowercase();
    if name == "custom" {
        let message =
            "`custom` leaves the choice of runs to W&B's `scheduler`, which does not run here";
        return Err(
            method.problem(message, "`method: bayes` with one `metric` is stoker's own search")
        );
    }
    if !METHODS.contains(&name.as_str()) {
        return Err(method.locate(Problem::unknown("method", &name, METHODS)));
    }
    if let Some(parameters) = keys.get("parameters") {
        let parameters = scalars::as_pyyaml_reads(parameters);
        parameters::add(&parameters, &[], name == "grid", &mut experiment, warnings)?;
    }
    for node in keys.get("metrics").map(Node::items).unwrap_or_default() {
        let name = goal(node)?.metric.to_string();
        experiment.recipe.metrics.metrics.push(Metric::named(&name));
    }
    warnings.extend(unused_by_launch(&keys));
    let has_goal = keys.has("metric") || overrides.goal.is_some() || overrides.select.is_some();
    let needs_metric = |node: &Node, what: &str| {
        node.problem(format!("with no `metric`, {what}"), "add one, or give `--goal`")
    };
    if name == "bayes" && has_goal {
        let drawn = std::mem::take(&mut experiment.random).into_iter();
        experiment.search = drawn.map(|(key, own)| (key, Parameter::always(own))).collect();
    } else if name == "bayes" {
        warnings.push(needs_metric(method, "`bayes` is run as a random search"));
    }
    experiment.stop_early = StopEarly::Never;
    match keys.get("early_terminate").map(|node| (node, hyperband(node))) {
        None => {}
        Some((node, _)) if !has_goal => {
            warnings.push(needs_metric(node, "no run is stopped early"))
        }
        Some((_, Ok(rule))) => experiment.stop_early = StopEarly::By(rule),
        Some((_, Err(problem))) => warnings.push(Problem {
            message: format!("{}, so no run is stopped early", problem.message),
            ..problem
        }),
    }
    let has_budget = experiment.is_search() && overrides.budget.is_some();
    if name != "grid" && experiment.count.or(overrides.count).is_none() && !has_budget {
        let message = format!("a `{name}` search has no end without `run_cap`");
        return Err(method.problem(message, "say how many runs with `--count N`"));
    }

    let mut experiment = overrides.apply(experiment);
    experiment.recipe.command = command(&keys, root, overrides)?;
    Ok(experiment)
}

/// W&B's Launch would start these in place of the script in this folder.
fn unused_by_launch(keys: &Keys) -> impl Iterator<Item = Problem> {
    let hint = "the runs use the code in this folder and this shell's Python";
    ["job", "image_uri", "scheduler"].into_iter().filter_map(move |key| {
        Some(keys.get(key)?.problem(format!("`{key}` is for W&B Launch, and is not used"), hint))
    })
}

fn goal(node: &Node) -> Result<Goal, Problem> {
    let keys = Keys::of(node, &["name", "goal", "target", "impute", "impute_while_running"])?;
    let name = keys
        .get("name")
        .ok_or_else(|| node.problem("the metric has no `name`", "add one"))?
        .text()?;
    let direction = keys.get("goal").map_or(Ok("minimize"), Node::text)?;
    format!("{direction} {name}").parse().map_err(|problem| node.locate(problem))
}

/// Its bands count the values of the metric that a run has logged, not steps.
fn hyperband(node: &Node) -> Result<StopRule, Problem> {
    const MOST_BANDS: usize = 100;
    let keys = Keys::of(node, &["type", "min_iter", "max_iter", "s", "eta", "strict"])?;
    let number = |name| keys.get(name).map(Node::real).transpose();
    let eta = number("eta")?.unwrap_or(3.0);
    let bands: Vec<f64> = match (number("max_iter")?.zip(number("s")?), number("min_iter")?) {
        (Some((most, count)), _) => {
            (1..=count.min(MOST_BANDS as f64) as i32).map(|n| most / eta.powi(n)).collect()
        }
        (_, Some(least)) => {
            std::iter::successors(Some(least), |band| Some(band * eta)).take(MOST_BANDS).collect()
        }
        _ => Vec::new(),
    };
    let bands = Vec::from_iter(
        bands.into_iter().filter(|band| (1.0..1e12).contains(band)).map(|band| band as usize),
    );
    let is_hyperband = keys.get("type").map(Node::text).transpose()? == Some("hyperband");
    if !is_hyperband || bands.is_empty() || eta <= 1.0 {
        let hint = "give `type: hyperband`, an `eta` above 1 or none, and `min_iter`, or `max_iter` with `s`";
        return Err(node.problem("`early_terminate` names no point at which to judge", hint));
    }
    Ok(StopRule::Hyperband { bands, eta })
}

/// The command with its fixed macros filled. Those for parameters and variables are left for later.
fn command(keys: &Keys, root: &Node, overrides: &Overrides) -> Result<Command, Problem> {
    let words: Vec<&str> = match keys.get("command") {
        _ if !overrides.command.is_empty() => {
            let appends = overrides.style.is_none()
                && !overrides.command.iter().any(|word| is_args_macro(word));
            overrides.command.iter().map(String::as_str).chain(appends.then_some(ARGS)).collect()
        }
        Some(node) => node.items().iter().map(Node::text).collect::<Result<_, _>>()?,
        None => vec!["${env}", "${interpreter}", "${program}", ARGS],
    };
    let word = |word: &str| {
        let text = match word {
            "${env}" => "/usr/bin/env",
            "${interpreter}" => "python",
            "${program}" => {
                let hint = "add one, or give a command after `--`";
                let missing = || root.problem("the sweep has no `program`", hint);
                keys.get("program").ok_or_else(missing)?.text()?
            }
            _ if word.starts_with("${")
                && word.ends_with('}')
                && !word.starts_with("${envvar:")
                && !is_args_macro(word) =>
            {
                let known = ["${env}", "${interpreter}", "${program}", ARGS, "${args_no_hyphens}"];
                return Err(Problem::unknown("macro", word, known));
            }
            _ => word,
        };
        Ok(Value::foreign(text))
    };
    let located = |problem| keys.get("command").unwrap_or(root).locate(problem);
    Ok(Command::Words(words.into_iter().map(word).collect::<Result<_, _>>().map_err(located)?))
}
