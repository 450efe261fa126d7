//! Asking git about a working tree, without changing it.

use std::path::Path;
use std::process::{Command, Stdio};

use stoker_host::{Context, is_host_limit};

use crate::Result;

/// So that a command line stays well under the kernel's limit.
const PATHS_AT_ONCE: usize = 500;

pub fn commit(root: &Path) -> Result<Option<String>> {
    let said = run(root, &["rev-parse", "--verify", "--quiet", "HEAD"])?;
    Ok(Some(String::from_utf8_lossy(&said).trim().to_owned()).filter(|commit| !commit.is_empty()))
}

pub fn tracked_files(root: &Path) -> Result<Vec<String>> {
    Ok(names(&run(root, &["ls-files", "-z"])?))
}

pub fn ignores(root: &Path, folder: &Path) -> Result<bool> {
    Ok(!run(root, &["check-ignore", &folder.to_string_lossy()])?.is_empty())
}

/// The uncommitted changes of those tracked files that are `wanted`.
pub fn diff(root: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vec<u8>> {
    let changed = names(&run(root, &["diff-index", "--name-only", "-z", "HEAD", "--"])?);
    let changed: Vec<&str> =
        changed.iter().map(String::as_str).filter(|name| wanted(name)).collect();
    let command = "--literal-pathspecs diff-index --binary --no-ext-diff --no-textconv HEAD --";
    let command = Vec::from_iter(command.split(' '));
    let mut patch = Vec::new();
    for paths in changed.chunks(PATHS_AT_ONCE) {
        patch.extend(run(root, &[&command, paths].concat())?);
    }
    Ok(patch)
}

fn names(list: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(list).split_terminator('\0').map(Into::into).collect()
}

/// What git prints. Nothing, if it is missing or fails. If the host is too busy to start it, that
/// is an error, since nothing would then pass for other code.
fn run(root: &Path, args: &[&str]) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.args(args).current_dir(root).env("GIT_OPTIONAL_LOCKS", "0");
    match command.stdin(Stdio::null()).stderr(Stdio::null()).output() {
        Ok(output) => Ok(output.stdout),
        Err(error) if is_host_limit(&error) => Err(error).doing("start git"),
        Err(_) => Ok(Vec::new()),
    }
}
