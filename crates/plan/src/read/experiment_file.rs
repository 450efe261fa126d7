//! Experiment files, in YAML or JSON.

use std::rc::Rc;
use std::str::FromStr;

use crate::axis::Axis;
use crate::experiment::Experiment;
use crate::problem::Problem;
use crate::recipe::Command;
use crate::seeds::Seeds;
use crate::shell;
use crate::source::Source;
use crate::units::{parse_mib, parse_timeout};
use crate::value::{Key, Params, Value};
use crate::yaml::{Entries, Kind, Node};

const KEYS: [&str; 22] = [
    "name", "command", "shell", "params", "grid", "cases", "seeds", "seed_as", "hidden", "style",
    "gpus", "ranks", "memory", "env", "cwd", "timeout", "retries", "priority", "inputs", "resume",
    "fail_on", "expect",
];

pub fn read(source: &Rc<Source>, root: &Node) -> Result<Vec<Experiment>, Problem> {
    let top = Keys::of(root, &[&KEYS[..], &["experiments"]].concat())?;
    let Some(list) = top.get("experiments") else {
        return Ok(vec![experiment(source, root, &Layers { own: &top, defaults: None })?]);
    };
    let stem = top.get("name").map_or(Ok(source.stem()), Node::text)?;
    let mut experiments: Vec<Experiment> = Vec::new();
    let mut names = std::collections::HashSet::new();
    for (number, node) in (1..).zip(list.items()) {
        let own = Keys::of(node, &KEYS)?;
        let mut experiment = experiment(source, node, &Layers { own: &own, defaults: Some(&top) })?;
        if own.get("name").is_none() {
            experiment.name = format!("{stem}-{number}");
        }
        if !names.insert(experiment.name.clone()) {
            let message = format!("two experiments are named `{}`", experiment.name);
            return Err(node.problem(message, "give each a name of its own"));
        }
        experiments.push(experiment);
    }
    Ok(experiments)
}

/// A map whose keys are all known. Letter case and `-` for `_` are forgiven.
pub(super) struct Keys<'s>(Entries<'s>);

impl<'s> Keys<'s> {
    pub fn of(node: &Node<'s>, known: &[&str]) -> Result<Self, Problem> {
        let mut keys = Entries::new();
        for (name, entry) in node.entries()? {
            let plain = name.to_lowercase().replace('-', "_");
            if !known.contains(&plain.as_str()) {
                return Err(entry.key.locate(Problem::unknown("key", name, known.iter().copied())));
            }
            if keys.insert(plain, entry.clone()).is_some() {
                return Err(entry.key.problem(format!("`{name}` is given twice"), "keep one"));
            }
        }
        Ok(Self(keys))
    }

    /// A key with no value counts as left out.
    pub fn get(&self, key: &str) -> Option<&Node<'s>> {
        self.0.get(key).map(|entry| &entry.value).filter(|node| !node.is_null())
    }
}

/// An experiment's own keys, over the defaults at the top of its file.
struct Layers<'a, 's> {
    own: &'a Keys<'s>,
    defaults: Option<&'a Keys<'s>>,
}

impl<'s> Layers<'_, 's> {
    fn get(&self, key: &str) -> Option<&Node<'s>> {
        if self.own.0.contains_key(key) { self.own.get(key) } else { self.defaults?.get(key) }
    }

    fn parsed<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        self.get(key).map(|node| node.parsed(parse)).transpose()
    }

    fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>, Problem> {
        self.parsed(key, |text| {
            text.trim().parse().map_err(|_| {
                Problem::new(
                    format!("`{key}` cannot be `{text}`"),
                    "give a whole number, such as 2",
                )
            })
        })
    }

    fn text(&self, key: &str) -> Result<Option<String>, Problem> {
        self.parsed(key, |text| Ok(text.to_owned()))
    }

    fn texts(&self, key: &str) -> Result<Vec<String>, Problem> {
        let items = self.get(key).map(Node::items).unwrap_or_default();
        items.iter().map(|item| item.text().map(str::to_owned)).collect()
    }

    /// The entries of both layers' maps, the experiment's own last so that they win.
    fn merged(&self, key: &str) -> Result<Entries<'s>, Problem> {
        let mut merged = Entries::new();
        for node in self.defaults.into_iter().chain([self.own]).filter_map(|keys| keys.get(key)) {
            merged.extend(node.entries()?.clone());
        }
        Ok(merged)
    }

    fn params(&self, key: &str) -> Result<Params, Problem> {
        let entries = self.merged(key)?.into_iter();
        Ok(entries.map(|(name, entry)| (name.into(), entry.value.value())).collect())
    }
}

