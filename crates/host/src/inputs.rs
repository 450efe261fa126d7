//! Hashing the files that `inputs` names, and telling later whether they are still the same.

use std::fs::File;
use std::path::{Path, PathBuf};

use stoker_model::{Input, Problem};

use crate::glob::glob;
use crate::stamp::Stamp;

/// One digest for the content of a file, a folder, or all that a glob matches.
pub fn read_input(cwd: &Path, pattern: &str) -> Result<Input, Problem> {
    let files = files(cwd, pattern)?;
    Ok(Input { pattern: pattern.to_owned(), stamps: stamps(&files), digest: digest(&files)? })
}

/// None if the pattern matches nothing.
pub fn input_files(cwd: &Path, pattern: &str) -> Vec<PathBuf> {
    files(cwd, pattern).unwrap_or_default()
}

/// Whether these files are what the input was. Reads them only if they have been touched.
pub fn has_content(input: &Input, files: &[PathBuf]) -> bool {
    input.stamps.is_some() && stamps(files) == input.stamps
        || digest(files).is_ok_and(|now| now == input.digest)
}

fn digest(files: &[PathBuf]) -> Result<String, Problem> {
    let mut hasher = blake3::Hasher::new();
    for file in files {
        let mut content = blake3::Hasher::new();
        File::open(file).and_then(|file| content.update_reader(file)).map_err(|error| {
            let message = format!("cannot read the input `{}`: {error}", file.display());
            Problem::new(message, "check its permissions, or take it out of `inputs`")
        })?;
        hasher.update(content.finalize().as_bytes());
    }
    Ok(hasher.finalize().to_string())
}

fn stamps(files: &[PathBuf]) -> Option<String> {
    let mut hasher = blake3::Hasher::new();
    for file in files {
        let stamp = Some(Stamp::of(&file.metadata().ok()?)).filter(Stamp::is_settled)?;
        hasher.update(format!("{stamp:?}").as_bytes());
    }
    Some(hasher.finalize().to_hex()[..16].to_owned())
}

fn files(cwd: &Path, pattern: &str) -> Result<Vec<PathBuf>, Problem> {
    let path = cwd.join(pattern);
    let mut found = match (path.is_file(), path.is_dir()) {
        (true, _) => vec![path],
        (_, true) => glob(&path, "**/*")?,
        _ => glob(cwd, pattern)?,
    };
    found.retain(|path| path.is_file());
    if found.is_empty() {
        let hint = format!("`inputs` are looked for in {}", cwd.display());
        let message = format!("the input `{pattern}` matches no file");
        return Err(Problem::new(message, hint).about(pattern));
    }
    Ok(found)
}
