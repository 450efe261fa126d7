//! What a new launch takes over from earlier ones.

use std::collections::HashSet;

use stoker_backend::Result;
use stoker_model::{LaunchKey, Liveness, Plan, RunEvent, RunKey, Unmade};
use stoker_plan::Sweep;
use stoker_query::stored_sweep;
use stoker_store::Transaction;

pub struct Takeover<'a> {
    pub store: &'a Transaction<'a>,
    pub launch: LaunchKey,
    pub sweep: &'a Sweep,
    pub plan: &'a Plan,
}

impl Takeover<'_> {
    /// `keys` are the runs that the new launch has asked for.
    pub fn carry_out(&self, keys: &[RunKey]) -> Result<()> {
        let options = self.store.launch(self.launch)?.options;
        let taken = HashSet::<&RunKey>::from_iter(keys);
        for experiment in HashSet::<_>::from_iter(self.plan.runs.iter().map(|run| &run.experiment))
        {
            self.go_back_to_results(experiment, &taken)?;
        }
        let requests = self.store.requests()?.into_iter();
        for (earlier, mut runs) in requests.filter(|(own, _)| own.key != self.launch) {
            // Without a run in common, it is another sweep, whatever its name.
            let is_same_sweep = runs.iter().any(|key| taken.contains(key));
            if earlier.liveness() == Liveness::Dead {
                // None of it is left for `resume` to do with older options.
                self.close_what_is_planned_anew(earlier.key, |_| true)?;
                if is_same_sweep && earlier.options == options {
                    self.store.hand_on_pools(earlier.key, self.launch)?;
                }
                runs.retain(|key| !taken.contains(key));
                self.store.set_request(earlier.key, &runs)?;
            } else if is_same_sweep {
                self.take_over_from_old_code(earlier.key)?;
            }
        }
        Ok(())
    }

    /// Once an edit is undone, the results from before it are the present ones again.
    fn go_back_to_results(&self, experiment: &str, taken: &HashSet<&RunKey>) -> Result<()> {
        let all = self.store.origins_of_results(experiment)?;
        let newest = all.iter().map(|(_, launch, _)| *launch).max();
        let (own, others): (Vec<_>, Vec<_>) = all.iter().partition(|(key, ..)| taken.contains(key));
        let versions = HashSet::<_>::from_iter(own.iter().map(|(.., version)| version));
        if others
            .iter()
            .any(|(_, launch, version)| Some(*launch) == newest && !versions.contains(version))
        {
            for (key, ..) in own {
                self.store.apply(*key, RunEvent::Reused(self.launch))?;
            }
        }
        Ok(())
    }

    /// A live launcher would spend the rest of its budget on the old code.
    fn take_over_from_old_code(&self, earlier: LaunchKey) -> Result<()> {
        let old = stored_sweep(self.store, earlier)?;
        let [old_codes, new_codes] = [&old, self.sweep].map(|sweep| {
            let working = sweep.recipes().filter(|own| !own.is_of_other_version());
            HashSet::<_>::from_iter(
                working.filter_map(|own| Some(&own.frozen.as_ref()?.fingerprint)),
            )
        });
        if self.plan.outdated.is_empty() && old_codes.is_subset(&new_codes) {
            return Ok(());
        }
        // A follow-up of the same name may be another evaluation.
        let is_repeated = self.sweep.includes(&old);
        self.close_what_is_planned_anew(earlier, |own| is_repeated || own.is_search())
    }

    fn close_what_is_planned_anew(
        &self,
        earlier: LaunchKey,
        may_close: impl Fn(&Unmade) -> bool,
    ) -> Result<()> {
        let planned = self.plan.unmade.iter().map(|own| (own.parent, &own.experiment));
        let planned = HashSet::<_>::from_iter(planned);
        for unmade in self.store.unmade_by(earlier)?.into_iter().filter(may_close) {
            if planned.contains(&(unmade.parent, &unmade.experiment))
                || unmade.is_search()
                    && self.plan.studies.iter().any(|own| own.experiment == unmade.experiment)
            {
                self.store.close_unmade(earlier, &unmade)?;
            }
        }
        Ok(())
    }
}