fn experiment(source: &Rc<Source>, node: &Node, keys: &Layers) -> Result<Experiment, Problem> {
    let mut experiment = Experiment::new(keys.text("name")?.as_deref().unwrap_or(source.stem()));
    experiment.origin = Some((source.clone(), node.position));
    experiment.inputs = keys.texts("inputs")?;
    let recipe = &mut experiment.recipe;
    if let Some(node) = keys.get("command") {
        recipe.command = command(node, keys.parsed("shell", truth)?.unwrap_or(false))?;
    }
    if let Some(key) = keys.text("seed_as")? {
        recipe.seed_as = (!key.eq_ignore_ascii_case("none")).then(|| key.into());
    }
    recipe.style = keys.parsed("style", str::parse)?.unwrap_or_default();
    recipe.hidden = keys.texts("hidden")?.into_iter().map(Key::from).collect();
    recipe.env = env(&keys.merged("env")?)?;
    recipe.cwd = keys.text("cwd")?.unwrap_or_default();
    recipe.gpus = keys.number("gpus")?;
    recipe.ranks = keys.number("ranks")?;
    recipe.memory_mib = keys.parsed("memory", parse_mib)?;
    recipe.timeout = keys.parsed("timeout", parse_timeout)?;
    recipe.retries = keys.number("retries")?.unwrap_or(0);
    recipe.priority = keys.number("priority")?.unwrap_or(0);
    recipe.resume = keys.params("resume")?;
    recipe.fail_on = keys.text("fail_on")?;
    recipe.expect = keys.texts("expect")?;
    sweep(&mut experiment, keys)?;
    Ok(experiment)
}

/// Reads the keys that make many runs of one.
fn sweep(experiment: &mut Experiment, keys: &Layers) -> Result<(), Problem> {
    experiment.params = keys.params("params")?;
    if let Some(node) = keys.get("cases") {
        experiment.cases =
            listed(node, "cases")?.iter().map(Node::params).collect::<Result<_, _>>()?;
    }
    let own_params = keys.own.get("params").map(Node::entries).transpose()?;
    let inherits_grid = keys.own.get("grid").is_none();
    for (key, entry) in keys.get("grid").map(Node::entries).transpose()?.into_iter().flatten() {
        if inherits_grid && own_params.is_some_and(|params| params.contains_key(key)) {
            continue;
        }
        if experiment.cases.iter().any(|case| case.contains_key(key.as_str())) {
            let message = format!("`{key}` is in both `grid` and `cases`");
            return Err(entry.key.problem(message, "vary it in one of them"));
        }
        experiment.grid.insert(key.as_str().into(), axis(key, &entry.value)?);
    }
    let Some(node) = keys.get("seeds") else { return Ok(()) };
    if let Some(key) = experiment.recipe.seed_as.as_ref().filter(|key| experiment.has_key(key)) {
        let message = format!("`seeds` would overwrite the parameter `{key}`");
        return Err(node.problem(message, "keep one of them, or name another with `seed_as`"));
    }
    experiment.seeds = Some(match &*node.kind {
        Kind::List(items) => {
            let texts: Vec<&str> = items.iter().map(Node::text).collect::<Result<_, _>>()?;
            Seeds::list(texts).map_err(|problem| node.locate(problem))?
        }
        _ => node.parsed(str::parse)?,
    });
    Ok(())
}

