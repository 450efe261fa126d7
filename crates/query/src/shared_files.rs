//! Metric files that runs have written at the same time, so that nobody can say whose the numbers are.

use std::collections::{BTreeSet, HashMap};

use stoker_model::{FileUse, RunKey, StoredRun};

pub fn reads_outside(stored: &StoredRun) -> bool {
    stored.status.metrics().is_some_and(|summary| !summary.outside.is_empty())
}

/// Each run with the files that it must give up, since another run used them while both were running.
pub fn contested<'a>(
    runs: impl Iterator<Item = &'a StoredRun>,
) -> HashMap<RunKey, BTreeSet<String>> {
    let mut readers: HashMap<&String, BTreeSet<(u64, u64, RunKey, FileUse)>> = HashMap::new();
    for StoredRun { key, status, .. } in runs {
        // By the supervisor's clock, since an attempt that was committed may have waited.
        let ended = status.outcome().map_or(u64::MAX, |outcome| outcome.ended_ms);
        let began = status
            .outcome()
            .and_then(|outcome| ended.checked_sub(outcome.took_ms?))
            .or(status.began_ms());
        for (path, usage) in status.metrics().iter().flat_map(|summary| &summary.outside) {
            readers.entry(path).or_default().insert((began.unwrap_or(0), ended, *key, *usage));
        }
    }
    let mut contested: HashMap<RunKey, BTreeSet<String>> = HashMap::new();
    for (path, spans) in readers {
        // Of the runs that began earlier, the one that ends last.
        let mut longest: Option<(u64, RunKey, FileUse)> = None;
        for (began, ended, key, usage) in spans {
            if let Some((_, other, other_usage)) = longest.filter(|(until, ..)| began < *until) {
                for (key, usage) in [(key, usage), (other, other_usage)] {
                    if usage == FileUse::Read {
                        contested.entry(key).or_default().insert(path.clone());
                    }
                }
            }
            longest = longest.max(Some((ended, key, usage)));
        }
    }
    contested
}
