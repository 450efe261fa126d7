//! Finding the files that may be sources, without reading through data sets and environments.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use stoker_host::{Context, Stamp, is_host_limit};

use crate::index::Listing;
use crate::manifest::Omission;
use crate::names::{self, Kind};
use crate::watch::Watch;
use crate::{Result, git};

/// With more files than this that are not code, a folder is taken for a data set.
pub const MANY_FILES: usize = 1000;
/// Once this many subfolders in a row have had no code, the others are taken to be like them.
const MANY_FOLDERS: usize = 20;

#[derive(Clone, Copy)]
pub struct Candidate {
    pub kind: Kind,
    pub is_tracked: bool,
    /// Its folder has the name or the files of one that runs write to.
    pub matches_any_outputs: bool,
}

pub struct Walk<'a> {
    root: &'a Path,
    store: &'a Path,
    known: &'a BTreeMap<String, Listing>,
    /// The listings that are worth remembering.
    pub large_folders: BTreeMap<String, Listing>,
    pub found: BTreeMap<String, Candidate>,
    pub left_out: BTreeMap<String, Omission>,
    pub watch: Watch,
}

/// What a folder holds, with all below it.
#[derive(Default)]
struct Census {
    has_code: bool,
    other_files: usize,
}

impl<'a> Walk<'a> {
    /// Without `is_deep`, only the files directly in `root` are looked at.
    pub fn of(
        root: &'a Path,
        store: &'a Path,
        known: &'a BTreeMap<String, Listing>,
        is_deep: bool,
    ) -> Result<Self> {
        let (large_folders, found, left_out, watch) = Default::default();
        let mut walk = Self { root, store, known, large_folders, found, left_out, watch };
        walk.visit("", &[], false, is_deep)?;
        Ok(walk)
    }

    /// `folder` is empty or ends in a slash. Of the `rules`, later ones win.
    fn visit(
        &mut self,
        folder: &str,
        rules: &[&Gitignore],
        matches_any_outputs: bool,
        is_deep: bool,
    ) -> Result<Census> {
        let path = self.root.join(folder);
        let Some(Listing { files, mut folders, unlisted, has_weights, .. }) =
            self.list(folder, &path)?
        else {
            return Ok(Census::default());
        };
        let has = |wanted: &str| files.iter().chain(&folders).any(|name| name == wanted);
        let is_repository = is_deep && has(".git");
        let mut own_rules =
            if is_repository { self.enter_repository(folder, &path)? } else { Vec::new() };
        own_rules.extend(has(".gitignore").then(|| Gitignore::new(path.join(".gitignore")).0));
        // A submodule is not bound by the rules of the repository around it.
        let inherited = if is_repository { &[] } else { rules };
        let rules: Vec<&Gitignore> = inherited.iter().copied().chain(&own_rules).collect();

        let code_files =
            files.iter().filter(|name| names::by_extension(name) == Kind::Code).count();
        if code_files == 0 && names::is_named_after_tool(folder) {
            return Ok(Census::default());
        }
        let matches_any_outputs = matches_any_outputs || names::is_output_folder(folder);
        let is_beside_outputs =
            matches_any_outputs || has_weights && code_files == 0 && !folder.is_empty();
        self.add_files(folder, &files, &rules, is_beside_outputs);
        if unlisted > 0 && !is_beside_outputs && !names::is_data_folder(folder) {
            self.left_out.insert(
                if folder.is_empty() { "./" } else { folder }.to_owned(),
                Omission::ManyFiles,
            );
        }
        let mut census = Census {
            has_code: code_files > 0 || names::is_config_folder(folder),
            other_files: files.len() + unlisted - code_files,
        };
        if census.has_code || folder.is_empty() {
            self.watch.add_folder(path.clone());
        }

        folders.sort_unstable();
        let mut barren_folders = 0;
        let mut barren_files = 0;
        for name in folders.iter().filter(|_| is_deep) {
            let below = format!("{folder}{name}");
            let full = path.join(name);
            if names::is_made_by_tools(&below)
                || full == self.store
                || is_ignored(&rules, &full, true)
            {
                continue;
            }
            if barren_folders >= MANY_FOLDERS && barren_files > MANY_FILES && !folder.is_empty() {
                if !matches_any_outputs {
                    self.left_out.insert(folder.to_owned(), Omission::ManyFiles);
                }
                break;
            }
            let found = self.visit(&format!("{below}/"), &rules, matches_any_outputs, is_deep)?;
            barren_folders = if found.has_code { 0 } else { barren_folders + 1 };
            barren_files = if found.has_code { 0 } else { barren_files + found.other_files };
            census.has_code |= found.has_code;
            census.other_files += found.other_files;
        }
        Ok(census)
    }

