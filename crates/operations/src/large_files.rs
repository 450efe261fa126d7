//! The files of a run that are worth deleting for their size.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use stoker_metrics::Logger;
use stoker_model::StoredRun;
use stoker_store::Layout;
use walkdir::WalkDir;

/// A smaller file is not worth the risk.
pub const LARGE_BYTES: u64 = 1 << 20;
const KEPT_EXTENSIONS: [&str; 9] =
    ["log", "txt", "out", "err", "csv", "tsv", "json", "jsonl", "yaml"];

/// Looks in the run's folder and its layer, and in those from before each rerun. Follows no links.
/// A file with several names, such as one that is also in place, has its size under only one.
pub fn large_files(
    layout: &Layout,
    StoredRun { run, status, .. }: &StoredRun,
) -> Vec<(PathBuf, u64)> {
    let run_dir = layout.run_dir(run.id);
    let globs =
        run.recipe.metrics.files.iter().map(|glob| glob.strip_prefix("{run_dir}/").unwrap_or(glob));
    let holds_numbers = |path: &Path| {
        let extension = path.extension().unwrap_or_default();
        KEPT_EXTENSIONS.iter().any(|kept| extension.eq_ignore_ascii_case(kept))
            || Logger::of(path).is_some()
            || globs.clone().any(|glob| stoker_host::glob_matches(&run_dir, glob, path))
    };
    let replaced = (1..=status.replaced()).map(|number| layout.replaced_dir(run.id, number));
    let entries = [run_dir.clone()].into_iter().chain(replaced).flat_map(|folder| {
        WalkDir::new(folder).follow_root_links(false).sort_by_file_name().into_iter().flatten()
    });
    let files = entries.filter(|entry| entry.file_type().is_file() && !holds_numbers(entry.path()));
    let sized = files.filter_map(|file| Some((file.metadata().ok()?, file.into_path())));
    let mut large = Vec::from_iter(sized.filter(|(metadata, _)| metadata.len() >= LARGE_BYTES));
    for layer in layout.layers(run.id, status) {
        for file in layer.files() {
            // Whoever has written to it in place since has made it their own.
            let is_the_runs = file.metadata.modified().ok() <= layer.end();
            if file.metadata.len() >= LARGE_BYTES && is_the_runs && !holds_numbers(&file.path) {
                large
                    .extend(file.is_in_place().then(|| (file.metadata.clone(), file.path.clone())));
                large.push((file.metadata, file.kept));
            }
        }
    }
    let mut counted = HashSet::new();
    let mut size =
        |file: &Metadata| if counted.insert((file.dev(), file.ino())) { file.len() } else { 0 };
    large.into_iter().map(|(metadata, path)| (path, size(&metadata))).collect()
}
