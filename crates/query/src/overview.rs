//! How each search, and each sweep that stops early, has gone so far.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use stoker_backend::Result;
use stoker_model::{Goal, LaunchKey, Params};
use stoker_results::{Caveat, Results, Scope};
use stoker_search::{Edge, Fate, Insight};
use stoker_store::Store;

use crate::study::{Group, Member, StudyReader, stored_sweep};

/// How one group of a study has gone.
#[derive(Debug)]
pub struct Overview {
    pub experiment: Arc<str>,
    /// Its point of the grid, if the search has one.
    pub label: Params,
    pub goal: Goal,
    pub is_search: bool,
    pub points: usize,
    pub stopped: usize,
    /// GPU time, in which a run on the CPU counts as one GPU.
    pub spent: Duration,
    pub has_used_gpus: bool,
    /// What the stopped runs would have added, had they taken as long as the median full one.
    pub saved: Option<Duration>,
    /// The best point's mean at several moments, each with the GPU time of the runs ended by then.
    pub best: Vec<(Duration, f64)>,
    pub insight: Insight,
}

impl Overview {
    pub fn edges(&self) -> impl Iterator<Item = Caveat> {
        let caveat = |Edge { key, value, is_upper }| Caveat::AtEdge {
            group: self.label.clone(),
            key,
            value,
            is_upper,
        };
        self.insight.edges.iter().cloned().map(caveat)
    }
}

/// Reads only what has changed since it was last asked.
#[derive(Default)]
pub struct Overviews(BTreeMap<Arc<str>, Known>);

struct Known {
    launch: LaunchKey,
    reader: StudyReader,
    overviews: Vec<Arc<Overview>>,
}

impl Overviews {
    pub fn read(
        &mut self,
        store: &Store,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Arc<Overview>>> {
        let mut all = Vec::new();
        for (launch, study) in
            store.latest_studies()?.into_iter().filter(|(_, own)| wanted(&own.experiment))
        {
            let name = study.experiment.clone();
            let (mut reader, mut overviews) =
                match self.0.remove(&name).filter(|known| known.launch == launch) {
                    Some(Known { reader, overviews, .. }) => (reader, overviews),
                    None => {
                        (StudyReader::new(store, &stored_sweep(store, launch)?, study)?, Vec::new())
                    }
                };
            if reader.refresh(store, [])? {
                let groups = 0..reader.groups.len();
                overviews =
                    groups.filter_map(|group| overview(&reader, group).map(Arc::new)).collect();
            }
            all.extend(overviews.iter().cloned());
            self.0.insert(name, Known { launch, reader, overviews });
        }
        Ok(all)
    }
}

fn overview(reader: &StudyReader, group: usize) -> Option<Overview> {
    let (design, Group { position, label, history, .. }) = (&reader.design, &reader.groups[group]);
    let goal = design
        .recipe()
        .metrics
        .goal
        .clone()
        .filter(|_| history.count() > 0 && design.recipe().is_studied)?;
    let costs = |fates: &'static [Fate]| {
        history.trials().filter(|own| fates.contains(&own.fate)).map(|own| own.cost)
    };
    let mut full = Vec::from_iter(costs(&[Fate::Finished]));
    full.sort();
    let stopped = costs(&[Fate::Stopped, Fate::Halted, Fate::Diverged]);
    let members = Vec::from_iter(reader.current().filter(|member| member.group == group));
    let mut runs = Vec::from_iter(members.iter().map(|member| member.stored.clone()));
    // A run that two experiments share may have the other's name.
    runs.iter_mut()
        .for_each(|own| Arc::make_mut(&mut own.run).experiment = reader.study.experiment.clone());
    let results = stoker_results::tables(&runs, &Scope::default()).pop()?;
    let best = results.ranked_rows().next().map(|row| &reader.members[&row.members[0]].point);
    let insight = design
        .search
        .as_ref()
        .map(|search| search.insight(history, &design.groups[*position], best));
    Some(Overview {
        experiment: reader.study.experiment.clone(),
        label: label.clone(),
        is_search: design.search.is_some(),
        points: history.count(),
        stopped: stopped.clone().count(),
        spent: history.cost(),
        has_used_gpus: runs
            .iter()
            .filter_map(|own| own.status.placement())
            .any(|own| !own.gpus.is_empty()),
        saved: full
            .get(full.len() / 2)
            .map(|usual| stopped.map(|own| usual.saturating_sub(own)).sum()),
        best: best_over_time(members, &results),
        insight: insight.unwrap_or_default(),
        goal,
    })
}

/// The best mean can get worse, when a lucky point gets another seed.
fn best_over_time(mut members: Vec<&Member>, results: &Results) -> Vec<(Duration, f64)> {
    const MOMENTS: usize = 100;
    members.retain(|member| member.stored.status.state().has_ended());
    members.sort_by_key(|member| member.stored.status.outcome().map(|outcome| outcome.ended_ms));
    let (mut ended, mut spent) = (HashSet::new(), Duration::ZERO);
    let best_after = |some: &[&Member]| {
        ended.extend(some.iter().map(|member| member.stored.key));
        spent += some.iter().map(|member| member.cost).sum::<Duration>();
        Some((spent, results.best_mean_among(|key| ended.contains(&key))?))
    };
    members.chunks(members.len().div_ceil(MOMENTS).max(1)).filter_map(best_after).collect()
}
