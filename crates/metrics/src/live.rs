//! What a supervisor tells others of its running run.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use stoker_model::{Curve, EarlyStop, Latest, Number, Summary};

use crate::found::View;
use crate::judging::{first_met, goal_curve};
use crate::series::Series;
use crate::sources::Sources;

/// As many as a line of `top` can draw.
const TREND_POINTS: usize = 48;

/// Read by other releases too: new fields need a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Live {
    pub summary: Summary,
    /// The course of the metric in `summary.latest`.
    pub trend: Vec<Number>,
    /// Of the goal, if a launcher compares the run with others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub curve: Option<Curve>,
    /// The first condition of `stop_if` that the run has met.
    #[serde(skip)]
    pub stop: Option<EarlyStop>,
}

impl Live {
    pub(crate) fn of(summary: Summary, view: &View, sources: &Sources) -> Self {
        let spec = &sources.spec;
        let main = spec.main_metric(view.series.keys().map(String::as_str));
        let Some((name, series)) = main.and_then(|name| view.series.get_key_value(name)) else {
            return Self { summary, ..Self::default() };
        };
        let stepped = view.series.values().filter(|series| series.has_steps);
        let latest = series.last().map(|last| Latest {
            step: stepped.filter_map(|series| Some(series.last()?.0)).reduce(f64::max),
            metric: name.clone(),
            value: last.1,
        });
        let named = |name: &str| view.series.get(name).map(|series| &**series);
        let met =
            sources.conditions.iter().filter_map(|own| first_met(own, spec, named(&own.metric)?));
        Self {
            summary: Summary { latest: latest.map(Box::new), ..summary },
            trend: trend(series),
            curve: sources.wants_curve.then(|| goal_curve(spec, named, false)).flatten(),
            stop: met.min_by(|a, b| a.step.total_cmp(&b.step)),
        }
    }

    /// In place, since a rename would make the file system flush every second. The checksum in the
    /// first line tells a reader that it has caught the file half written.
    pub fn write(&self, file: &File) -> io::Result<()> {
        let json = serde_json::to_string(self)?;
        let text = format!("{:08x}\n{json}\n", crc32fast::hash(json.as_bytes()));
        file.write_all_at(text.as_bytes(), 0)
    }

    pub fn read(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let mut lines = bytes.split(|&byte| byte == b'\n');
        let (checksum, json) = (lines.next()?, lines.next()?);
        let is_whole = checksum == format!("{:08x}", crc32fast::hash(json)).as_bytes();
        serde_json::from_slice(json).ok().filter(|_| is_whole)
    }
}

/// Evenly spread values, with the first and the last.
pub fn trend(series: &Series) -> Vec<Number> {
    let points = &series.points;
    let count = points.len().min(TREND_POINTS);
    (0..count).map(|index| points[index * (points.len() - 1) / (count - 1).max(1)].1).collect()
}
