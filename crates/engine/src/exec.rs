//! One command on booked cards, with no store and no supervisor.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use stoker_claim::{Answer, Booked, Machine, Single};
use stoker_gpu::process::Process;
use stoker_plan::{Problem, Recipe};
use stoker_schedule::Ask;
use stoker_store::Options;

use crate::Result;
use crate::admit::has_cards;
use crate::environment::{Venue, ports_needed};
use crate::event::Event;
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
    let booked = match admission.ask(recipe, options) {
        Ask { cards: 0, .. } => Booked::default(),
        ask => wait_for_cards(
            Single::new(machine, admission.allowed.uuids, ask),
            ports_needed(ask.cards, None, false),
            report,
        )?,
    };
    for descriptor in booked.lease.iter().flat_map(|lease| lease.descriptors()) {
        rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::empty())
            .map_err(std::io::Error::from)?;
    }
    let error = Command::new(&argv[0])
        .args(&argv[1..])
        .envs(
            Venue::booked(&booked, recipe.memory_mib.is_some() && !options.exclusive, 1)
                .variables()
                .0,
        )
        .exec();
    Err(Problem::new(format!("cannot start `{name}`: {error}"), "check its `#!` line").into())
}

fn wait_for_cards(
    mut single: Single,
    ports: usize,
    report: &mut dyn FnMut(Event),
) -> Result<Booked> {
    loop {
        match single.try_book(ports, Process::current()?)? {
            Answer::Booked(booked) => return Ok(*booked),
            Answer::Wait(reason, pause) => {
                report(Event::Waiting(vec![reason]));
                std::thread::sleep(pause);
            }
        }
    }
}
