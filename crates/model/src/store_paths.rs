//! Paths into a store, which must survive when its project is moved.
//!
//! A checkpoint's path is a parameter, and so part of a run's id. Such a path is hashed and stored
//! as it would be where the store was first used, and read back as it is where the store lies now.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::problem::Problem;
use crate::recipe::Recipe;
use crate::run::{Parent, Run};
use crate::value::{Params, Value};

/// Both folders are absolute and free of links.
#[derive(Clone, Debug, Default)]
pub struct StorePaths {
    pub root: PathBuf,
    /// The folder of all runs' folders.
    pub runs_dir: String,
    /// What that was when the store was first used.
    pub first_runs_dir: String,
}

impl StorePaths {
    /// The paths of a store that has never moved.
    pub fn new(root: &Path) -> Result<Self, Problem> {
        let runs_dir = format!("{}/runs", utf8(root)?);
        Ok(Self { root: root.to_owned(), first_runs_dir: runs_dir.clone(), runs_dir })
    }

    /// The folder in which a recipe's command starts.
    pub fn cwd(&self, recipe: &Recipe) -> PathBuf {
        resolve(self.root.clone(), Path::new(&recipe.cwd))
    }

    /// The run as it is hashed and stored.
    pub fn as_stored<'a>(&self, run: &'a Run) -> Cow<'a, Run> {
        if run.parent.is_none() || self.runs_dir == self.first_runs_dir {
            return Cow::Borrowed(run);
        }
        let mut run = run.clone();
        rebase(&mut run.params, &mut run.parent, &self.first_runs_dir, &|dir| dir == self.runs_dir);
        Cow::Owned(run)
    }

    /// Makes a run that was read from the store point to where the store is now.
    pub fn localise(&self, run: &mut Run) {
        // A store of an earlier format may have been moved before it recorded its first place.
        let is_store = |dir: &str| dir == self.first_runs_dir || dir.ends_with("/.stoker/runs");
        rebase(&mut run.params, &mut run.parent, &self.runs_dir, &is_store);
    }
}

/// Moves the paths into an ancestor's folder, in these parameters and in the ancestors' own.
fn rebase(
    params: &mut Params,
    parent: &mut Option<Arc<Parent>>,
    runs_dir: &str,
    is_store: &dyn Fn(&str) -> bool,
) {
    let Some(parent) = parent else { return };
    for value in params.values_mut() {
        let Value::Text(path) = value else { continue };
        let mut ancestors = std::iter::successors(Some(&**parent), |own| own.parent.as_deref());
        let folder = ancestors.find_map(|ancestor| path.find(&format!("/{}", ancestor.id)));
        if let Some((dir, rest)) = folder.map(|at| path.split_at(at))
            && dir.starts_with('/')
            && dir != runs_dir
            && is_store(dir)
        {
            *path = format!("{runs_dir}{rest}").into();
        }
    }
    let Parent { params, parent, .. } = Arc::make_mut(parent);
    rebase(params, parent, runs_dir, is_store);
}

/// Follows `relative` from a folder whose path holds no links.
pub fn resolve(mut base: PathBuf, relative: &Path) -> PathBuf {
    for part in relative.components() {
        match part {
            std::path::Component::ParentDir => _ = base.pop(),
            std::path::Component::CurDir => {}
            other => base.push(other),
        }
    }
    base
}

pub fn utf8(path: &Path) -> Result<&str, Problem> {
    path.to_str().ok_or_else(|| {
        Problem::new(format!("the path {} is not UTF-8", path.display()), "rename the folder")
    })
}
