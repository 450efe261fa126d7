//! Getting cards for one process, rather than for a queue.

use std::time::Duration;

use stoker_gpu::LedgerError;
use stoker_gpu::process::Process;
use stoker_schedule::{Ask, Limits};

use crate::Result;
use crate::claimant::{Booked, Claimant, book};
use crate::explain::Explainer;
use crate::machine::Machine;

/// Keeps its place in the line from one try to the next.
pub struct Single {
    machine: Machine,
    claimant: Claimant,
    explainer: Explainer,
}

pub enum Answer {
    Booked(Box<Booked>),
    /// Why not, and when to try again.
    Wait(String, Duration),
}

impl Single {
    /// `allowed` holds UUIDs.
    pub fn new(machine: Machine, allowed: Vec<String>, ask: Ask) -> Self {
        let mut claimant = Claimant::new(allowed);
        claimant.scheduler.enqueue_command(ask);
        Self { machine, claimant, explainer: Explainer::default() }
    }

    /// Books the cards and `ports` ports for `holder`, if they are to be had now.
    pub fn try_book(&mut self, ports: usize, holder: Process) -> Result<Answer> {
        self.machine.read()?;
        let reason = match self.machine.ledger().lock() {
            Ok(mut ledger) => {
                let rooms = self.machine.rooms(ledger.contents());
                let decision = self.claimant.decide(Some(&ledger), &rooms, Limits::NONE);
                self.claimant.announce(&mut ledger, &rooms, &decision)?;
                if let Some(start) = decision.starts.first() {
                    return Ok(Answer::Booked(
                        book(&mut ledger, &rooms, start, ports, holder)?.into(),
                    ));
                }
                drop(ledger);
                let own = rooms.iter().filter(|room| self.claimant.may_use(room));
                self.explainer.wait(&decision.waits[0].1, own, self.machine.last_reading())
            }
            Err(busy @ LedgerError::Busy { .. }) => format!("waits: {busy}"),
            Err(error) => return Err(error.into()),
        };
        Ok(Answer::Wait(reason, self.machine.poll_interval(None)))
    }
}
