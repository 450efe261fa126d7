//! Asking the program of each experiment how its parameters get in.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use stoker_model::placeholder::Piece;
use stoker_model::{
    Inquiry, Key, Params, Problem, Recipe, Style, Value, Wiring, placeholder, resolve,
};
use stoker_search::Distribution;
use stoker_trainer::Site;
use stoker_view::Seen;

use crate::experiment::Experiment;
use crate::remarks::Remarks;

/// A parameter with more texts than this does not choose among files of settings.
const MOST_TEXTS: usize = 64;

/// Parents must come before their children, and each `cwd` be relative to the store.
pub fn wire(
    experiments: &mut [Experiment],
    store: &Path,
    remarks: &mut Remarks,
) -> Result<(), Problem> {
    // The blocks of one file, or the lines of a list, are many experiments with one program.
    let mut known = HashMap::new();
    for at in 0..experiments.len() {
        let (earlier, [own, ..]) = experiments.split_at_mut(at) else { continue };
        let inquiry = inquiry(own, earlier);
        let key = format!("{}{inquiry:?}", own.recipe.cwd);
        if !known.contains_key(&key) {
            let cwd = resolve(store.to_owned(), Path::new(&own.recipe.cwd));
            let wired = stoker_trainer::wire(&inquiry, &cwd, &Seen::default());
            let wired = wired.map_err(|problem| own.locate(problem))?;
            check_ranks(own, &wired.wiring).map_err(|problem| own.locate(problem))?;
            let lines = describe(&wired.sites);
            if !lines.is_empty() && remarks.sites.iter().all(|(_, told)| *told != lines) {
                remarks.sites.push((own.name.clone(), lines));
            }
            known.insert(key.clone(), (Arc::new(wired.wiring), wired.own_values));
        }
        let (wiring, own_values) = &known[&key];
        own.own_setting = own_setting(own, own_values);
        let unknown = own.search.keys().filter(|key| !own.own_setting.contains_key(*key));
        remarks.notes.extend(unknown.filter(|_| !own.own_setting.is_empty()).map(|key| {
            format!("your own value of `{key}` is not known; with it in `params`, the search starts there")
        }));
        own.recipe.wiring = Some(wiring.clone());
    }
    Ok(())
}

/// `params` counts before the command's own words, and those before the program.
fn own_setting(experiment: &Experiment, in_program: &BTreeMap<Key, String>) -> Params {
    let words = experiment.recipe.command.words();
    let words = Vec::from_iter(words.iter().flat_map(|word| word.splitn(2, '=')));
    let value = |key: &Key| {
        let is_its_name = |word: &str| {
            word.trim_start_matches(['-', '+']).replace('-', "_") == key.replace('-', "_")
        };
        let given = words
            .windows(2)
            .rfind(|pair| is_its_name(pair[0]) && !placeholder::is_template(pair[1]));
        let written = given.map(|pair| pair[1]).or(in_program.get(key).map(String::as_str));
        Some((key.clone(), experiment.params.get(key).cloned().or(written.map(value_of))?))
    };
    experiment.search.keys().filter_map(value).collect()
}

/// A program writes `False`, `None` or `50_000` where a sweep has `false`, `null` or `50000`.
fn value_of(written: &str) -> Value {
    let digits = Value::literal(&written.replace('_', ""));
    match Value::unquoted(written) {
        _ if written == "None" => Value::Null,
        Value::Text(_) if digits.as_f64().is_some() => digits,
        Value::Template(_) => Value::literal(written),
        value => value,
    }
}

/// Reads the program of a recipe again, as it is in `files`.
pub fn rewire(recipe: &mut Recipe, cwd: &Path, files: &Seen) -> Result<(), Problem> {
    if let Some(wiring) = &mut recipe.wiring {
        *wiring = stoker_trainer::wire(&wiring.inquiry, cwd, files)?.wiring.into();
    }
    Ok(())
}

fn describe(sites: &[Site]) -> Vec<String> {
    let width = |column: fn(&Site) -> &String| {
        sites.iter().map(|site| column(site).chars().count()).max().unwrap_or(0)
    };
    let (first, second) = (width(|site| &site.subject), width(|site| &site.location));
    let line = |Site { subject, location, how }: &Site| {
        format!("{subject:first$}  {location:second$}  {how}")
    };
    sites.iter().map(line).collect()
}

