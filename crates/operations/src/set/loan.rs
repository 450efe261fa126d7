//! Keeping a store's runs off some GPUs for a while, also those of later launches.

use std::time::Duration;

use stoker_backend::Result;
use stoker_booking::Machine;
use stoker_gpu::{Allowed, Mask, MaskError};
use stoker_host::now_ms;
use stoker_model::Selection;
use stoker_store::Store;

pub struct Loan {
    uuids: Vec<String>,
    time: Duration,
}

impl Loan {
    /// Refuses a GPU that this machine does not have.
    pub fn of(gpus: &[String], time: Duration) -> Result<Self> {
        let selection = Selection { devices: gpus.to_vec(), exclude: Vec::new() };
        let named =
            Allowed::within(&selection, Machine::default().reading()?, Mask::default(), None);
        let uuids = named.map_err(|error| MaskError { choice: "exclude", ..error })?.uuids;
        Ok(Self { uuids, time })
    }

    pub fn begin(&self, store: &Store) -> Result<()> {
        let until_ms = now_ms().saturating_add(self.time.as_millis() as u64);
        Ok(store
            .write(|store| self.uuids.iter().try_for_each(|uuid| store.lend(uuid, until_ms)))?)
    }
}
