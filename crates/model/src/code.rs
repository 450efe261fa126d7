//! The code that an attempt had.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The code that an attempt started with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Code {
    pub commit: Option<String>,
    /// The code file that holds its uncommitted changes.
    pub diff: Option<String>,
    /// The code file that lists its sources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    /// Its working folder within the project.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub folder: String,
    /// It read the snapshot, whatever was in the project.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_frozen: bool,
    /// The code file that lists its interpreter's packages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packages: Option<String>,
    /// Before format 3 there was no snapshot, and this code file has the sources' fingerprints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sources: Option<String>,
    /// The files that its command line named, each with a fingerprint.
    pub files: BTreeMap<String, String>,
    /// Attempts that ran the same code have the same fingerprint.
    #[serde(rename = "version")]
    pub fingerprint: String,
}

impl Code {
    /// The top of the project, for an attempt that starts in `cwd`.
    pub fn root<'a>(&self, cwd: &'a Path) -> &'a Path {
        cwd.ancestors().nth(Path::new(&self.folder).iter().count()).unwrap_or(cwd)
    }
}
