//! Reading the keys of a YAML map.

use std::str::FromStr;

use stoker_model::{Params, Problem};

use crate::yaml::{Entries, Node};

/// A map whose keys are all known. Letter case and `-` for `_` are forgiven.
pub struct Keys<'s>(Entries<'s>);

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

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// A key with no value counts as left out.
    pub fn get(&self, key: &str) -> Option<&Node<'s>> {
        self.0.get(key).map(|entry| &entry.value).filter(|node| !node.is_null())
    }
}

/// An experiment's own keys, over the defaults at the top of its file.
pub struct Layers<'a, 's> {
    pub own: &'a Keys<'s>,
    /// The later ones count before the earlier.
    pub defaults: &'a [&'a Keys<'s>],
}

impl<'s> Layers<'_, 's> {
    pub fn get(&self, key: &str) -> Option<&Node<'s>> {
        self.all().rfind(|keys| keys.has(key))?.get(key)
    }

    pub fn parsed<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        self.get(key).map(|node| node.parsed(parse)).transpose()
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>, Problem> {
        self.get(key).map(|node| node.whole(key)).transpose()
    }

    pub fn text(&self, key: &str) -> Result<Option<String>, Problem> {
        self.parsed(key, |text| Ok(text.to_owned()))
    }

    pub fn texts(&self, key: &str) -> Result<Vec<String>, Problem> {
        let items = self.get(key).map(Node::items).unwrap_or_default();
        items.iter().map(|item| item.text().map(str::to_owned)).collect()
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = &Keys<'s>> {
        self.defaults.iter().copied().chain([self.own])
    }

    /// The defaults, and then the experiment's own.
    pub fn each(&self, key: &str) -> impl Iterator<Item = &Node<'s>> {
        self.all().filter_map(move |keys| keys.get(key))
    }

    /// The entries of all layers' maps, the experiment's own last so that they win.
    pub fn merged(&self, key: &str) -> Result<Entries<'s>, Problem> {
        let mut merged = Entries::new();
        for node in self.each(key) {
            merged.extend(node.entries()?.clone());
        }
        Ok(merged)
    }

    pub fn params(&self, key: &str) -> Result<Params, Problem> {
        let entries = self.merged(key)?.into_iter();
        Ok(entries.map(|(name, entry)| (name.into(), entry.value.value())).collect())
    }
}

/// The items of a list that must have some.
pub fn listed<'a, 's>(node: &'a Node<'s>, key: &str) -> Result<&'a [Node<'s>], Problem> {
    match node.items() {
        [] => Err(node.problem(format!("`{key}` is empty, so nothing would run"), "add a value")),
        items => Ok(items),
    }
}

pub fn truth(text: &str) -> Result<bool, Problem> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err(Problem::new(
            format!("`{text}` is neither true nor false"),
            "write `true` or `false`",
        )),
    }
}
