//! One command on booked cards, with no store and no supervisor.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use stoker_gpu::LedgerError;
use stoker_gpu::process::Process;
use stoker_plan::{Problem, Recipe};
use stoker_schedule::Limits;
use stoker_store::Options;

use crate::Result;
use crate::admit::{Admission, has_cards};
use crate::claimant::{Booked, Claimant, book};
use crate::environment::{Variables, ports_needed};
use crate::event::Event;
use crate::explain::Explainer;
use crate::machine::Machine;
use crate::program::Program;

/// Waits for the cards that `recipe` asks for, then becomes the command, which inherits the
/// booking. So signals, the terminal and the exit status are the command's own.
pub fn exec(
    argv: &[OsString],
    recipe: &Recipe,
    options: &Options,
    report: &mut dyn FnMut(Event),
) -> Result<Infallible> {
    let name = argv[0].to_string_lossy().into_owned();
    Program { words: vec![name.clone()], cwd: std::env::current_dir()?, path: None }.check()?;
    let mut machine = Machine::default();
    let admission = has_cards([recipe].into_iter(), options, &mut machine)?;
    admission.check(&name, recipe, options, &machine)?;
    admission.notes.iter().for_each(|note| report(Event::Note(note.clone())));
    let booked = match admission.cards(recipe, options) {
        0 => Booked::default(),
        _ => wait_for_cards(&mut machine, &admission, recipe, options, report)?,
    };
    for descriptor in booked.lease.iter().flat_map(|lease| lease.descriptors()) {
        rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::empty())
            .map_err(std::io::Error::from)?;
    }
    // Shuts NVML down, which would otherwise leave its descriptors to the command.
    drop(machine);
    let error = Command::new(&argv[0])
        .args(&argv[1..])
        .envs(Variables::for_booking(&booked, recipe.memory_mib.is_some() && !options.exclusive).0)
        .exec();
    Err(Problem::new(format!("cannot start `{name}`: {error}"), "check its `#!` line").into())
}

fn wait_for_cards(
    machine: &mut Machine,
    admission: &Admission,
    recipe: &Recipe,
    options: &Options,
    report: &mut dyn FnMut(Event),
) -> Result<Booked> {
    let ask = admission.ask(recipe, options);
    let (mut claimant, mut explainer) =
        (Claimant::new(admission.allowed.uuids.clone()), Explainer::default());
    claimant.scheduler.enqueue_command(ask);
    loop {
        machine.read()?;
        let reason = match machine.ledger().lock() {
            Ok(mut ledger) => {
                let rooms = machine.rooms(ledger.contents());
                let decision = claimant.decide(Some(&ledger), &rooms, Limits::NONE);
                claimant.announce(&mut ledger, &rooms, &decision)?;
                if let Some(start) = decision.starts.first() {
                    return book(
                        &mut ledger,
                        &rooms,
                        start,
                        ports_needed(ask.cards, None, false),
                        Process::current()?,
                    );
                }
                drop(ledger);
                let own = rooms.iter().filter(|room| claimant.may_use(room));
                explainer.wait(&decision.waits[0].1, own, machine.last_reading())
            }
            Err(busy @ LedgerError::Busy { .. }) => format!("waits: {busy}"),
            Err(error) => return Err(error.into()),
        };
        report(Event::Waiting(vec![reason]));
        std::thread::sleep(machine.poll_interval(None));
    }
}
