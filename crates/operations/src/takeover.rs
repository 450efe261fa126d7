//! What a new launch takes over from earlier ones.

use std::collections::HashSet;

use stoker_backend::Result;
use stoker_model::{LaunchKey, Liveness, Plan, Run, RunKey, Study};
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
        let requests = self.store.requests()?.into_iter();
        for (earlier, mut runs) in requests.filter(|(own, _)| own.key != self.launch) {
            // Without a run in common, it is another sweep, whatever its name.
            let is_same_sweep = runs.iter().any(|key| taken.contains(key));
            if earlier.liveness() == Liveness::Dead {
                // None of it is left for `resume` to do with older options.
                self.close_what_is_planned_anew(earlier.key)?;
                if is_same_sweep && earlier.options == options {
                    self.store.hand_on_pools(earlier.key, self.launch)?;
                }
                runs.retain(|key| !taken.contains(key));
                self.store.set_request(earlier.key, &runs)?;
            } else if is_same_sweep && !self.plan.studies.is_empty() {
                self.end_outdated_searches(earlier.key)?;
            }
        }
        Ok(())
    }

    fn study(&self, experiment: &str) -> Option<&Study> {
        self.plan.studies.iter().find(|own| *own.experiment == *experiment)
    }

    fn close_what_is_planned_anew(&self, earlier: LaunchKey) -> Result<()> {
        let planned = self.plan.unmade.iter().map(|own| (own.parent, &own.experiment));
        let planned = HashSet::<_>::from_iter(planned);
        for unmade in self.store.unmade_by(earlier)? {
            if planned.contains(&(unmade.parent, &unmade.experiment))
                || unmade.is_search() && self.study(&unmade.experiment).is_some()
            {
                self.store.close_unmade(earlier, &unmade)?;
            }
        }
        Ok(())
    }

    /// A live launcher would spend the rest of its budget on the old code, and replace the new results.
    fn end_outdated_searches(&self, earlier: LaunchKey) -> Result<()> {
        let code_of = |sweep: &Sweep, study| -> Result<_> {
            Ok(sweep.design(study)?.recipe().frozen.as_ref().map(|own| own.fingerprint.clone()))
        };
        let studies = self.store.studies(earlier)?;
        for search in self.store.unmade_by(earlier)?.into_iter().filter(|own| own.is_search()) {
            let old = studies.iter().find(|own| own.experiment == search.experiment);
            let Some((old, new)) = old.zip(self.study(&search.experiment)) else { continue };
            let is_outdated = |run: &Run| {
                run.experiment == search.experiment && self.plan.outdated.contains(&run.id)
            };
            if self.plan.runs.iter().any(is_outdated)
                || code_of(&stored_sweep(self.store, earlier)?, old)? != code_of(self.sweep, new)?
            {
                self.store.close_unmade(earlier, &search)?;
            }
        }
        Ok(())
    }
}
