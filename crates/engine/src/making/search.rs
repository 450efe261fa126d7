//! Asking a search for its next run.

use std::collections::HashSet;
use std::sync::Arc;

use stoker_backend::Result;
use stoker_launcher::Reply;
use stoker_model::{Params, Plan, Problem, Run, RunId, RunKey, State, Unmade};
use stoker_plan::{Addition, Digests, Sweep};
use stoker_query::{Group, StudyReader};
use stoker_search::{Fate, Limit, Next, Search};
use stoker_store::Store;

use super::answer::{Answer, SearchState};

/// If this many runs have succeeded with no value for the goal, its name is wrong.
const RUNS_WITHOUT_GOAL: usize = 3;

#[derive(Default)]
pub struct SearchDriver {
    /// The run that it has last proposed.
    proposed: Option<RunId>,
    /// The runs that the launcher has been told of.
    told: HashSet<RunKey>,
    has_warned: bool,
}

enum Choice {
    Run(Box<Plan>),
    Wait,
    Done(Vec<Limit>),
}

impl SearchDriver {
    /// The last proposed run may have been in the store already, where its reader would not see it.
    pub fn take_proposed(&mut self, store: &Store) -> Result<Option<RunKey>> {
        Ok(self.proposed.take().map(|id| store.find(id)).transpose()?.flatten().map(|(key, _)| key))
    }

    pub fn answer(
        &mut self,
        asked: &Unmade,
        reader: &StudyReader,
        sweep: &Sweep,
        store: &Store,
        digests: &mut Digests,
    ) -> Answer {
        let search = reader.design.search.as_ref().expect("only a search is asked for runs");
        let mut warnings = Vec::new();
        let choice = match check_goal(reader) {
            // W&B goes on without the goal's values, and so a W&B file does here.
            Err(problem) if reader.design.recipe().wandb.is_none() => Err(problem),
            checked => {
                warnings.extend(
                    checked.err().filter(|_| !std::mem::replace(&mut self.has_warned, true)),
                );
                self.choose(search, reader, sweep, store, digests)
            }
        };
        let (reply, plan, note) = match choice {
            Ok(Choice::Run(plan)) => (Reply::AskAgain, *plan, None),
            Ok(Choice::Wait) => (Reply::Wait, Plan::default(), None),
            Ok(Choice::Done(limits)) => (Reply::Done, Plan::default(), why_done(reader, &limits)),
            Err(problem) => {
                let message =
                    format!("the search `{}` cannot go on: {}", asked.experiment, problem.message);
                warnings.push(Problem { message, ..problem });
                (Reply::Stuck, Plan::default(), None)
            }
        };
        let most = search.count.unwrap_or(0);
        let left = reader.groups.values().map(|own| most.saturating_sub(own.history.count()));
        let adopted = reader
            .current()
            .map(|own| own.stored.key)
            .filter(|key| self.told.insert(*key))
            .collect();
        let state = SearchState { newest: reader.newest, adopted, points_left: left.sum(), note };
        Answer { plans: vec![(asked.clone(), plan)], reply, warnings, search: Some(state) }
    }

    /// The groups take turns, so that all have had as much whenever the sweep is cut short.
    fn choose(
        &mut self,
        search: &Search,
        reader: &StudyReader,
        sweep: &Sweep,
        store: &Store,
        digests: &mut Digests,
    ) -> Result<Choice, Problem> {
        let StudyReader { study, design, groups, .. } = reader;
        let mut groups = Vec::from_iter(groups.values());
        groups.sort_by_key(|group| group.history.trials().count());
        let (mut limits, mut waits) = (Vec::new(), false);
        for Group { position, history, firsts, .. } in groups {
            let (ready, is_to_come) = ready_firsts(store, firsts)?;
            if ready.is_empty() && !firsts.is_empty() {
                waits |= is_to_come;
                continue;
            }
            let (others, parent, seeds) = match ready.first() {
                Some(run) => (
                    &run.params,
                    run.parent.as_deref(),
                    ready.iter().filter_map(|own| own.seed).collect(),
                ),
                None => (&design.groups[*position], None, design.seeds.clone()),
            };
            let is_allowed = |point: &Params| {
                design.allows(&design.with_point(others, point), parent) == Ok(true)
            };
            let (point, seed) = match search.ask(history, others, &seeds, &is_allowed) {
                Next::Run { point, seed } => (point, seed),
                Next::Done(limit) if !is_to_come => {
                    limits.push(limit);
                    continue;
                }
                _ => {
                    waits = true;
                    continue;
                }
            };
            let addition = match ready.iter().find(|run| run.seed == seed) {
                Some(like) => Addition::PointLike(like, design.with_point(&like.params, &point)),
                None => Addition::Point(design.run(*position, point, seed)),
            };
            let plan = sweep.add(study.position, addition, store.layout().paths(), digests)?;
            self.proposed = Some(check_proposal(&plan, reader)?);
            return Ok(Choice::Run(plan.into()));
        }
        Ok(if waits { Choice::Wait } else { Choice::Done(limits) })
    }
}

/// Those whose parent has finished, and whether the parent of another still may.
fn ready_firsts<'r>(
    store: &Store,
    firsts: &'r [Arc<Run>],
) -> Result<(Vec<&'r Run>, bool), Problem> {
    let (mut ready, mut is_to_come) = (Vec::new(), false);
    for run in firsts {
        let parent = store.parents_status(run)?;
        is_to_come |= parent.as_ref().is_some_and(|own| !own.state().has_ended());
        ready.extend(
            parent.map_or(run.parent.is_none(), |own| own.has_finished()).then_some(&**run),
        );
    }
    Ok((ready, is_to_come))
}

/// Returns the id of the plan's run. One that the search would not know again would be asked for without end.
fn check_proposal(
    plan: &Plan,
    reader @ StudyReader { study, design, .. }: &StudyReader,
) -> Result<RunId, Problem> {
    let Some(run) = plan.runs.first().filter(|run| design.locate(&study.setup, run).is_some())
    else {
        return Err(Problem::new(
            "one of its `inputs` has changed",
            "run its file again, for a new search",
        ));
    };
    if reader.current().any(|member| member.stored.run.id == run.id) {
        let message = format!("two of its points are both run {}", run.id);
        return Err(Problem::new(message, "make their values differ"));
    }
    Ok(run.id)
}

fn why_done(reader: &StudyReader, limits: &[Limit]) -> Option<String> {
    let why = if limits.contains(&Limit::Budget) {
        "has spent its `budget`; a higher one lets it go on"
    } else {
        limits.contains(&Limit::Space).then_some("has tried every point that there is")?
    };
    Some(format!("the search `{}` {why}", reader.study.experiment))
}

/// A search that sees no numbers would spend all its runs at random.
fn check_goal(reader: &StudyReader) -> Result<(), Problem> {
    let mut trials = reader.groups.values().flat_map(|group| group.history.trials());
    let succeeded =
        reader.current().filter(|own| own.stored.status.state() == State::Succeeded).count();
    if succeeded < RUNS_WITHOUT_GOAL
        || trials.any(|own| own.fate != Fate::Open && !own.curve.points.is_empty())
    {
        return Ok(());
    }
    let goal = reader.design.recipe().metrics.goal.as_ref().map_or("", |goal| &goal.metric);
    Err(Problem::new(
        format!("{succeeded} runs have succeeded, and none has a value for `{goal}` to search by"),
        "mend the goal and run the sweep again: finished runs are read anew, not repeated",
    ))
}
