//! Following what `set` changes of a launch while it runs.

use std::collections::BTreeMap;

use stoker_backend::Result;
use stoker_host::now_ms;
use stoker_launcher::Update;
use stoker_model::Options;
use stoker_store::Store;

use crate::admission::allowed_gpus;
use crate::backend::LocalBackend;

impl LocalBackend {
    /// Its options and the store's loans, if they are not those that it goes by.
    pub(crate) fn new_settings(
        &self,
        store: &Store,
    ) -> Result<Option<(Options, BTreeMap<String, u64>)>> {
        let Some(launch) = self.turn_state.launch else { return Ok(None) };
        let Options { jobs, selection, max_gpus, .. } = store.launch(launch)?.options;
        let options = Options { jobs, selection, max_gpus, ..self.options.clone() };
        let loans = store.loans(now_ms())?;
        Ok((options != self.options || loans != self.loans).then_some((options, loans)))
    }

    pub(crate) fn follow_settings(&mut self, store: &Store) -> Result<Vec<Update>> {
        let Some((options, loans)) = self.new_settings(store)? else { return Ok(Vec::new()) };
        let mut updates = vec![Update::Ready];
        updates
            .extend(options.jobs.filter(|_| options.jobs != self.options.jobs).map(Update::Jobs));
        (self.options, self.loans) = (options, loans);
        self.placed.values_mut().for_each(|placed| placed.is_outdated = true);
        if self.admission.has_gpus {
            match allowed_gpus(&self.options, self.machine.last_reading()) {
                Ok(allowed) => self.admission.allowed = allowed,
                Err(error) => updates.push(Update::Warning(error.into())),
            }
            self.allow_gpus();
        }
        Ok(updates)
    }

    pub(crate) fn allow_gpus(&mut self) {
        let allowed = self.admission.allowed.uuids.iter();
        self.booker
            .allow(allowed.filter(|uuid| !self.loans.contains_key(*uuid)).cloned().collect());
    }
}
