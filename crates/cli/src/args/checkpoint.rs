//! A run's id as a name for its checkpoint.

use std::path::{Path, PathBuf};

use super::select::{SelectArgs, open_store};
use crate::failure::Result;

/// `given` itself, unless it is no file and names a run.
pub fn checkpoint_path(given: &Path) -> Result<PathBuf> {
    let could_be_run =
        |name: &&str| !name.contains(['/', '.']) && given.symlink_metadata().is_err();
    let Some(name) = given.to_str().filter(could_be_run) else { return Ok(given.to_owned()) };
    let store = open_store()?;
    if store.runs()?.is_empty() {
        return Ok(given.to_owned());
    }
    let mut all = stoker_query::checkpoints_of(&store, &SelectArgs::by_name(name).one(&store)?)?;
    let choice = if all.len() > 1 { format!(", the last of {}", all.len()) } else { String::new() };
    let mut last = all.pop().expect("there is at least one");
    // A shard, such as `model-00001-of-00002.safetensors`, is only a part of what its folder holds.
    if last.file_name().is_some_and(|name| name.to_string_lossy().contains("-of-0")) {
        last.pop();
    }
    note!("{name} is {}{choice}", last.display());
    Ok(last)
}
