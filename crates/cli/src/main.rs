//! The `stoker` command.

#[macro_use]
mod ui;
mod wording;

mod args;
mod commands;
mod curves;
mod difference;
mod failure;
mod figure;
mod help;
mod interrupt;
mod launch;
mod logging;
mod notify;
mod past;
mod record;
mod report;
mod top;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use stoker_host::Context;
use stoker_local::gpu_test;

use crate::commands as command;
use crate::failure::Result;

/// Runs your training script over parameters and seeds, and tells you which did best
#[derive(Parser)]
#[command(name = "stoker", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Log what the launcher sees and decides; twice for every step
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 998, help_heading = None)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    Run(command::run::Args),
    Plan(command::plan::Args),
    Ls(command::ls::Args),
    Show(command::show::Args),
    Logs(command::logs::Args),
    Cancel(command::cancel::Args),
    Pause(command::pause::Args),
    Resume(command::resume::Args),
    Set(command::set::Args),
    Wait(command::wait::Args),
    Rerun(command::rerun::Args),
    Rm(command::rm::Args),
    Clean(command::clean::Args),
    Diff(command::diff::Args),
    Checkout(command::checkout::Args),
    Results(command::results::Args),
    Best(command::best::Args),
    Plot(command::plot::Args),
    Report(command::report::Args),
    Top(command::top::Args),
    Gpus(command::gpus::Args),
    Exec(command::exec::Args),
    Doctor(command::doctor::Args),
    Tokenize(command::tokenize::Args),
    Checkpoint(command::checkpoint::Args),
    Completions(command::completions::Args),
}

fn main() -> ExitCode {
    // The roles in which stoker starts itself are no part of its interface.
    let result = match std::env::args_os().nth(1).as_ref().and_then(|word| word.to_str()) {
        Some(stoker_supervisor::SUPERVISE) => {
            stoker_supervisor::supervise().map(|()| ExitCode::SUCCESS).map_err(Into::into)
        }
        Some(stoker_slurm::JOB) => {
            let folder = std::env::args_os().nth(2).unwrap_or_default();
            stoker_slurm::job(folder.into())
                .map(|succeeded| u8::from(!succeeded).into())
                .map_err(Into::into)
        }
        Some(stoker_slurm::WORKER) => {
            let folder = std::env::args_os().nth(2).unwrap_or_default();
            stoker_slurm::worker(folder.into()).map(|()| ExitCode::SUCCESS).map_err(Into::into)
        }
        Some(stoker_slurm::NODE) => {
            stoker_slurm::node().map(|()| ExitCode::SUCCESS).map_err(Into::into)
        }
        Some(stoker_slurm::NOTICE) => {
            let pid = std::env::args().nth(2).and_then(|pid| pid.parse().ok());
            stoker_slurm::notice(pid.unwrap_or(0)).map(|()| ExitCode::SUCCESS).map_err(Into::into)
        }
        Some(gpu_test::PROBE) => Ok(u8::from(!gpu_test::probe(std::env::args().skip(2))).into()),
        Some(launch::DETACHED) => launch::detached(),
        _ => dispatch(parse()),
    };
    result.unwrap_or_else(|failure| {
        let (problem, code) = failure.into_parts();
        ui::tell(&ui::error(&problem));
        code
    })
}

fn parse() -> Cli {
    let matches = help::by_task(Cli::command()).get_matches();
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

fn dispatch(Cli { command, verbose }: Cli) -> Result<ExitCode> {
    // Lines of either kind would break up the screen.
    if !matches!(command, Command::Top(_)) {
        logging::start(verbose)?;
        stoker_store::on_long_wait(ui::tell_of_lock_holder);
    }
    interrupt::exit_on_signals().doing("catch signals")?;
    match command {
        Command::Run(args) => args.run(),
        Command::Plan(args) => args.run(),
        Command::Ls(args) => args.run(),
        Command::Show(args) => args.run(),
        Command::Logs(args) => args.run(),
        Command::Cancel(args) => args.run(),
        Command::Pause(args) => args.run(),
        Command::Resume(args) => args.run(),
        Command::Set(args) => args.run(),
        Command::Wait(args) => args.run(),
        Command::Rerun(args) => args.run(),
        Command::Rm(args) => args.run(),
        Command::Clean(args) => args.run(),
        Command::Diff(args) => args.run(),
        Command::Checkout(args) => args.run(),
        Command::Results(args) => args.run(),
        Command::Best(args) => args.run(),
        Command::Plot(args) => args.run(),
        Command::Report(args) => args.run(),
        Command::Top(args) => args.run(),
        Command::Gpus(args) => args.run(),
        Command::Exec(args) => args.run(),
        Command::Doctor(args) => args.run(),
        Command::Tokenize(args) => args.run(),
        Command::Checkpoint(args) => args.run(),
        Command::Completions(args) => args.run(),
    }
}
