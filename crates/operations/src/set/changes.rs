//! What `set` asks for.

use stoker_model::{Amendment, Liveness, Options, Selection};
use stoker_store::Launch;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    pub of_runs: Amendment,
    /// The remaining fields change whole launches. An empty list lifts its limit.
    pub jobs: Option<usize>,
    pub devices: Option<Vec<String>>,
    pub exclude: Option<Vec<String>>,
    pub max_gpus: Option<usize>,
}

impl Changes {
    pub(super) fn picks_gpus(&self) -> bool {
        self.devices.is_some() || self.exclude.is_some() || self.max_gpus.is_some()
    }

    pub(super) fn is_of_launches(&self) -> bool {
        self.picks_gpus() || self.jobs.is_some()
    }

    /// `is_live` tells whether a launcher is still running with these options.
    pub(crate) fn applied_to(&self, options: &Options, is_live: bool) -> Options {
        let Options { jobs, selection, max_gpus, mask, .. } = options.clone();
        Options {
            jobs: self.jobs.or(jobs),
            max_gpus: self.max_gpus.or(max_gpus),
            selection: Selection {
                devices: self.devices.clone().unwrap_or(selection.devices),
                exclude: self.exclude.clone().unwrap_or(selection.exclude),
            },
            // The mask of a shell that is gone is only a guess at what `--devices` now says.
            mask: mask.filter(|_| self.devices.is_none() || is_live),
            ..options.clone()
        }
    }

    pub(super) fn options_of(&self, launch: &Launch) -> Options {
        self.applied_to(&launch.options, launch.liveness() != Liveness::Dead)
    }
}