    /// `None` if the folder is not the project's own, or cannot be read.
    fn list(&mut self, folder: &str, path: &Path) -> Result<Option<Listing>> {
        let stamp = Stamp::at(path).filter(Stamp::is_settled);
        if let Some(known) =
            self.known.get(folder).filter(|known| stamp.is_some() && known.stamp == stamp)
        {
            self.large_folders.insert(folder.to_owned(), known.clone());
            return Ok(Some(known.clone()));
        }
        let entries = match fs::read_dir(path) {
            Ok(entries) => entries,
            Err(error) if is_host_limit(&error) => return Err(error).at(path),
            Err(error) => {
                if error.kind() != ErrorKind::NotFound {
                    self.left_out.insert(folder.to_owned(), Omission::Unreadable);
                }
                return Ok(None);
            }
        };
        let mut listing = Listing { stamp, ..Listing::default() };
        for entry in entries.flatten() {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            match entry.file_name().into_string() {
                Ok(name) if names::marks_foreign_folder(&name) && !folder.is_empty() => {
                    return Ok(None);
                }
                Ok(name) if is_folder => listing.folders.push(name),
                Ok(name) => listing.files.push(name),
                Err(name) if is_folder || names::is_code(&name.to_string_lossy()) => {
                    self.left_out.insert(format!("{folder}{}", name.display()), Omission::NotUtf8);
                }
                Err(_) => {}
            }
        }
        listing.has_weights =
            listing.files.iter().any(|name| names::by_extension(name) == Kind::Weights);
        let is_code =
            |name: &String| names::by_extension(name) <= Kind::Config || name.starts_with(".git");
        let others = listing.files.iter().filter(|name| !is_code(name)).count();
        if others > MANY_FILES {
            listing.files.retain(is_code);
            listing.unlisted = others;
            self.large_folders.insert(folder.to_owned(), listing.clone());
        }
        Ok(Some(listing))
    }

    /// Adds the tracked files, whatever ignores them, and returns the repository's own rules.
    fn enter_repository(&mut self, folder: &str, path: &Path) -> Result<Vec<Gitignore>> {
        // Every commit and every checkout changes this folder.
        self.watch.add_folder(path.join(".git"));
        let tracked = git::tracked_files(path)?;
        for name in
            tracked.chunk_by(|one, other| parent(one) == parent(other)).flat_map(without_bulk)
        {
            let name = format!("{folder}{name}");
            let kind = names::kind(&name);
            if kind <= Kind::Config || kind <= Kind::Data && !names::is_data_folder(parent(&name)) {
                self.found
                    .insert(name, Candidate { kind, is_tracked: true, matches_any_outputs: false });
            }
        }
        let mut excluded = GitignoreBuilder::new(path);
        excluded.add(path.join(".git/info/exclude"));
        let global = GitignoreBuilder::new(path).build_global().0;
        Ok([global].into_iter().chain(excluded.build()).collect())
    }

    fn add_files(
        &mut self,
        folder: &str,
        files: &[String],
        rules: &[&Gitignore],
        matches_any_outputs: bool,
    ) {
        let most = names::widest_kind_in(folder);
        for name in files.iter().filter(|name| *name != ".git") {
            let name = format!("{folder}{name}");
            if self.found.contains_key(&name) {
                continue;
            }
            let kind = names::kind(&name);
            if kind <= most && !is_ignored(rules, &self.root.join(&name), false) {
                self.found.insert(name, Candidate { kind, is_tracked: false, matches_any_outputs });
            }
        }
    }
}

/// Of the tracked files of one folder. Walking that folder names it as left out.
fn without_bulk(names: &[String]) -> impl Iterator<Item = &String> {
    let is_code = |name: &&String| names::by_extension(name) <= Kind::Config;
    let is_bulk = names.len() - names.iter().filter(is_code).count() > MANY_FILES;
    names.iter().filter(move |name| !is_bulk || is_code(name))
}

fn is_ignored(rules: &[&Gitignore], path: &Path, is_folder: bool) -> bool {
    let mut verdicts = rules.iter().rev().map(|rule| rule.matched(path, is_folder));
    let verdict = verdicts.find(|verdict| !verdict.is_none());
    matches!(verdict, Some(Match::Ignore(_)))
}

/// The folder of a name, without its last slash.
pub fn parent(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(folder, _)| folder)
}
