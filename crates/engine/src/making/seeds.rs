//! Asking `seeds: auto` for its next run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::iproduct;
use stoker_backend::Result;
use stoker_host::now_ms;
use stoker_launcher::Reply;
use stoker_model::{LaunchKey, Plan, Problem, Run, RunKey, StoredRun, Unmade};
use stoker_plan::{Addition, AutoSeeds, Digests, Sweep};
use stoker_query::{StudyReader, refresh_metrics, searched};
use stoker_results::{PointKey, Results, Row, Scope};
use stoker_search::{Cost, NextSeed, Runs, Seeding};
use stoker_store::Store;
use stoker_version::Outdated;

use super::answer::{Answer, SearchState};
use crate::overtaken::Overtaken;

#[derive(Default)]
pub struct SeedDriver {
    has_adopted: bool,
}

impl SeedDriver {
    pub fn answer(
        &mut self,
        store: &Store,
        (launch, asked): (LaunchKey, &Unmade),
        reader: &StudyReader,
        sweep: &Sweep,
        digests: &mut Digests,
    ) -> Result<Answer> {
        let auto = reader.design.auto_seeds.as_ref().expect("it has no other runs to make");
        if std::mem::replace(&mut self.has_adopted, true) {
            return next_seed(store, (launch, asked), (reader, auto), sweep, digests);
        }
        // A launch that has been resumed has only the runs that were left undone.
        let mut known = store.runs_of(&asked.experiment, 0)?;
        let newest = known.last().map_or(0, |last| last.key);
        known.retain(|StoredRun { run, .. }| {
            run.seed.is_some_and(|seed| auto.seeds.contains(&seed))
                && reader
                    .design
                    .locate(&reader.study.setup, run)
                    .is_some_and(|(_, point)| reader.design.holds(run, &point))
        });
        let as_now = |own: &StoredRun| Run {
            recipe: reader.design.recipe_for(&own.run).clone().into(),
            ..Run::clone(&own.run)
        };
        let outdated = Outdated::among(store, &Vec::from_iter(known.iter().map(as_now)))?.ids;
        let adopted = known.iter().filter(|own| !outdated.contains(&own.run.id)).map(|own| own.key);
        let state = SearchState { newest, adopted: adopted.collect(), points_left: 0, note: None };
        Ok(Answer {
            plans: vec![(asked.clone(), Plan::default())],
            reply: Reply::AskAgain,
            warnings: Vec::new(),
            search: Some(state),
        })
    }
}

/// It goes by the runs that the launch has asked for, which are all of the present version.
fn next_seed(
    store: &Store,
    (launch, asked): (LaunchKey, &Unmade),
    (reader, auto): (&StudyReader, &AutoSeeds),
    sweep: &Sweep,
    digests: &mut Digests,
) -> Result<Answer> {
    let mut runs = store.runs_of(&asked.experiment, 0)?;
    let newest = runs.last().map_or(0, |last| last.key);
    let request = HashSet::<RunKey>::from_iter(store.request(launch)?);
    runs.retain(|own| request.contains(&own.key));
    let answer = |reply, plan, note| Answer {
        plans: vec![(asked.clone(), plan)],
        reply,
        warnings: Vec::new(),
        search: Some(SearchState { newest, adopted: Vec::new(), points_left: 0, note }),
    };
    let amended = runs.iter().filter(|own| own.status.revision() > 0);
    if !Overtaken::among(store, amended)?.keys().is_empty() {
        return Ok(answer(Reply::Wait, Plan::default(), None));
    }
    let Some(results) = table(store, &mut runs, reader)? else {
        return Ok(answer(Reply::Done, Plan::default(), None));
    };

    let runs_left = auto.budget.map(|budget| budget.runs_left(runs.iter().map(cost)));
    // Each data set has a contest of its own, and they take turns.
    let mut tables = results.by_data_set();
    tables.sort_by_key(|(_, own)| own.rows.iter().map(|row| row.members.len()).sum::<usize>());
    let answers = tables.iter().map(|(_, own)| next_in(own, auto.seeds.len(), runs_left));
    let urgency = |(next, _): &(NextSeed, _)| match next {
        NextSeed::For(_) => 0,
        NextSeed::Wait => 1,
        NextSeed::Spent => 2,
        NextSeed::Settled => 3,
    };
    let (next, rows) = answers.min_by_key(urgency).expect("a table has rows");
    let row = match next {
        NextSeed::For(at) => rows[at],
        NextSeed::Wait => return Ok(answer(Reply::Wait, Plan::default(), None)),
        NextSeed::Settled => return Ok(answer(Reply::Done, Plan::default(), None)),
        NextSeed::Spent => {
            let what = if auto.budget.is_some() {
                "its `budget`; a higher one"
            } else {
                "its seeds; a `budget`"
            };
            let note = format!("`{}` has spent {what} lets it go on", asked.experiment);
            return Ok(answer(Reply::Done, Plan::default(), Some(note)));
        }
    };
    let by_key = HashMap::<_, _>::from_iter(runs.iter().map(|own| (own.key, own)));
    let (run, seed) =
        missing_run(&Vec::from_iter(row.members.iter().map(|key| by_key[key])), row, &auto.seeds);
    let addition = Addition::Seed(run, seed);
    let made = sweep.add(asked.position, addition, store.layout().paths(), digests);
    // Otherwise that run would be asked for without end.
    let is_new = |plan: &Plan| {
        plan.runs.first().is_some_and(|new| runs.iter().all(|own| own.run.id != new.id))
    };
    let problem = match made {
        Ok(plan) if is_new(&plan) => return Ok(answer(Reply::AskAgain, plan, None)),
        Ok(_) => Problem::new(
            "a further seed of one point is a run of another",
            "give a number of seeds",
        ),
        Err(problem) => problem,
    };
    let message = format!("`{}` gets no further seeds: {}", asked.experiment, problem.message);
    let warnings = vec![Problem { message, ..problem }];
    Ok(Answer { warnings, ..answer(Reply::Stuck, Plan::default(), None) })
}

