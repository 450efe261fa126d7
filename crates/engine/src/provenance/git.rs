//! Asking git about a working tree, without changing it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A larger diff is kept up to here, and a longer list of files is cut.
const MAX_BYTES: u64 = 16 << 20;

/// The top of the working tree that holds `folder`.
pub fn root(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().find(|above| above.join(".git").exists()).map(Path::to_owned)
}

pub fn commit(root: &Path) -> Option<String> {
    let commit =
        String::from_utf8(run(root, &["rev-parse", "--verify", "--quiet", "HEAD"])).ok()?;
    Some(commit.trim().to_owned()).filter(|commit| !commit.is_empty())
}

pub fn diff(root: &Path) -> Vec<u8> {
    run(root, &["diff-index", "--patch", "--no-ext-diff", "--no-textconv", "HEAD", "--"])
}

/// The tracked files, and Python files that are new. Other new files may well be results.
pub fn files(root: &Path) -> Vec<String> {
    // `--directory` names a new folder once, instead of walking a data set or an environment.
    let new = run(root, &["ls-files", "-z", "--others", "--exclude-standard", "--directory"]);
    let names = |list: &[u8]| -> Vec<String> {
        String::from_utf8_lossy(list).split('\0').map(Into::into).collect()
    };
    let mut files = names(&run(root, &["ls-files", "-z"]));
    files.extend(names(&new).into_iter().filter(|name| name.ends_with(".py")));
    files
}

/// What git prints. Nothing, if it is missing or fails.
fn run(root: &Path, args: &[&str]) -> Vec<u8> {
    let mut command = Command::new("git");
    command.args(args).current_dir(root).env("GIT_OPTIONAL_LOCKS", "0");
    let mut output = Vec::new();
    if let Ok(mut git) =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()
    {
        _ = git.stdout.take().map(|stdout| stdout.take(MAX_BYTES).read_to_end(&mut output));
        _ = git.wait();
    }
    output
}
