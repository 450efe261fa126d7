//! How a search, or a sweep that stops early, has gone.

use serde::Serialize;
use stoker_query::Overview;

use super::sources::text;
use crate::ui::overview;

#[derive(Serialize)]
pub struct Study {
    title: String,
    metric: String,
    notes: Vec<String>,
    /// Seconds of GPU time, each with the best value by then.
    best: Vec<(f64, f64)>,
    importance: Vec<(String, f64)>,
}

impl Study {
    pub fn of(own: &Overview) -> Self {
        let title = overview::title(own);
        let unknown = overview::importance(own).filter(|_| own.insight.importance.is_empty());
        let notes = [overview::cost(own)].into_iter().chain(unknown);
        let last = own.best.last().map(|(_, value)| (own.spent, *value));
        let shares = own.insight.importance.iter().filter(|_| own.insight.importance.len() > 1);
        Self {
            metric: text(&own.goal.metric),
            notes: notes.map(|note| text(&format!("{title}: {note}."))).collect(),
            best: own
                .best
                .iter()
                .chain(&last)
                .map(|(time, value)| (time.as_secs_f64(), *value))
                .collect(),
            importance: shares.map(|(key, share)| (text(key), *share)).collect(),
            title: text(&title),
        }
    }
}
