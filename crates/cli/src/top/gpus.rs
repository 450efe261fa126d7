//! Reading the GPUs into the board, on another thread: a driver can take many seconds to answer.

use std::collections::HashMap;
use std::io;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use stoker_booking::Machine;
use stoker_model::{GpuState, State};

use super::board::{Board, Gpu, TICK};

/// How long to wait for the first reading, so that the first screen has the GPUs.
const PATIENCE: Duration = Duration::from_millis(300);

/// The GPUs, unless the driver failed, and what is wrong.
type Survey = (Option<Vec<GpuState>>, Option<String>);

pub struct Gpus {
    surveys: Receiver<Survey>,
    patience: Duration,
}

impl Gpus {
    pub fn watch() -> io::Result<Self> {
        let (sender, surveys) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            let mut machine = Machine::default();
            loop {
                let survey = match machine.survey() {
                    Ok(states) => (
                        Some(states),
                        machine.last_reading().faults.first().map(ToString::to_string),
                    ),
                    Err(error) => (None, Some(error.to_string())),
                };
                if sender.send(survey).is_err() {
                    return;
                }
                std::thread::sleep(machine.poll_interval(None).max(TICK));
            }
        })?;
        Ok(Self { surveys, patience: PATIENCE })
    }

    pub fn sample(&mut self, board: &mut Board) {
        let first = self.surveys.recv_timeout(std::mem::take(&mut self.patience)).ok();
        let Some((states, trouble)) = self.surveys.try_iter().last().or(first) else { return };
        board.gpu_trouble = trouble;
        let Some(states) = states else { return };
        let mut before = board.gpus.take().unwrap_or_default();
        let uid = rustix::process::geteuid().as_raw();
        let gpu = |state: &GpuState| {
            let known = before.iter().position(|gpu| gpu.uuid == state.gpu.uuid);
            let mut gpu = known.map_or_else(Gpu::default, |at| before.swap_remove(at));
            gpu.update(state, uid);
            gpu
        };
        board.gpus = Some(states.iter().map(gpu).collect());

        // A booking is for each of its GPUs, so the fullest one counts.
        let mut used = HashMap::<_, Option<u64>>::new();
        for share in states.iter().flat_map(|state| &state.shares) {
            let most = used.entry(&share.name).or_default();
            *most = share.used_mib.max(*most);
        }
        for entry in
            board.runs.iter_mut().filter(|entry| entry.stored.status.state() == State::Running)
        {
            let booking = entry.stored.status.placement().and_then(|own| own.booking.as_ref());
            entry.used_mib = booking.and_then(|(_, name)| *used.get(name)?);
        }
    }
}