/// The first seed that a row lacks, and a run of the point that lacks it. A row over several folds
/// has a point for each, and a fold that has given no value gets no further seed.
fn missing_run<'a>(members: &[&'a StoredRun], row: &Row, seeds: &[u64]) -> (&'a Run, u64) {
    let place = |run: &Run, seed| (PointKey::of_run(run), seed);
    let made = HashSet::<_>::from_iter(members.iter().map(|own| place(&own.run, own.run.seed)));
    let is_alive = |own: &&&StoredRun| !own.status.state().has_ended() || row.has_value_of(own.key);
    iproduct!(seeds, members.iter().filter(is_alive))
        .map(|(seed, own)| (&*own.run, *seed))
        .find(|&(run, seed)| !made.contains(&place(run, Some(seed))))
        .expect("it has fewer runs than seeds")
}

/// Also returns the rows among which it has chosen.
fn next_in(results: &Results, seeds: usize, runs_left: Option<usize>) -> (NextSeed, Vec<&Row>) {
    let is_awaited =
        |row: &&Row| row.rank.is_none() && row.no_rank.is_none() && row.open == row.members.len();
    let rows = Vec::from_iter(results.ranked_rows().chain(results.rows.iter().filter(is_awaited)));
    let runs =
        Vec::from_iter(rows.iter().map(|row| Runs { made: row.members.len(), open: row.open }));
    // Folds share the seeds of a point, in whole rounds. It takes two rounds to see the noise.
    let folds = results.ranked_rows().map(Row::fold_count).min().unwrap_or(1);
    let most_seeds = folds * seeds.div_ceil(folds).max(seeds.min(2));
    (Seeding { contest: &results.contest(), runs: &runs, most_seeds, runs_left }.next(), rows)
}

/// `None` if there are no runs.
fn table(
    store: &Store,
    runs: &mut [StoredRun],
    StudyReader { study, design, .. }: &StudyReader,
) -> Result<Option<Results>> {
    let experiment = &study.experiment;
    refresh_metrics(store, runs)?;
    // A run that two experiments share may have the other's name.
    for own in runs.iter_mut().filter(|own| own.run.experiment != *experiment) {
        Arc::make_mut(&mut own.run).experiment = experiment.clone();
    }
    let searches = [(experiment.clone(), searched(design, study, runs.iter()))].into();
    Ok(stoker_results::tables(&*runs, &Scope { searches, ..Scope::default() }).pop())
}

fn cost(stored @ StoredRun { status, .. }: &StoredRun) -> Cost {
    let took = status.age(now_ms()).or_else(|| status.outcome()?.took());
    let gpus = status.placement().map_or(1, |placement| stored.gpus_in(placement));
    Cost { time: took.unwrap_or_default() * gpus, is_open: !status.state().has_ended() }
}
