//! Checking that the experiments of a sweep fit together.

use stoker_model::Problem;

use crate::experiment::Experiment;
use crate::only_if::OnlyIf;
use crate::wiring;

/// A study knows its runs by its name.
pub fn check_names(experiments: &[Experiment]) -> Result<(), Problem> {
    let is_shared = |name: &str| experiments.iter().filter(|own| own.name == name).count() > 1;
    match experiments.iter().find(|own| own.is_studied() && is_shared(&own.name)) {
        Some(own @ Experiment { name, .. }) => Err(own.locate(Problem::new(
            format!("several experiments are named `{name}`, so their runs would be compared"),
            "give each that has `search`, `stop_early` or `seeds: auto` a name of its own",
        ))),
        None => Ok(()),
    }
}

/// The top of a file may have a budget for only some of its experiments.
pub fn check_budgets(experiments: &[Experiment]) -> Result<(), Problem> {
    let with_budget = || experiments.iter().filter(|own| own.budget.is_some());
    match with_budget()
        .next()
        .filter(|_| !with_budget().any(|own| own.is_search() || own.adds_seeds()))
    {
        Some(own) => {
            let message = "`budget` is for a search or for `seeds: auto`, and there is none";
            Err(own
                .locate(Problem::new(message, "add one of them, or leave it out").about("budget")))
        }
        None => Ok(()),
    }
}

/// `only_if` may name the parameters of the experiments before.
pub fn check_conditions(experiments: &[Experiment]) -> Result<(), Problem> {
    for experiment in experiments.iter().filter(|own| !own.only_if.is_empty()) {
        let parent = |child: &&Experiment| {
            experiments.iter().find(|own| Some(&own.name) == child.after.as_ref())
        };
        let lineage = std::iter::successors(Some(experiment), parent);
        let keys = Vec::from_iter(lineage.flat_map(wiring::parameter_names));
        let check = |text: &String| OnlyIf::parse(text)?.check_names(keys.iter().map(|key| &**key));
        experiment
            .only_if
            .iter()
            .try_for_each(check)
            .map_err(|problem| experiment.locate(problem))?;
    }
    Ok(())
}

pub fn check_goals(experiments: &[Experiment]) -> Result<(), Problem> {
    let has_goal = |name: &str| {
        experiments.iter().any(|own| own.name == name && own.recipe.metrics.goal.is_some())
    };
    for experiment in experiments.iter().filter(|own| own.top.is_some()) {
        if let Some(parent) = experiment.after.as_ref().filter(|name| !has_goal(name)) {
            let message = format!("`top` needs to know which points of `{parent}` are best");
            let problem =
                Problem::new(message, format!("give `{parent}` a `goal`, such as `max accuracy`"));
            return Err(experiment.locate(problem.about("top")));
        }
    }
    Ok(())
}
