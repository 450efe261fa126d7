//! The `parameters` of a W&B sweep: values, grids and distributions.

use stoker_model::{Key, Problem, Value, is_integer};
use stoker_search::{Base, Distribution, Real};

use crate::axis::Axis;
use crate::experiment::Experiment;
use crate::read::keys::{Keys, listed};
use crate::yaml::Node;

const PARAMETER_KEYS: [&str; 12] = [
    "value",
    "values",
    "probabilities",
    "distribution",
    "min",
    "max",
    "q",
    "mu",
    "sigma",
    "a",
    "b",
    "parameters",
];
const DISTRIBUTIONS: [&str; 18] = [
    "constant",
    "categorical",
    "categorical_w_probabilities",
    "int_uniform",
    "uniform",
    "q_uniform",
    "log_uniform",
    "q_log_uniform",
    "log_uniform_values",
    "q_log_uniform_values",
    "inv_log_uniform",
    "inv_log_uniform_values",
    "normal",
    "q_normal",
    "log_normal",
    "q_log_normal",
    "beta",
    "q_beta",
];

pub fn add(
    node: &Node,
    outer: &[Key],
    is_grid: bool,
    experiment: &mut Experiment,
    warnings: &mut Vec<Problem>,
) -> Result<(), Problem> {
    for (name, entry) in node.entries()? {
        let node = &entry.value;
        let path = [outer, &[name.as_str().into()]].concat();
        let keys = Keys::of(node, &PARAMETER_KEYS)?;
        let key = Key::from(path.join("."));
        if let Some(inner) = keys.get("parameters") {
            add(inner, &path, is_grid, experiment, warnings)?;
            continue;
        }
        if path.len() > 1 {
            experiment.recipe.wandb.get_or_insert_default().nested.push(path);
        }
        // Every key is a parameter first, so that the flags keep the file's order.
        experiment.params.insert(key.clone(), keys.get("value").map_or(Value::Null, Node::data));
        match keys.has("value") {
            true => {}
            false if is_grid => _ = experiment.grid.insert(key.clone(), axis(&key, &keys, node)?),
            false => _ = experiment.random.insert(key.clone(), distribution(&key, &keys, node)?),
        }
        warnings
            .extend(unused_keys(&key, &keys, node).into_iter().chain(takes_exponents(&key, &keys)));
    }
    Ok(())
}

fn axis(key: &str, keys: &Keys, node: &Node) -> Result<Axis, Problem> {
    let text = |name| keys.get(name).map_or(Ok("1"), Node::text);
    match distribution(key, keys, node)? {
        Distribution::Choice(choices) => {
            Ok(Axis::Values(choices.into_iter().map(|(value, _)| value).collect()))
        }
        Distribution::Int(..) => {
            Axis::range(text("min")?, text("max")?, "1").map_err(|problem| node.locate(problem))
        }
        // W&B makes these with `numpy.arange`, which leaves out the end.
        Distribution::Real(Real { base: Base::Uniform(..), is_log: false, quantum: Some(_) }) => {
            Axis::range_below(text("min")?, text("max")?, text("q")?)
                .map_err(|problem| node.locate(problem))
        }
        Distribution::Real(_) => Err(node.problem(
            format!("`{key}` is continuous, so a grid cannot hold it"),
            "list its `values`, or use `method: random`",
        )),
    }
}

