//! Asking the runs that are losing to stop.

use std::collections::HashMap;
use std::time::Duration;

use stoker_backend::Result;
use stoker_host::now_ms;
use stoker_model::{EarlyStop, Number, RunKey, StopCause, Verdict};
use stoker_query::StudyReader;
use stoker_search::{Judgement, Loss};
use stoker_store::Store;

#[derive(Default)]
pub struct Judge {
    /// The last step up to which each run has been judged.
    passed: HashMap<RunKey, f64>,
    has_looked: bool,
}

impl Judge {
    /// Returns the runs that it has asked to stop, and the age of the youngest that it has judged.
    pub fn judge_all<'a>(
        &mut self,
        store: &Store,
        studies: impl Iterator<Item = &'a StudyReader>,
    ) -> Result<(Vec<RunKey>, Option<Duration>)> {
        let (mut losing, mut ages) = (Vec::new(), Vec::new());
        for reader @ StudyReader { design, histories, .. } in studies {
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
                    &histories[member.group],
                    key,
                    passed,
                    design.search.is_some(),
                ) {
                    Judgement::GoesOn(passed) => passed,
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
