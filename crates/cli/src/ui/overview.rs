//! How a search or a sweep that stops early has gone, in words.

use std::sync::Arc;

use stoker_model::{count, listed};
use stoker_query::{Overview, Overviews};
use stoker_results::Results;
use stoker_store::Store;

use super::text::{clean, duration};

/// The overviews of these tables' searches. A table gets a caveat for each edge that its search has met.
pub fn of_tables(
    store: &Store,
    tables: &mut [Results],
) -> stoker_backend::Result<Vec<Arc<Overview>>> {
    let overviews = Overviews::default()
        .read(store, &|name| tables.iter().any(|own| own.has_experiment(name)))?;
    for results in tables {
        let own = overviews.iter().filter(|own| own.experiment == results.experiment);
        results.caveats.extend(own.flat_map(|own| own.edges()));
    }
    Ok(overviews)
}

/// `lr-search method=lora`.
pub fn title(Overview { experiment, label, .. }: &Overview) -> String {
    label
        .iter()
        .fold(experiment.to_string(), |title, (key, value)| format!("{title} {key}={value}"))
}

pub fn cost(Overview { points, stopped, spent, saved, has_used_gpus, .. }: &Overview) -> String {
    let unit = if *has_used_gpus { "GPU time" } else { "run time" };
    let cost = format!("{} in {} of {unit}", count(*points, "point"), duration(*spent));
    match (*stopped, saved) {
        (0, _) => cost,
        (runs, Some(saved)) => {
            format!("{cost}; stopping {} saved about {}", count(runs, "run"), duration(*saved))
        }
        (runs, None) => {
            format!("{cost}; {} stopped, and none full to tell what that saved", count(runs, "run"))
        }
    }
}

/// `None` unless it is a search of several parameters.
pub fn importance(Overview { is_search, insight, .. }: &Overview) -> Option<String> {
    let shares =
        insight.importance.iter().map(|(key, share)| format!("{key} {:.0}%", 100.0 * share));
    match shares.len() {
        0 => is_search.then(|| "the runs do not yet show which parameters matter".to_owned()),
        1 => None,
        _ => Some(format!("what matters: {}", listed(shares))),
    }
}

/// The text that stands under the tables.
pub fn paragraphs(overviews: &[Arc<Overview>]) -> String {
    let mut text = String::new();
    for overview in overviews {
        text += &format!("\n{}\n", clean(&format!("{}: {}", title(overview), cost(overview))));
        text.extend(importance(overview).map(|line| format!("{}\n", clean(&line))));
    }
    text
}
