//! Telling a run from its siblings in a few words.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stoker_model::{Key, Run, Value};

/// Which parameters vary within each experiment.
pub struct Labels(HashMap<Arc<str>, HashSet<Key>>);

impl Labels {
    pub fn new<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut firsts: HashMap<&str, _> = HashMap::new();
        let mut varying: HashMap<Arc<str>, HashSet<Key>> = HashMap::new();
        for run in runs {
            let own = run.all_params();
            let first = firsts.entry(&run.experiment).or_insert_with(|| own.clone());
            let keys = own.keys().chain(first.keys());
            let differing = keys.filter(|key| own.get(*key) != first.get(*key));
            varying.entry(run.experiment.clone()).or_default().extend(differing.cloned());
        }
        Self(varying)
    }

    /// With its experiment's name first.
    pub fn in_full(&self, run: &Run) -> String {
        format!("{} {}", run.experiment, self.of(run)).trim_end().to_owned()
    }

    /// `lr=1e-4 seed=488`. A run with no siblings shows its first few parameters.
    pub fn of(&self, run: &Run) -> String {
        const ALONE_SHOWN: usize = 4;
        let varying = self.0.get(&run.experiment).filter(|keys| !keys.is_empty());
        let all = run.all_params();
        let shown = all.iter().filter(|(key, value)| match varying {
            Some(keys) => keys.contains(*key),
            None => !matches!(value, Value::Template(_)),
        });
        let mut words: Vec<String> = shown.map(|(key, value)| format!("{key}={value}")).collect();
        if varying.is_none() && words.len() > ALONE_SHOWN {
            words.splice(ALONE_SHOWN.., ["…".to_owned()]);
        }
        if let Some(seed) =
            run.seed.filter(|_| run.recipe.seed_as.is_none() && run.parent.is_none())
        {
            words.push(format!("STOKER_SEED={seed}"));
        }
        words.join(" ")
    }
}