fn inquiry(own: &Experiment, earlier: &[Experiment]) -> Inquiry {
    let recipe = &own.recipe;
    let parent = |child: &&Experiment| {
        earlier.iter().find(|other| Some(&other.name) == child.after.as_ref())
    };
    let lineage = Vec::from_iter(std::iter::successors(Some(own), parent));
    // A run for one of the best points has that point's parameters too.
    let givers = lineage.iter().take_while_inclusive(|own| own.takes_best_params());
    let mut all = IndexMap::<Key, Vec<Value>>::new();
    for (key, values) in givers.flat_map(|own| values(own)) {
        all.entry(key).or_default().extend(values);
    }

    let words = recipe.command.words();
    let placed = stoker_command::placed_keys(&words);
    let is_kept_off = |key: &Key| {
        recipe.hidden.contains(key) || placed.contains(&key.trim_start_matches(['+', '~', '-']))
    };
    let seed = recipe.seed_as.clone().filter(|_| lineage.iter().any(|own| own.has_seed()));
    let befores = [""].into_iter().chain(words.iter().map(String::as_str));
    let of_command = befores.zip(&words).map(|(before, word)| {
        (if before.starts_with('-') || before.ends_with('>') { before } else { "" }, word.clone())
    });
    let of_params =
        all.iter().flat_map(|(key, values)| values.iter().map(move |value| (key, value)));
    let of_values =
        recipe.env.iter().chain(of_params).filter(|(_, value)| value.any_template(&|_| true));
    let templates =
        Vec::from_iter(of_command.chain(of_values.map(|(key, value)| (&**key, value.to_string()))));
    let is_passed_on =
        |key: &&Key| templates.iter().any(|(label, template)| passes_on(label, template, key));

    let (mut texts, mut wanted) = (IndexMap::<Key, Vec<String>>::new(), Vec::new());
    for (key, values) in &all {
        let leaves = values.iter().flat_map(|value| Value::leaves(key, value));
        for (leaf, value) in leaves
            .map(|(leaf, value)| (leaf, Some(value)))
            .chain(values.is_empty().then(|| (key.clone(), None)))
        {
            if !texts.contains_key(&leaf) && !is_kept_off(key) && Some(key) != seed.as_ref() {
                wanted.push(leaf.clone());
            }
            let known = texts.entry(leaf).or_default();
            let is_new = |own: &&Value| matches!(own, Value::Text(text) if known.len() < MOST_TEXTS && !known.iter().any(|own| **own == **text));
            known.extend(value.filter(is_new).map(Value::to_string));
        }
    }
    let python_path = recipe
        .env
        .get("PYTHONPATH")
        .map(Value::to_string)
        .or_else(|| std::env::var("PYTHONPATH").ok());
    let edited_parent = (lineage.get(1).filter(|parent| parent.recipe.cwd == recipe.cwd))
        .and_then(|parent| parent.recipe.edits());
    Inquiry {
        command: recipe.command.clone(),
        passed_on: wanted.iter().filter(is_passed_on).cloned().collect(),
        is_compared: recipe.metrics.goal.is_some() && wanted.iter().any(|key| own.varies(key)),
        is_seed_placed: seed.as_ref().is_some_and(is_kept_off),
        has_style: recipe.has_style || recipe.style != Style::Flags,
        python_path: python_path.iter().flat_map(|own| own.split(':')).map(PathBuf::from).collect(),
        gpus: recipe.gpu_count(true),
        parent: edited_parent.map(|wiring| Box::new(wiring.inquiry.clone())),
        texts,
        wanted,
        seed,
    }
}

/// Whether a template gives a parameter to the program, and does not only label its output with it.
fn passes_on(label: &str, template: &str, key: &str) -> bool {
    const LABELLING: &str =
        "o out output outputs save log logs result results run runs name tag id comment group exp";
    let is_labelling = |text: &str| {
        let mut words = text.split(|c: char| !c.is_alphabetic());
        text.ends_with('>')
            || words.any(|word| LABELLING.split(' ').any(|own| own.eq_ignore_ascii_case(word)))
    };
    let is_plain = |piece| !matches!(piece, Piece::Text(text) if is_labelling(text));
    // A variable may simply be called what the parameter is, as `NAME` for `name`.
    let is_its_own = label.eq_ignore_ascii_case(key);
    placeholder::names(template).any(|name| name == key)
        && (is_its_own
            || !is_labelling(label) && placeholder::pieces(template).into_iter().all(is_plain))
}

/// A nested parameter has a dotted name for each of its parts.
pub fn parameter_names(experiment: &Experiment) -> Vec<Key> {
    let names = |(key, values): (Key, Vec<Value>)| {
        let leaves = values.iter().flat_map(|value| Value::leaves(&key, value));
        Vec::from_iter(leaves.map(|(name, _)| name).chain([key.clone()]))
    };
    values(experiment)
        .into_iter()
        .flat_map(names)
        .chain(experiment.recipe.seed_as.clone())
        .unique()
        .collect()
}

/// Each parameter, with those of its values that are written out.
fn values(experiment: &Experiment) -> Vec<(Key, Vec<Value>)> {
    let fixed = [&experiment.params, &experiment.recipe.resume]
        .into_iter()
        .chain(&experiment.cases)
        .flatten();
    let fixed = fixed.map(|(key, value)| (key.clone(), vec![value.clone()]));
    let grid = experiment.grid.iter().map(|(key, axis)| (key.clone(), axis.to_vec()));
    let searched = experiment.search.iter().map(|(key, parameter)| (key, &parameter.distribution));
    let drawn =
        experiment.random.iter().chain(searched).map(|(key, distribution)| match distribution {
            Distribution::Choice(choices) => {
                (key.clone(), choices.iter().map(|(value, _)| value.clone()).collect())
            }
            _ => (key.clone(), Vec::new()),
        });
    let checkpoint = experiment.checkpoints.iter().map(|own| (own.key.clone(), Vec::new()));
    fixed.chain(grid).chain(drawn).chain(checkpoint).collect()
}

/// All ranks of a run see the same copies.
fn check_ranks(experiment: &Experiment, wiring: &Wiring) -> Result<(), Problem> {
    let names_rank = |text: &str| placeholder::names(text).any(|name| name.ends_with("rank"));
    let differs = |(key, values): &(Key, Vec<Value>)| {
        wiring.is_only_edited(key) && values.iter().any(|value| value.any_template(&names_rank))
    };
    match values(experiment).into_iter().find(differs) {
        Some((key, _)) => Err(Problem::new(
            format!("`{key}` differs between ranks, and is set in a file that they all read"),
            "let the program take it as an option, or read `RANK`",
        )
        .about(&*key)),
        None => Ok(()),
    }
}
