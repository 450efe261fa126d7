//! Recording attempts that have ended, and adopting those whose launcher has.

use stoker_gpu::process::Liveness;
use stoker_store::{Outcome, Verdict};

use super::Launcher;
use super::flight::{Flight, Watch};
use crate::Result;
use crate::event::Event;
use crate::recovery;
use crate::settle::{Circumstances, settle};

impl Launcher<'_> {
    /// Looks at the flights that may have ended: those whose descriptor is `ready`, in order, and
    /// those that have none.
    pub(super) fn land(&mut self, ready: &[bool]) -> Result<()> {
        let mut ready = ready.iter().copied();
        let mut ended = Vec::new();
        for mut flight in std::mem::take(&mut self.flights) {
            let is_due = flight.descriptor().is_none() || ready.next() == Some(true);
            match is_due.then(|| flight.check(&mut self.pool)).transpose()?.flatten() {
                Some(outcome) => {
                    ended.push((self.circumstances(&flight, &outcome), flight, outcome))
                }
                None => self.flights.push(flight),
            }
        }
        if ended.is_empty() {
            return Ok(());
        }
        self.may_start = true;
        self.store.write(|store| {
            for (circumstances, flight, outcome) in &ended {
                let stored = &self.roster.runs[flight.index];
                store.end_attempt(stored.key, flight.number, outcome, |status| {
                    settle(status, &stored.run.recipe, outcome, *circumstances);
                })?;
            }
            Ok(())
        })
    }

    fn circumstances(&mut self, flight: &Flight, outcome: &Outcome) -> Circumstances {
        let id = self.roster.runs[flight.index].run.id;
        let cards = &flight.placement.cards;
        let may_blame_card = !cards.is_empty() && outcome.verdict != Verdict::Succeeded;
        let reading = may_blame_card.then(|| self.machine.read().ok()).flatten();
        Circumstances {
            card_lost: reading.is_some_and(|reading| {
                cards
                    .iter()
                    .any(|placed| !reading.cards.iter().any(|card| card.uuid == placed.uuid))
            }),
            superseded: self.store.layout().attempt(id, flight.number + 1).path().exists(),
        }
    }

    /// Takes over those attempts of our runs whose launcher is dead.
    pub(super) fn adopt(&mut self) -> Result<()> {
        let (mut adopted, mut others) = (0, Vec::new());
        for attempt in self.store.open_attempts()? {
            let Some(index) = self.roster.find(attempt.run) else { continue };
            let (launch, owner) = (
                self.roster.batches[self.roster.batch_of(index)].launch,
                self.store.launch(attempt.owner)?,
            );
            let folder = self.store.layout().attempt(attempt.id, attempt.number);
            match (owner.liveness(), owner.launcher) {
                _ if attempt.owner == launch => {}
                (Liveness::Dead, _) => {
                    if self.store.write(|store| store.adopt(&attempt, launch))? {
                        let (number, placement) = (attempt.number, attempt.placement);
                        self.flights.push(Flight { index, number, folder, placement, watch: Watch::Soon });
                        adopted += 1;
                    }
                }
                (Liveness::Elsewhere, Some(owner)) => match folder.outcome()? {
                    Some(outcome) => recovery::record(self.store, &[(attempt, outcome)])?,
                    None => others.push(format!(
                        "waits for runs on {0}; if {0} is gone, `stoker cancel --force` releases them",
                        owner.host
                    )),
                },
                (_, owner) => others.extend(owner.map(|owner| {
                    format!("waits for runs that another launcher (pid {}) has started", owner.process.pid)
                })),
            }
        }
        if self.flights.iter().any(|flight| matches!(flight.watch, Watch::Elsewhere)) {
            others.push(
                "waits for runs on another host; `stoker cancel --force` releases them".to_owned(),
            );
        }
        self.waits_for_others = others;
        if adopted > 0 {
            let attempts =
                if adopted == 1 { "1 attempt".to_owned() } else { format!("{adopted} attempts") };
            (self.report)(Event::Note(format!("adopted {attempts} from a launcher that is gone")));
        }
        Ok(())
    }
}
