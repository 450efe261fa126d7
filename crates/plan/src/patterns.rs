//! Users' regular expressions and globs.

use std::path::{Path, PathBuf};

use crate::problem::Problem;

/// Compiles a user's regular expression, in which `^` and `$` are the ends of a line.
pub fn compile(pattern: &str) -> Result<regex::bytes::Regex, Problem> {
    regex::bytes::RegexBuilder::new(pattern).multi_line(true).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Problem::new(
            format!("`{pattern}` is not a regular expression: {cause}"),
            "put a backslash before a literal ( [ or {; look-around is not supported",
        )
    })
}

/// What `pattern` matches under `folder`, sorted. The folder's own name is never a pattern.
pub fn matches(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, Problem> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    let paths = glob::glob(&Path::new(&folder).join(pattern).to_string_lossy());
    Ok(paths.map_err(|error| bad_glob(pattern, &error))?.flatten().collect())
}

pub fn bad_glob(pattern: &str, error: &glob::PatternError) -> Problem {
    Problem::new(
        format!("`{pattern}` is not a glob: {}", error.msg),
        "`*` matches within a name, `**` any folders, and `[[]` a bracket",
    )
}
