//! Why queued runs wait, as another process can tell from the store.

use std::collections::{BTreeSet, HashMap};

use stoker_backend::Result;
use stoker_model::{LaunchKey, Liveness, RunKey, StoredRun, Wait, Waits};
use stoker_store::{Launch, Store};

/// Why a queued run waits, by its launcher's account.
#[derive(Clone, Debug, PartialEq)]
pub struct Queued {
    pub wait: Wait,
    /// The launcher's host, if that is another.
    pub host: Option<String>,
}

/// The launchers that are alive, and what each says of its queue.
pub struct Queue {
    served: HashMap<RunKey, LaunchKey>,
    launches: HashMap<LaunchKey, (Launch, Liveness, Waits)>,
}

impl Queue {
    pub fn read(store: &Store) -> Result<Self> {
        let mut requests = store.requests()?;
        requests.retain(|(launch, _)| launch.liveness() != Liveness::Dead);
        let served = newest_launches(requests.iter().map(|(launch, runs)| (launch.key, runs)));
        let mut launches = HashMap::new();
        for (launch, _) in requests {
            let liveness = launch.liveness();
            let waits = store.waits(launch.key)?;
            launches.insert(launch.key, (launch, liveness, waits));
        }
        Ok(Self { served, launches })
    }

    /// Why a queued run waits. `None` if it has no launcher.
    pub fn explain(&self, StoredRun { key, run, status }: &StoredRun) -> Option<Queued> {
        if let Some(task) = status.task() {
            return Some(Queued { wait: Wait::in_slurm(task), host: None });
        }
        let launch = self.served.get(key).filter(|&&launch| launch >= status.queued_by())?;
        let (launch, liveness, waits) = &self.launches[launch];
        let launcher = launch.launcher.as_ref()?;
        let wait = match (liveness, waits.get(&run.experiment)) {
            _ if status.is_paused() => Wait::Paused,
            _ if status.hold().is_some() => return None,
            (Liveness::Suspended, _) => Wait::SuspendedLauncher(launcher.process.pid),
            (_, Some(wait)) => wait.clone(),
            (_, None) => Wait::Turn { has_parent: run.parent.is_some() },
        };
        Some(Queued {
            wait,
            host: (*liveness == Liveness::Elsewhere).then(|| launcher.host.clone()),
        })
    }

    pub fn is_alive(&self, launch: LaunchKey) -> bool {
        self.launches.contains_key(&launch)
    }

    /// The pids of the launchers that are stopped by a signal.
    pub fn suspended(&self) -> BTreeSet<u32> {
        let suspended =
            self.launches.values().filter(|(_, liveness, _)| *liveness == Liveness::Suspended);
        suspended.filter_map(|(launch, ..)| Some(launch.launcher.as_ref()?.process.pid)).collect()
    }
}

/// For each run, the last of these launches that asked for it.
pub fn newest_launches<'a>(
    requests: impl Iterator<Item = (LaunchKey, &'a Vec<RunKey>)>,
) -> HashMap<RunKey, LaunchKey> {
    requests.flat_map(|(launch, runs)| runs.iter().map(move |&run| (run, launch))).collect()
}
