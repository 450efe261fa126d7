//! What is kept of a run's numbers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stoker_model::{FileUse, MetricSpec, Summary};

use crate::found::Found;
use crate::series::Series;

/// Stored: new fields need a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunMetrics {
    pub summary: Summary,
    pub series: BTreeMap<String, Series>,
    /// All that was read from files outside the run's folder, by their path.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) outside: BTreeMap<String, Found>,
}

impl RunMetrics {
    /// Gives up, for good, what was read from a file that may hold another run's numbers.
    pub fn disown(&mut self, path: &str) {
        let note = "another run used the same file at the same time, so its numbers are left out";
        self.outside.insert(path.to_owned(), Found { is_disowned: true, ..Found::noting(note) });
    }

    /// Before format 3, the series of a file were kept only among all the others.
    pub(crate) fn into_kept_files(self, folder: Option<&PathBuf>) -> BTreeMap<String, Found> {
        let mut kept = self.outside;
        for (path, found) in &mut kept {
            found.is_disowned |= self.summary.outside.get(path) == Some(&FileUse::Disowned);
        }
        if kept.is_empty() {
            for (name, file) in self.summary.files {
                let path = folder.map_or(PathBuf::from(&file), |folder| folder.join(&file));
                if let Some(series) =
                    self.series.get(&name).filter(|_| path.is_absolute() && path.exists())
                {
                    let stem = file.rsplit_once('.').map_or(file.as_str(), |(stem, _)| stem);
                    let name = name.strip_prefix(&format!("{stem}/")).unwrap_or(&name);
                    let found = kept.entry(path.display().to_string()).or_default();
                    found.series.insert(name.to_owned(), series.clone());
                }
            }
        }
        kept
    }
}

/// Differs for specs that could give different numbers.
pub fn spec_key(spec: &MetricSpec) -> String {
    let goal = spec.goal.as_ref().map(|goal| &goal.metric);
    let mut sources = serde_json::json!([spec.metrics, spec.files, spec.outputs, goal]).to_string();
    sources.extend(spec.select.iter().map(ToString::to_string));
    blake3::hash(sources.as_bytes()).to_hex()[..8].to_owned()
}
