//! Getting GPUs for one process, rather than for a queue.

use std::time::Duration;

use stoker_gpu::LedgerError;
use stoker_model::{Process, Wait};
use stoker_schedule::{Limits, Requirements};

use crate::Result;
use crate::booker::{Booked, Booker};
use crate::explain::Explainer;
use crate::machine::Machine;

/// Keeps its place in the line from one try to the next.
pub struct SingleBooker {
    machine: Machine,
    booker: Booker,
    explainer: Explainer,
}

pub enum Answer {
    Booked(Box<Booked>),
    /// Why not, and when to try again.
    Wait(Wait, Duration),
}

impl SingleBooker {
    /// `allowed` holds UUIDs.
    pub fn new(machine: Machine, allowed: Vec<String>, needs: Requirements) -> Self {
        let mut booker = Booker::new(allowed);
        booker.scheduler.enqueue_command(needs);
        Self { machine, booker, explainer: Explainer::default() }
    }

    /// Books the GPUs and `ports` ports for `holder`, if they are to be had now.
    pub fn try_book(&mut self, ports: usize, holder: Process) -> Result<Answer> {
        self.machine.read()?;
        let reason = match self.machine.ledger().lock() {
            Ok(mut ledger) => {
                let states = self.machine.states(ledger.contents());
                let decision = self.booker.decide(Some(&ledger), &states, Limits::NONE);
                self.booker.line_up(&ledger, decision.ticket)?;
                if let Some(start) = decision.starts.first() {
                    return Ok(Answer::Booked(
                        self.booker.book(&mut ledger, &states, start, ports, holder)?.into(),
                    ));
                }
                drop(ledger);
                let own = states.iter().filter(|state| self.booker.may_use(state));
                self.explainer.wait(&decision.waits[0].1, own, self.machine.last_reading())
            }
            Err(busy @ LedgerError::Busy { .. }) => Wait::Booking(busy.to_string()),
            Err(error) => return Err(error.into()),
        };
        Ok(Answer::Wait(reason, self.machine.poll_interval(None)))
    }
}
