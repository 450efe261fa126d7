//! Reading a run from its texts.

use std::fs;

use serde_json::{Value, json};
use stoker_metrics::{Attempt, RunMetrics, Sources, read_ended};
use stoker_model::{Metric, MetricSpec, Reduce};

/// Reads attempts given as (log, `STOKER_METRICS`), with these files in the run's folder.
pub fn read_attempts(
    spec: MetricSpec,
    attempts: &[(&str, &str)],
    files: &[(&str, &[u8])],
) -> RunMetrics {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, content: &[u8]| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    };
    files.iter().for_each(|(name, content)| _ = write(&format!("run/{name}"), content));
    let attempt = |(number, (log, metrics)): (usize, &(&str, &str))| Attempt {
        log: write(&format!("{number}.log"), log.as_bytes()),
        metrics: write(&format!("{number}.jsonl"), metrics.as_bytes()),
        journal: folder.path().join("journal"),
        started: folder.path().join("started"),
        outcome: folder.path().join("outcome"),
    };
    let attempts = attempts.iter().enumerate().map(attempt).collect();
    read_ended(
        &Sources {
            spec,
            attempts,
            run_dir: folder.path().join("run"),
            cwd: folder.path().into(),
            ..Sources::default()
        },
        None,
    )
}

pub fn told(read: &RunMetrics) -> (Value, String) {
    (json!(read.summary.values), read.summary.notes.join("; "))
}

pub fn printed(pattern: &str, reduce: Reduce, log: &str) -> RunMetrics {
    let metrics = vec![Metric { name: "m".into(), pattern: Some(pattern.into()), reduce }];
    read_attempts(MetricSpec { metrics, ..MetricSpec::default() }, &[(log, "")], &[])
}

pub fn file(content: impl AsRef<[u8]>) -> RunMetrics {
    let spec = MetricSpec {
        files: vec!["*".into()],
        goal: "max acc".parse().ok(),
        ..MetricSpec::default()
    };
    read_attempts(spec, &[], &[("f", content.as_ref())])
}

pub fn named(name: &str, log: &str) -> RunMetrics {
    let metrics = vec![name.parse().unwrap()];
    read_attempts(MetricSpec { metrics, ..MetricSpec::default() }, &[(log, "")], &[])
}

pub fn points(read: &RunMetrics, name: &str) -> Value {
    json!(read.series.get(name).map(|series| &series.points))
}

pub fn logged(spec: MetricSpec, records: &str) -> (Value, String) {
    told(&read_attempts(spec, &[("", records)], &[]))
}
