//! A point: the runs that differ only in their seed.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use stoker_model::{CODE, Input, Key, Params, Parent, Recipe, Run, Value, without_logins};

/// The key that says how the seed reaches the trainer.
pub(crate) const SEED_CARRIER: &str = "(seed)";

/// All that defines a run's result, except the value of its seed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Point {
    /// Placeholders are left unfilled, so a value built from the seed is the same in every run.
    pub params: Params,
    /// The command, the environment, the data and the like, under keys in brackets.
    pub setup: Params,
    /// Whether and how the seed reaches the trainer, and which parameters do not.
    pub passing: Params,
}

/// Equal for equal points, however their values are spelt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PointKey(blake3::Hash);

/// The seed of a run, together with the seeds of the runs that it comes after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Seed(pub u64);

/// Gives runs their points. It numbers the versions of the data in the order in which it meets them.
#[derive(Default)]
pub struct Points {
    /// The digests of each input, by the recipe's shared inputs and the input's pattern.
    versions: HashMap<(Option<String>, String), Vec<String>>,
    /// Neighbouring runs mostly share a recipe, whose setup is slow to work out.
    last_setup: Option<(Arc<Recipe>, Params)>,
}

/// A run, or a run that it comes after.
struct Generation<'a> {
    params: &'a Params,
    seed: Option<u64>,
    hidden: &'a [Key],
    inputs: &'a [Input],
}

impl Point {
    pub fn key(&self) -> PointKey {
        PointKey::of(&[&self.params, &self.setup, &self.passing])
    }

    pub fn into_params(self) -> Params {
        self.params.into_iter().chain(self.setup).chain(self.passing).collect()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&Key, &Value)> {
        self.params.iter().chain(&self.setup).chain(&self.passing)
    }
}

impl PointKey {
    /// A seed that stands for `seed` at this point alone.
    pub(crate) fn with_seed(self, seed: Option<Seed>) -> Seed {
        Seed(BuildHasherDefault::<DefaultHasher>::new().hash_one((self, seed)))
    }

    pub fn of_run(run: &Run) -> Self {
        Points::default().of(run).key()
    }

    /// All seeds of a parent's point have the same key, as far as its children can tell.
    pub(crate) fn of_parent(parent: &Parent) -> Self {
        let run = Run { parent: Some(parent.clone().into()), ..Run::default() };
        Self::of(&[&defining_params(&run), &parent.setup])
    }

    /// The key of a point that has these sets of values, and no others.
    pub fn of(parts: &[&Params]) -> Self {
        let spelling = String::from_iter(parts.iter().map(|part| Value::canonical_map(part)));
        Self(blake3::hash(spelling.as_bytes()))
    }
}

impl Seed {
    pub fn of(run: &Run) -> Option<Self> {
        let mut seeds = Vec::from_iter(generations(run).filter_map(|own| own.seed));
        // A child that has taken its parent's seed has no second one.
        seeds.dedup();
        let training = run.recipe.training.as_ref().and_then(|key| run.params.get(key));
        seeds.extend(
            training.map(|path| BuildHasherDefault::<DefaultHasher>::new().hash_one(path.text())),
        );
        let mix = |all: u64, seed| all.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(seed);
        seeds.into_iter().reduce(mix).map(Self)
    }
}

impl Points {
    pub fn of(&mut self, run: &Run) -> Point {
        self.last_setup.take_if(|(recipe, _)| !Arc::ptr_eq(recipe, &run.recipe));
        let (_, setup) =
            self.last_setup.get_or_insert_with(|| (run.recipe.clone(), run.recipe.setup()));
        let mut setup = setup.clone();
        setup.extend(run.parents_setup());
        setup.extend(self.data_version(run).map(|version| ("(data)".into(), version)));
        Point { params: defining_params(run), setup, passing: passing(run) }
    }

    /// A digest would not do, since an input such as `split-{seed}.txt` has one for each seed.
    fn data_version(&mut self, run: &Run) -> Option<Value> {
        let mut inputs = Vec::from_iter(generations(run).flat_map(|own| own.inputs));
        inputs.sort_by_key(|input| &input.pattern);
        let mut numbers = Vec::new();
        for Input { pattern, digest, .. } in inputs {
            let key = (run.recipe.inputs.clone(), pattern.clone());
            let known = self.versions.entry(key).or_default();
            let position = known.iter().position(|other| other == digest).unwrap_or(known.len());
            known.extend((position == known.len()).then(|| digest.clone()));
            numbers.push((position + 1).to_string());
        }
        (!numbers.is_empty()).then(|| Value::literal(&numbers.join("/")))
    }
}

fn generations(run: &Run) -> impl Iterator<Item = Generation<'_>> {
    let own = Generation {
        params: &run.params,
        seed: run.seed,
        hidden: &run.recipe.hidden,
        inputs: run.inputs.as_deref().unwrap_or_default(),
    };
    [own].into_iter().chain(run.ancestors().map(|parent| Generation {
        params: &parent.params,
        seed: parent.seed,
        hidden: &parent.hidden,
        inputs: parent.inputs.as_deref().unwrap_or_default(),
    }))
}

/// The parameters of a run and of its ancestors, without the seed, logins and the paths of checkpoints.
pub(crate) fn defining_params(run: &Run) -> Params {
    let mut params = run.all_params().into_owned();
    params.retain(|key, _| !run.is_incidental(key));
    match without_logins(&params) {
        Cow::Owned(masked) => masked,
        Cow::Borrowed(_) => params,
    }
}

fn passing(run: &Run) -> Params {
    let carrier = |Generation { params, seed, .. }: Generation<'_>| -> Key {
        let Some(seed) = seed else { return "none".into() };
        let carries = |(key, value): &(&Key, &Value)| {
            run.is_incidental(key) && value.as_i64() == i64::try_from(seed).ok()
        };
        params.iter().find(carries).map_or_else(|| "STOKER_SEED".into(), |(key, _)| key.clone())
    };
    let mut carriers = Vec::from_iter(generations(run).map(carrier));
    carriers.dedup();
    let mut hidden = Vec::from_iter(generations(run).flat_map(|own| {
        own.hidden
            .iter()
            .filter(move |key| own.params.contains_key(*key) && ***key != *CODE)
            .cloned()
    }));
    hidden.sort();
    let entries = [(SEED_CARRIER, carriers.join(" after ")), ("(hidden)", hidden.join(" "))];
    let present = entries.into_iter().filter(|(_, text)| !text.is_empty());
    present.map(|(key, text)| (key.into(), Value::Text(text.into()))).collect()
}
