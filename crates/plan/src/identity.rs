//! A run's id: a hash of what defines its result.
//!
//! Stores find finished runs by id, so what is hashed for an existing kind of run can never change.
//! A new ingredient is hashed only when it is present.

use crate::recipe::{Command, Recipe};
use crate::run::RunId;
use crate::value::{Params, Value};

#[derive(Clone)]
pub struct Identity(blake3::Hasher);

impl Identity {
    /// The part that all runs of a recipe share.
    pub fn of(recipe: &Recipe) -> Self {
        let mut identity = Self(blake3::Hasher::new());
        match &recipe.command {
            Command::Words(words) => {
                words.iter().for_each(|word| identity.add("word", &word.canonical()));
            }
            Command::Shell(script) => identity.add("shell", script),
        }
        identity.add("style", recipe.style.name());
        identity.add("env", &Value::Map(recipe.env.clone().into()).canonical());
        identity.add("cwd", &recipe.cwd);
        if let Some(ranks) = recipe.ranks {
            identity.add("ranks", &ranks.to_string());
        }
        // One card a rank is the default, and none is the same run on another machine.
        if let Some(gpus) = recipe.gpus.filter(|&gpus| gpus > recipe.ranks.unwrap_or(1)) {
            identity.add("gpus", &gpus.to_string());
        }
        identity
    }

    pub fn add(&mut self, label: &str, text: &str) {
        for part in [label, text] {
            self.0.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
        }
    }

    pub fn add_params(&mut self, params: &Params, recipe: &Recipe) {
        let mut sorted: Vec<_> = params.iter().collect();
        sorted.sort_unstable_by_key(|(key, _)| *key);
        for (key, value) in sorted {
            self.add(if recipe.hidden.contains(key) { "hidden" } else { "key" }, key);
            self.add("value", &value.canonical());
        }
    }

    /// The id of the run that has `repeat` equal ones before it.
    pub fn id(&self, repeat: u32) -> RunId {
        if repeat == 0 {
            return RunId::from_hash(&self.0.finalize());
        }
        let mut repeated = self.clone();
        repeated.add("repeat", &repeat.to_string());
        repeated.id(0)
    }
}
