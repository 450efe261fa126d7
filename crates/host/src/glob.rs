//! Finding files by a user's pattern.

use std::path::{Path, PathBuf};

use stoker_model::Problem;

/// What `pattern` matches under `folder`, sorted. The folder's own name is never a pattern.
pub fn glob(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, Problem> {
    let paths = glob::glob(&under(folder, pattern));
    Ok(paths.map_err(|error| bad_glob(pattern, &error))?.flatten().collect())
}

/// Whether [`glob`] would find `path`, if that were there.
pub fn glob_matches(folder: &Path, pattern: &str, path: &Path) -> bool {
    let options =
        glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    glob::Pattern::new(&under(folder, pattern))
        .is_ok_and(|pattern| pattern.matches_path_with(path, options))
}

fn under(folder: &Path, pattern: &str) -> String {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    Path::new(&folder).join(pattern).to_string_lossy().into()
}

pub fn bad_glob(pattern: &str, error: &glob::PatternError) -> Problem {
    let hint = "`*` matches within a name, `**` any folders, and `[[]` a bracket";
    Problem::new(format!("`{pattern}` is not a glob: {}", error.msg), hint).about(pattern)
}
