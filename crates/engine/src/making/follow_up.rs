//! Making the runs that follow parents: for each of their checkpoints, or for the best of them.

use std::collections::HashMap;

use itertools::Itertools;
use stoker_backend::Result;
use stoker_launcher::Reply;
use stoker_model::{CODE, Plan, Problem, RunId, StoredRun, Unmade, Value};
use stoker_plan::{Digests, Sweep, Top};
use stoker_query::{Selector, ranked_tables, refresh_metrics};
use stoker_results::{Caveat, Results, Row};
use stoker_store::Store;

use super::answer::Answer;

/// `asked` are follow-ups of one experiment, whose parents have finished.
pub fn follow_up(
    store: &Store,
    sweep: &Sweep,
    asked: Vec<Unmade>,
    digests: &mut Digests,
) -> Result<Answer> {
    let Unmade { position, experiment, .. } = asked[0].clone();
    let mut answer = Answer::empty(Reply::Wait);
    let mut asked = HashMap::<RunId, Unmade>::from_iter(
        asked.into_iter().filter_map(|own| Some((own.parent?, own))),
    );
    let mut keys = Vec::new();
    for &id in asked.keys() {
        keys.extend(store.find(id)?.map(|(key, _)| key));
    }
    keys.sort_unstable();
    let mut parents = store.runs_with_keys(&keys)?;
    if let Some(top) = sweep.top(position) {
        match best_parents(store, &top, &parents, &mut answer.warnings)? {
            Ok(best) => parents = best,
            Err(problem) => {
                let message = format!("`{experiment}` gets no runs: {}", problem.message);
                return Ok(Answer { warnings: vec![Problem { message, ..problem }], ..answer });
            }
        }
    }
    for StoredRun { run, .. } in &parents {
        let unmade = asked.remove(&run.id).expect("only parents that were asked for are followed");
        let known = |name: &str| Ok(store.runs_of(name, 0)?);
        match sweep.follow_up(position, run, store.layout().paths(), digests, &known) {
            Ok(plan) => {
                if let Some(cleaned) =
                    store.layout().cleaned(run.id).filter(|_| plan.runs.is_empty())
                {
                    let message =
                        format!("`{experiment}` finds no checkpoint: {}", cleaned.describe());
                    answer.warnings.push(Problem::new(message, cleaned.hint()));
                }
                answer.plans.push((unmade, plan));
            }
            Err(problem) => {
                let message =
                    format!("`{experiment}` gets no runs after {}: {}", run.id, problem.message);
                answer.warnings.push(Problem { message, ..problem });
            }
        }
    }
    answer.plans.extend(asked.into_values().map(|unmade| (unmade, Plan::default())));
    // A hundred parents would each say the same.
    answer.warnings.dedup_by(|one, other| one.hint == other.hint);
    Ok(answer)
}

/// Those of the `finished` parents that are of the best points. All stored runs of the experiment
/// count in the ranking, as for `stoker best`, since a lost seed may be an earlier launch's.
fn best_parents(
    store: &Store,
    top: &Top,
    finished: &[StoredRun],
    warnings: &mut Vec<Problem>,
) -> Result<Result<Vec<StoredRun>, Problem>> {
    let mut runs =
        Selector { names: vec![top.of.to_owned()], ..Selector::default() }.runs(store)?;
    let mut seeds = runs.iter().filter_map(|own| own.run.seed);
    let hint = |seed| format!("`stoker rm {} --where seed={seed}` deletes those runs", top.of);
    if let Some(seed) = seeds.clone().find(|seed| top.own_seeds.contains(seed)) {
        let message = format!("stored runs with seed {seed} help to choose the best points");
        return Ok(Err(Problem::new(message, format!("list other seeds; or {}", hint(seed)))));
    }
    warnings.extend(seeds.find(|seed| !top.seeds.is_empty() && !top.seeds.contains(seed)).map(
        |seed| {
            let message =
                format!("`top` also counts the stored runs of `{}` with seed {seed}", top.of);
            Problem::new(message, format!("`stoker results` shows that order; {}", hint(seed)))
        },
    ));
    refresh_metrics(store, &mut runs)?;
    let Some(mut results) = ranked_tables(store, &runs, &|_| false)?.pop() else {
        return Ok(Ok(Vec::new()));
    };
    let gaps = results.caveats.iter().filter(|own| matches!(own, Caveat::NoBest { .. }));
    warnings.extend(gaps.filter_map(|own| Some(Problem::new(own.message(top.of), own.hint()?))));
    let finished = HashMap::<_, _>::from_iter(finished.iter().map(|stored| (stored.key, stored)));
    results.rows.retain(|row| row.members.iter().any(|key| finished.contains_key(key)));
    let each = if top.own_seeds.is_empty() { usize::MAX } else { 1 };
    Ok(results.best(usize::MAX).map(|rows| {
        // Each version of the code has its own best points, so that those can be compared.
        let version = |row: &&Row| {
            row.params.get(CODE).filter(|_| !results.revisions.is_empty()).map(Value::canonical)
        };
        let versions = rows.into_group_map_by(version).into_values();
        let rows = versions.flat_map(|rows| Results::first_of(rows.into_iter(), top.count));
        let best =
            rows.flat_map(|row| row.members.iter().filter_map(|key| finished.get(key)).take(each));
        let mut best = Vec::from_iter(best.map(|&stored| stored.clone()));
        best.sort_by_key(|stored| stored.key);
        best
    }))
}
