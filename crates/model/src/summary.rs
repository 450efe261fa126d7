//! A run's numbers, one for each metric.

use std::collections::BTreeMap;
use std::path::PathBuf;

use compact_str::CompactString;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use vecmap::VecMap;

use crate::metric_name::MetricName;

/// A plain list with short names kept inline, since a store may have these of a million runs.
pub type MetricValues = VecMap<MetricName, Number>;

/// One value a name. Stored: new fields need a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// A digest of the metric keys that it was made with.
    pub spec: CompactString,

    pub values: MetricValues,
    /// The metric file that each came from, if one did.
    pub files: BTreeMap<String, String>,
    /// The files outside the run's own folder that were looked at, by their full path.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outside: BTreeMap<String, FileUse>,
    pub notes: Vec<String>,
    /// The metrics that have no value at the step which `select` chose.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<CompactString>,
    /// The last step at which the goal has a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_step: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub places: Option<Box<Places>>,
    /// Only a running run has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest: Option<Box<Latest>>,
}

impl Summary {
    /// The value of the metric that a user's `name` means.
    pub fn value(&self, name: &str) -> Option<Number> {
        self.values.get(MetricName::meant(name, self.values.keys())?).copied()
    }
}

/// Where a run has written, outside its own folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Places {
    /// The folders of its loggers.
    pub logs: Vec<PathBuf>,
    /// Its first few.
    pub checkpoints: Vec<PathBuf>,
}

/// How far a running run has come. Its JSON is public.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latest {
    /// The highest step of any of its metrics.
    pub step: Option<f64>,
    /// The goal, or until that has a value, another.
    pub metric: String,
    pub value: Number,
}

/// What became of a file that other runs may write too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileUse {
    Read,
    /// Another run used it at the same time, so its numbers are left out.
    Disowned,
}

/// A value that survives JSON, where what is not finite is the text `nan`, `inf` or `-inf`.
#[derive(Clone, Copy, Debug)]
pub struct Number(pub f64);

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.0.is_nan() && other.0.is_nan()
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            finite if finite.is_finite() => serializer.serialize_f64(finite),
            other => serializer.serialize_str(&other.to_string().to_lowercase()),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        Ok(Self(value.as_f64().or_else(|| value.as_str()?.parse().ok()).unwrap_or(f64::NAN)))
    }
}