/// The items of a list that must have some.
pub(super) fn listed<'a, 's>(node: &'a Node<'s>, key: &str) -> Result<&'a [Node<'s>], Problem> {
    match node.items() {
        [] => Err(node.problem(format!("`{key}` is empty, so nothing would run"), "add a value")),
        items => Ok(items),
    }
}

fn axis(key: &str, node: &Node) -> Result<Axis, Problem> {
    match &*node.kind {
        Kind::Map(_) => {
            let range = Keys::of(node, &["from", "to", "step"])?;
            let (Some(from), Some(to)) = (range.get("from"), range.get("to")) else {
                let hint = "write it like `{from: 0.0, to: 0.3, step: 0.1}`";
                return Err(node.problem("a range needs `from` and `to`", hint));
            };
            let step = range.get("step").map_or(Ok("1"), Node::text)?;
            Axis::range(from.text()?, to.text()?, step).map_err(|problem| node.locate(problem))
        }
        Kind::Scalar { text, quoted: false } if text.is_empty() || text.contains(',') => {
            let hint = format!("write `{key}: [A, B, C]`; quote a single value that holds a comma");
            Err(node.problem(format!("`{key}` needs a list of values"), hint))
        }
        _ => Ok(Axis::Values(listed(node, key)?.iter().map(Node::value).collect())),
    }
}

fn command(node: &Node, shell: bool) -> Result<Command, Problem> {
    if let Kind::List(words) = &*node.kind {
        if shell {
            let message = "`shell: true` needs the command as one string";
            return Err(node.problem(message, "write it as you would in a terminal"));
        }
        return Ok(Command::from_words(
            words.iter().map(Node::text).collect::<Result<Vec<_>, _>>()?,
        ));
    }
    let text = &unfold(shell::without_trailing_comment(node.text()?.trim_start()));
    if shell {
        return Ok(Command::Shell(text.to_owned()));
    }
    if let Some((offset, _)) = shell::bare_chars(text).find(|(_, c)| "&|<>;`".contains(*c)) {
        let operator: String =
            text[offset..].chars().take_while(|c| "&|<>;`".contains(*c)).collect();
        return Err(node.problem(
            format!("`{operator}` needs a shell, and the command runs without one"),
            "add `shell: true`, or quote it if it is part of an argument",
        ));
    }
    let words = shlex::split(text)
        .ok_or_else(|| node.problem("the command leaves a quote open", "close it"))?;
    Ok(Command::from_words(words))
}

/// Joins continued lines. YAML may have folded the line break after a backslash into a space.
fn unfold(command: &str) -> String {
    let mut unfolded = command.to_owned();
    for (at, _) in shell::bare_chars(command) {
        if command[at..].starts_with(" \\ ") || command[at..].starts_with(" \\\n") {
            unfolded.replace_range(at..at + 3, "   ");
        }
    }
    unfolded
}

fn env(entries: &Entries) -> Result<Params, Problem> {
    let mut env = Params::new();
    for (name, entry) in entries {
        if !shell::is_variable_name(name) {
            let message = format!("`{name}` cannot be the name of a variable");
            return Err(entry.key.problem(message, "use letters, digits and `_`"));
        }
        if name == "CUDA_VISIBLE_DEVICES" {
            let message = "`CUDA_VISIBLE_DEVICES` is set for each run, to the cards booked for it";
            return Err(entry.key.problem(message, "limit the cards with `--devices 0,1`"));
        }
        env.insert(name.as_str().into(), Value::quoted(entry.value.text()?));
    }
    Ok(env)
}

fn truth(text: &str) -> Result<bool, Problem> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err(Problem::new(
            format!("`{text}` is neither true nor false"),
            "write `true` or `false`",
        )),
    }
}
