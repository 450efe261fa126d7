//! Feeding the scheduler what only the host and the store know, and passing on what it measures.

use std::time::{Duration, Instant};

use stoker_backend::Result;
use stoker_host::{ProcessTable, cpu_time, process};
use stoker_launcher::Update;
use stoker_model::{Outcome, Run, StopCause, Usage, Verdict};
use stoker_schedule::Ending;
use stoker_store::Store;

use crate::backend::{LocalBackend, RECALLED};

/// Walking all processes and their page tables may take this part of a core.
const RAM_PARTS: u32 = 1000;
const RAM_INTERVAL: Duration = Duration::from_millis(500);
/// A measurement is stored when its peak rises, and otherwise this often.
const STORE_INTERVAL: Duration = Duration::from_secs(60);

pub fn ending(outcome: &Outcome) -> Ending {
    match (&outcome.verdict, outcome.symptom) {
        (Verdict::Succeeded, _) => Ending::Succeeded,
        // It has been through several evaluations, and so has had its peak.
        (Verdict::StoppedEarly(stop), _) if matches!(stop.cause, StopCause::Losing { .. }) => {
            Ending::Succeeded
        }
        (_, Some(symptom)) if symptom.is_out_of_memory() => Ending::OutOfMemory,
        _ => Ending::CutShort,
    }
}

impl LocalBackend {
    /// Teaches the scheduler what earlier launches have measured, once a run needs GPUs.
    pub(crate) fn recall(&mut self, store: &Store) -> Result<()> {
        if !self.has_recalled && self.booker.scheduler.wants_gpus() {
            self.has_recalled = true;
            for (run, usage, outcome) in store.measurements(RECALLED)? {
                self.learn(&run, usage, &outcome);
            }
        }
        Ok(())
    }

    pub fn learn(&mut self, run: &Run, usage: Usage, outcome: &Outcome) {
        self.booker.scheduler.recall(run, usage, ending(outcome));
    }

    pub(crate) fn poll_interval(&self) -> Duration {
        let on_gpus = self.running.values().filter(|own| !own.placement.gpus.is_empty());
        self.machine.poll_interval(on_gpus.map(|attempt| attempt.since.elapsed()).min())
    }

    pub(crate) fn sample_ram(&mut self) {
        let interval = self.ram_pace.interval(RAM_PARTS).max(RAM_INTERVAL);
        let is_due = self.ram_sampled_at.is_none_or(|then| then.elapsed() >= interval);
        let mut on_gpus =
            self.running.values().filter(|own| !own.placement.gpus.is_empty()).peekable();
        if !is_due || on_gpus.peek().is_none() {
            return;
        }
        let cpu_before = cpu_time();
        let table = ProcessTable::read();
        for attempt in on_gpus {
            let tree =
                attempt.supervisor().map(|own| table.descendants(own.pid)).unwrap_or_default();
            let kib: u64 = tree.iter().filter_map(|stat| process::ram_kib(stat.process.pid)).sum();
            self.booker.scheduler.sample_ram(attempt.position, kib.div_ceil(1024));
        }
        self.ram_pace.record(cpu_time() - cpu_before);
        self.ram_sampled_at = Some(Instant::now());
    }

    /// Those worth storing while the attempt runs, for `ls` and for a launcher that may adopt it.
    pub(crate) fn new_measurements(&mut self) -> Vec<Update> {
        let mut updates = Vec::new();
        for (&key, attempt) in &mut self.running {
            let Some(usage) = self.booker.scheduler.usage(attempt.position) else { continue };
            let known = &attempt.usage;
            updates.extend(self.unbooked_gpus.warn(attempt, usage));
            let is_news =
                usage.peak_mib > known.peak_mib || usage.unbooked_gpus != known.unbooked_gpus;
            if is_news || usage.steady > known.steady + STORE_INTERVAL {
                // That is how it must be read if this launcher dies.
                attempt.usage = usage.clone().unwatched();
                updates.push(Update::Measured(key, attempt.usage.clone()));
            }
        }
        updates
    }
}