fn distribution(key: &str, keys: &Keys, node: &Node) -> Result<Distribution, Problem> {
    if let Some(values) = keys.get("values") {
        let values = listed(values, key)?;
        let weights = keys.get("probabilities").map(Node::items);
        if weights.is_some_and(|weights| weights.len() != values.len()) {
            return Err(node.problem(
                format!("`{key}` has not as many `probabilities` as `values`"),
                "give one for each",
            ));
        }
        let weight = |index: usize| weights.map_or(Ok(1.0), |weights| weights[index].real());
        let choices =
            values.iter().enumerate().map(|(index, value)| Ok((value.data(), weight(index)?)));
        let choice = Distribution::Choice(choices.collect::<Result<_, Problem>>()?);
        return choice.checked(key).map_err(|problem| node.locate(problem));
    }
    let needed = |name: &str| {
        let hint = "give `value`, `values`, or `min` and `max`";
        keys.get(name).ok_or_else(|| node.problem(format!("`{key}` has no `{name}`"), hint))
    };
    let or = |name, default| keys.get(name).map_or(Ok(default), Node::real);
    let name = match named(keys) {
        Some(name) => name,
        None if is_integer(needed("min")?.text()?) && is_integer(needed("max")?.text()?) => {
            "int_uniform".into()
        }
        None => "uniform".into(),
    };
    let quantum = name.starts_with("q_").then(|| or("q", 1.0)).transpose()?;
    let real = |base, is_log| Ok(Distribution::Real(Real { base, is_log, quantum }));
    let bounds = || Ok::<_, Problem>((needed("min")?.real()?, needed("max")?.real()?));
    let normal =
        || Ok::<_, Problem>(Base::Normal { mean: or("mu", 0.0)?, deviation: or("sigma", 1.0)? });
    let distribution = match name.trim_start_matches("q_") {
        "constant" => return Err(node.problem(format!("`{key}` has no `value`"), "give one")),
        "categorical" | "categorical_w_probabilities" => {
            return Err(node.problem(format!("`{key}` has no `values`"), "list them"));
        }
        "int_uniform" => {
            Ok(Distribution::Int(needed("min")?.whole("min")?, needed("max")?.whole("max")?))
        }
        "uniform" => bounds().and_then(|(low, high)| real(Base::Uniform(low, high), false)),
        "log_uniform" => bounds().and_then(|(low, high)| real(Base::Uniform(low, high), true)),
        "inv_log_uniform" => {
            bounds().and_then(|(low, high)| real(Base::Uniform(-high, -low), true))
        }
        "log_uniform_values" | "inv_log_uniform_values" => {
            bounds().and_then(|(low, high)| real(Base::Uniform(low.ln(), high.ln()), true))
        }
        "normal" => real(normal()?, false),
        "log_normal" => real(normal()?, true),
        "beta" => real(Base::Beta(or("a", 1.0)?, or("b", 1.0)?), false),
        _ => Err(node.locate(Problem::unknown("distribution", &name, DISTRIBUTIONS))),
    };
    let distribution = distribution?.checked(key).map_err(|problem| node.locate(problem))?;
    let reach = match distribution {
        Distribution::Real(Real { base: Base::Uniform(_, high), is_log: true, .. }) => high,
        Distribution::Real(Real { base: Base::Normal { mean, .. }, is_log: true, .. }) => mean,
        _ => 0.0,
    };
    if reach.exp().is_infinite() {
        let message =
            format!("`{key}` would reach e to the power of {reach}, which no number holds");
        let hint = format!(
            "`{name}` takes exponents; to give the values themselves, use `log_uniform_values`"
        );
        return Err(node.problem(message, hint));
    }
    Ok(distribution)
}

fn named(keys: &Keys) -> Option<String> {
    Some(keys.get("distribution")?.text().ok()?.to_lowercase())
}

/// A warning if the bounds of a distribution that takes exponents look like the values themselves.
fn takes_exponents(key: &str, keys: &Keys) -> Option<Problem> {
    let name = named(keys).filter(|name| name.ends_with("log_uniform"))?;
    let (low, high) = (keys.get("min")?.real().ok()?, keys.get("max")?.real().ok()?);
    let sign = if name.starts_with("inv_") { -1.0 } else { 1.0 };
    let [from, to] = [low, high].map(|bound| (sign * bound).exp());
    let message =
        format!("`{name}` takes exponents, so `{key}` lies between {from:.4e} and {to:.4e}");
    let hint = format!("for values from {low} to {high}, write `{name}_values`");
    (low > 0.0).then_some(keys.get("distribution")?.problem(message, hint))
}

/// A warning of the keys that mean nothing to a parameter's distribution.
fn unused_keys(key: &str, keys: &Keys, node: &Node) -> Option<Problem> {
    let name = named(keys).unwrap_or_else(|| "uniform".into());
    let (kind, used): (&str, &[&str]) = match () {
        () if keys.has("value") => ("value", &["value"]),
        () if keys.has("values") => ("values", &["values", "probabilities"]),
        () if name.ends_with("normal") => (&name, &["mu", "sigma"]),
        () if name.ends_with("beta") => (&name, &["a", "b"]),
        () => (&name, &["min", "max"]),
    };
    let is_used = |own: &&str| {
        used.contains(own) || *own == "distribution" || *own == "q" && kind.starts_with("q_")
    };
    let unused =
        Vec::from_iter(PARAMETER_KEYS.into_iter().filter(|own| keys.has(own) && !is_used(own)));
    let message =
        format!("`{kind}` ignores the `{}` of `{key}`, also in W&B", unused.join("` and `"));
    (!unused.is_empty())
        .then(|| node.problem(message, format!("it goes by `{}`", used.join("` and `"))))
}
