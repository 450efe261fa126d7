//! The `code` key, with which a user overrides the choice of sources.

use std::collections::BTreeSet;
use std::path::Path;

use glob::{MatchOptions, Pattern};
use stoker_model::resolve;

use crate::manifest::Snapshot;
use crate::names::{self, Kind};

const BY_NAME: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// Patterns, relative to the project's top. The empty one is the top itself.
#[derive(Default)]
pub struct Globs {
    included: Vec<Pattern>,
    excluded: Vec<Pattern>,
}

/// Those of the patterns that lead out of the project. `folder` is the working folder within it.
pub fn outside<'a>(code: &'a [String], folder: &str) -> impl Iterator<Item = &'a String> {
    let depth = Path::new(folder).iter().count();
    let ups = |path: &str| Path::new(path).iter().filter(|part| *part == "..").count();
    code.iter().filter(move |text| ups(text.strip_prefix('!').unwrap_or(text)) > depth)
}

impl Globs {
    /// The patterns that match nothing, which is probably a mistake.
    pub fn unmatched(&self, snapshot: &Snapshot, root: &Path, store: &Path) -> Vec<&str> {
        let is_used = |pattern| {
            snapshot.files.keys().any(|name| covers(std::slice::from_ref(pattern), name))
                || files_matching(pattern, root, store).next().is_some()
        };
        self.included.iter().filter(|pattern| !is_used(pattern)).map(Pattern::as_str).collect()
    }

    /// `folder` is the working folder within the project. The patterns have been checked.
    pub fn new(code: &[String], folder: &str) -> Self {
        let mut globs = Self::default();
        for text in code {
            let (list, text) = match text.strip_prefix('!') {
                Some(rest) => (&mut globs.excluded, rest),
                None => (&mut globs.included, text.as_str()),
            };
            let path = resolve(Pattern::escape(folder).into(), Path::new(text));
            list.extend(Pattern::new(&path.to_string_lossy()));
        }
        globs
    }

    /// Whether the usual choice may take this name, or name it as left out.
    pub fn allows(&self, name: &str) -> bool {
        (self.included.is_empty() || covers(&self.included, name)) && !covers(&self.excluded, name)
    }

    /// The files that a pattern matches itself, which are sources whatever they are.
    pub fn matched_files(&self, root: &Path, store: &Path) -> BTreeSet<String> {
        let found = self.included.iter().flat_map(|pattern| files_matching(pattern, root, store));
        found.filter(|name| !covers(&self.excluded, name)).collect()
    }
}

/// A wildcard is never meant to take secrets or bytecode.
fn files_matching(pattern: &Pattern, root: &Path, store: &Path) -> impl Iterator<Item = String> {
    let pattern = pattern.as_str();
    let is_wild = pattern.contains(['*', '?', '[']);
    // To the library, `**` at the end means folders only.
    let rest = if pattern.ends_with("**") { "/*" } else { "" };
    let full = format!("{}/{pattern}{rest}", Pattern::escape(&root.to_string_lossy()));
    let paths = glob::glob_with(&full, BY_NAME).into_iter().flatten().flatten();
    paths
        .filter(move |path| !path.starts_with(store) && (path.is_symlink() || path.is_file()))
        .filter_map(move |path| Some(path.strip_prefix(root).ok()?.to_str()?.to_owned()))
        .filter(move |name| {
            !is_wild || names::kind(name) != Kind::Secret && !name.contains("__pycache__")
        })
}

/// Whether a pattern matches the name or a folder above it.
fn covers(patterns: &[Pattern], name: &str) -> bool {
    let options = MatchOptions { require_literal_leading_dot: false, ..BY_NAME };
    patterns.iter().any(|pattern| {
        Path::new(name).ancestors().any(|path| pattern.matches_path_with(path, options))
    })
}
