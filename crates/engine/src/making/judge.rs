//! Asking the runs that are losing to stop, and letting them go on once that no longer holds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use stoker_backend::Result;
use stoker_host::now_ms;
use stoker_model::{DataKey, EarlyStop, Number, RunKey, StopCause, Verdict};
use stoker_plan::Design;
use stoker_query::{Member, StudyReader, stored_sweep};
use stoker_search::{Judgement, Loss, StopRule};
use stoker_store::Store;

#[derive(Default)]
pub struct Judge {
    /// The last step up to which each run has been judged.
    passed: HashMap<RunKey, f64>,
    has_looked: bool,
    /// A revived run reaches its end, so that none can go back and forth.
    revived: HashSet<RunKey>,
}

impl Judge {
    /// The runs that were stopped as losing, and could now win.
    pub fn revivals(&mut self, store: &Store, reader: &StudyReader) -> Result<Vec<RunKey>> {
        let StudyReader { design, groups, .. } = reader;
        let (mut revived, mut wanted) = (Vec::new(), WantedInFull::default());
        for member @ Member { stored, group, .. } in
            reader.current().filter(|own| !self.revived.contains(&own.stored.key))
        {
            let Some(EarlyStop {
                metric,
                value,
                cause: StopCause::Losing { better, best, .. },
                ..
            }) = stored.status.early_stop()
            else {
                continue;
            };
            let goes_on = match design.stop_rule.as_ref().zip(design.recipe().metrics.goal.as_ref())
            {
                None => true,
                Some((rule, goal)) => {
                    let has_changed = goal.metric != *metric
                        || *better > 0 && goal.orient(best.0) > goal.orient(value.0);
                    rule.should_go_on(
                        &groups[*group].history,
                        stored.key,
                        has_changed,
                        goal.orient(best.0),
                        design.search.is_some(),
                    )
                }
            };
            revived.extend((goes_on || wanted.has(store, reader, member)?).then_some(stored.key));
        }
        self.passed.extend(revived.iter().map(|&key| (key, f64::INFINITY)));
        self.revived.extend(&revived);
        Ok(revived)
    }

    /// Returns the runs that it has asked to stop, and the age of the youngest that it has judged.
    pub fn judge_all<'a>(
        &mut self,
        store: &Store,
        studies: impl Iterator<Item = &'a StudyReader>,
    ) -> Result<(Vec<RunKey>, Option<Duration>)> {
        let (mut losing, mut ages) = (Vec::new(), Vec::new());
        let mut wanted = WantedInFull::default();
        for reader @ StudyReader { design, groups, .. } in studies {
            let Some((rule, goal)) =
                design.stop_rule.as_ref().zip(design.recipe().metrics.goal.as_ref())
            else {
                continue;
            };
            for member in reader.running() {
                let (key, status) = (member.stored.key, &member.stored.status);
                ages.extend(status.age(now_ms()));
                let passed = match (self.passed.get(&key), member.latest_step) {
                    (Some(&passed), _) => passed,
                    // `stoker rerun` has asked for all of it.
                    _ if store.studies(status.queued_by())?.is_empty() => f64::INFINITY,
                    // What a run was like long ago, when no launcher looked, no longer counts.
                    (_, Some(step)) if !self.has_looked => step,
                    _ => f64::NEG_INFINITY,
                };
                let passed = match rule.judge(
                    &groups[member.group].history,
                    key,
                    passed,
                    design.search.is_some(),
                ) {
                    Judgement::GoesOn(passed) => passed,
                    // A later command has given it other code, and so other rivals.
                    Judgement::Stop(_) if !has_code_of(design, member) => f64::INFINITY,
                    Judgement::Stop(_) if wanted.has(store, reader, member)? => f64::INFINITY,
                    Judgement::Stop(Loss { step, value, seeds, better, others, best }) => {
                        let [value, best] = [value, best].map(|own| Number(goal.orient(own)));
                        let cause = StopCause::Losing { seeds, better, others, best };
                        let stop = EarlyStop { step, metric: goal.metric.clone(), value, cause };
                        let folder = store.layout().attempt(member.stored.run.id, status.latest());
                        // On a full disk the run goes on, and the next turn tries again.
                        let is_asked =
                            folder.request_early_end(&Verdict::StoppedEarly(stop.into())).is_ok();
                        losing.extend(is_asked.then_some(key));
                        if is_asked { f64::INFINITY } else { passed }
                    }
                };
                self.passed.insert(key, passed);
            }
        }
        self.has_looked = true;
        Ok((losing, ages.into_iter().min()))
    }
}

fn has_code_of(design: &Design, Member { stored, .. }: &Member) -> bool {
    stored.run.recipe.snapshot() == design.recipe_for(&stored.run).snapshot()
}

/// The runs that must reach their end. It reads the store once, and so serves for one turn.
#[derive(Default)]
struct WantedInFull {
    experiments_of_shared_runs: Option<HashMap<RunKey, Vec<Arc<str>>>>,
    stops_early: HashMap<Arc<str>, bool>,
}

impl WantedInFull {
    /// A search is measured against the user's own setting, a setting that trails on one fold may have
    /// the best mean over all, and another experiment may have the run too.
    fn has(&mut self, store: &Store, reader: &StudyReader, member: &Member) -> Result<bool> {
        let StudyReader { design, study, .. } = reader;
        let is_own_setting =
            design.search.as_ref().is_some_and(|own| own.is_own_setting(&member.point));
        if is_own_setting && matches!(design.stop_rule, Some(StopRule::Adaptive { .. })) {
            return Ok(true);
        }
        let mut group = reader.groups[member.group].label.iter();
        if design.search.is_none() && group.any(|(key, value)| DataKey::is_fold(key, value)) {
            return Ok(true);
        }
        let shared = match &mut self.experiments_of_shared_runs {
            Some(shared) => shared,
            unread => unread.insert(store.experiments_of_shared_runs()?),
        };
        let names = shared.get(&member.stored.key).into_iter().flatten();
        for name in names.filter(|name| **name != study.experiment) {
            if !self.stops_early.contains_key(name) {
                self.stops_early.insert(name.clone(), stops_early(store, name)?);
            }
            if !self.stops_early[name] {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// As the experiment was last asked for.
fn stops_early(store: &Store, experiment: &str) -> Result<bool> {
    let study = store.latest_studies()?.into_iter().find(|(_, own)| *own.experiment == *experiment);
    let Some((launch, study)) = study else { return Ok(false) };
    Ok(stored_sweep(store, launch)?.design(&study)?.stop_rule.is_some())
}
