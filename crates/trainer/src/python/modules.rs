//! Finding and parsing the modules of the project that a program imports.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::thread::{self, ScopedJoinHandle};

use indexmap::IndexSet;
use itertools::Itertools;
use ruff_python_ast::statement_visitor::StatementVisitor;
use ruff_python_ast::{PySourceType, Suite};

use super::imports::{Import, Imports};
use crate::files::Files;
use crate::source::Source;

/// How far above its script a project may begin, where git does not say.
const MOST_LEVELS_UP: usize = 3;
/// Fewer files are parsed sooner than a thread is started.
const FILES_A_THREAD: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Entry,
    Imported,
    /// It is loaded by a name that is put together as the program runs.
    Dynamic,
    /// It is a file of settings that the command names.
    Config,
}

pub struct Module {
    pub source: Source,
    pub body: Suite,
    pub role: Role,
    pub is_valid: bool,
    /// What each imported name stands for, such as `numpy` for `np`.
    pub aliases: HashMap<String, String>,
}

pub struct Modules<'a> {
    files: &'a dyn Files,
    /// The entry is the first.
    pub all: Vec<Module>,
    /// The imported packages that are not the project's.
    pub packages: BTreeSet<String>,
    /// Where Python looks for modules, and where projects usually tell it to look.
    pub roots: IndexSet<PathBuf>,
    known: HashSet<PathBuf>,
    listings: HashMap<PathBuf, HashSet<String>>,
}

impl<'a> Modules<'a> {
    /// `script` is the program's own folder, if it is started by its path.
    pub fn new(
        files: &'a dyn Files,
        cwd: &Path,
        script: Option<&Path>,
        python_path: &[PathBuf],
    ) -> Self {
        let first = script.unwrap_or(cwd);
        let has_git = |folder: &Path| files.real(&folder.join(".git")).is_some();
        let levels = first.ancestors().position(has_git).unwrap_or(0).min(MOST_LEVELS_UP);
        let above = first.ancestors().take(levels + 1).chain([cwd]);
        let usual = above.flat_map(|folder| [folder.to_owned(), folder.join("src")]);
        let given = python_path.iter().filter_map(|folder| root_at(files, &cwd.join(folder)));
        let roots = [first.to_owned()].into_iter().chain(given).chain(usual);
        let roots = roots.filter_map(|folder| files.real(&folder)).collect();
        let (all, packages, known, listings) = Default::default();
        Self { files, all, packages, roots, known, listings }
    }

    /// The files of `a.b.c` and of the packages above it, outermost first.
    pub fn files_of(&mut self, dotted: &str) -> Vec<PathBuf> {
        let roots = Vec::from_iter(self.roots.iter().cloned());
        roots
            .iter()
            .map(|root| self.below(root, dotted))
            .find(|own| !own.is_empty())
            .unwrap_or_default()
    }

    fn below(&mut self, root: &Path, dotted: &str) -> Vec<PathBuf> {
        let (mut folder, mut found) = (root.to_owned(), Vec::new());
        for name in dotted.split('.') {
            let (package, module) = (folder.join(name), format!("{name}.py"));
            let is_folder = self.has(&folder, name);
            if is_folder && self.has(&package, "__init__.py") {
                found.push(package.join("__init__.py"));
            } else if self.has(&folder, &module) {
                found.push(folder.join(module));
                break;
            } else if !is_folder {
                break;
            }
            folder = package;
        }
        found
    }

    pub fn has_tried(&self, path: &Path) -> bool {
        self.known.contains(path)
    }

    fn has(&mut self, folder: &Path, name: &str) -> bool {
        if !self.listings.contains_key(folder) {
            self.listings.insert(folder.to_owned(), HashSet::from_iter(self.files.list(folder)));
        }
        self.listings[folder].contains(name)
    }

    /// Adds these files and all that they import. Tells whether any was new.
    pub fn load(&mut self, mut paths: Vec<PathBuf>, mut role: Role) -> bool {
        let before = self.all.len();
        while !paths.is_empty() {
            let real = paths.iter().unique().filter_map(|path| self.files.real(path));
            let new = Vec::from_iter(real.filter(|path| !self.known.contains(path)).unique());
            self.known.extend(new.iter().cloned());
            paths.clear();
            for (module, imports) in parse_all(self.files, &new, role) {
                let folder = module.source.folder();
                self.add_roots(folder, &imports.folders);
                imports.all.iter().for_each(|import| paths.extend(self.resolve(folder, import)));
                self.all.push(module);
            }
            role = Role::Imported;
        }
        self.all.len() > before
    }

    fn add_roots(&mut self, folder: &Path, added: &[String]) {
        for name in added {
            let bases = Vec::from_iter(self.roots.iter().cloned().chain([folder.to_owned()]));
            // An empty name is most often the folder above, made with `dirname`.
            let name = if name.is_empty() { ".." } else { name };
            let root = bases.iter().rev().find_map(|base| root_at(self.files, &base.join(name)));
            self.roots.extend(root);
        }
    }

    fn resolve(&mut self, folder: &Path, Import { level, dotted, .. }: &Import) -> Vec<PathBuf> {
        if let Some(package) = level.checked_sub(1).and_then(|up| folder.ancestors().nth(up)) {
            return [vec![package.join("__init__.py")], self.below(package, dotted)].concat();
        }
        let found = self.files_of(dotted);
        if found.is_empty() {
            self.packages.extend(dotted.split('.').next().map(str::to_owned));
        }
        found
    }
}

/// `None` for a folder of installed packages, which a cluster's `module load` puts on the path.
/// Those are no part of the program, and are never edited.
fn root_at(files: &dyn Files, folder: &Path) -> Option<PathBuf> {
    let root = files.real(folder)?;
    let is_installed = |name: &String| {
        name.ends_with(".dist-info") && files.real(&root.join(name).join("RECORD")).is_some()
    };
    let has_packages = ["site-packages", "dist-packages"].iter().any(|name| root.ends_with(name))
        || files.list(&root).iter().any(is_installed);
    (!has_packages).then_some(root)
}

fn parse_all(files: &dyn Files, paths: &[PathBuf], role: Role) -> Vec<(Module, Imports)> {
    let parse_some = |paths: &[PathBuf]| {
        Vec::from_iter(paths.iter().filter_map(|path| parse(files, path, role)))
    };
    if paths.len() <= FILES_A_THREAD {
        return parse_some(paths);
    }
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(cores).max(FILES_A_THREAD));
        let start =
            |share| (share, thread::Builder::new().spawn_scoped(scope, move || parse_some(share)));
        // A login node may allow no more threads.
        let finish = |(share, thread): (_, io::Result<ScopedJoinHandle<_>>)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => parse_some(share),
        };
        Vec::from_iter(shares.map(start)).into_iter().flat_map(finish).collect()
    })
}

fn parse(files: &dyn Files, path: &Path, role: Role) -> Option<(Module, Imports)> {
    let source = Source::read(files, path)?;
    let parsed = ruff_python_parser::parse_unchecked_source(&source.text, PySourceType::Python);
    let is_valid = parsed.has_valid_syntax();
    let body = parsed.into_suite();
    let mut imports = Imports::default();
    imports.visit_body(&body);
    let aliases = imports.all.iter().map(|import| import.alias.clone()).collect();
    Some((Module { source, body, role, is_valid, aliases }, imports))
}
