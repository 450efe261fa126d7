use std::collections::HashSet;
use std::process::ExitCode;

use stoker_model::count;
use stoker_operations::resume::{release, take_over};
use stoker_operations::set::Changes;
use stoker_provenance::Provenance;
use stoker_query::Queue;

use crate::args::{ChangeArgs, LoanArgs, SelectArgs, open_store};
use crate::failure::{Failure, Result};
use crate::launch::Runner;

const EXAMPLES: &str = "\
The runs keep the options that they were given, and get this shell's environment.

Examples:
  stoker resume
  stoker resume lr-search --devices 0,1 --detach";

/// Release held runs, and go on with those that have no launcher
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Return at once, and run the queue in the background
    #[arg(long)]
    detach: bool,
    /// Print the results as JSON
    #[arg(long, conflicts_with = "detach")]
    json: bool,
    #[command(flatten)]
    changes: ChangeArgs,
    #[command(flatten)]
    loan: LoanArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let store = open_store()?;
        let selector = self.select.selector(&store)?;
        // A name that is wrong is an error, also where nothing is queued.
        selector.check_names(&store)?;
        if self.changes.changes() != Changes::default() {
            let done = super::set::apply(&store, &selector, &self.changes, &self.loan)?;
            done.lines().for_each(|line| note!("{line}"));
        }
        let mut released = 0;
        if !store.requests()?.is_empty() {
            released = release(&store, &selector)?;
            if released > 0 {
                note!("released {}", count(released, "run"));
            }
            let runner = Runner::start(&store, self.detach)?;
            let launches = take_over(&store, &selector, &runner.identity)?;
            if !launches.is_empty() {
                let provenance = Provenance::new(store.layout());
                let finish = runner.finish(&store, &launches, Vec::new(), provenance)?;
                let whole =
                    finish.with_earlier_successes(&store).map_err(Failure::after_starting)?;
                return Ok(whole.conclude(&store, &HashSet::new(), self.json));
            }
        }
        for pid in Queue::read(&store)?.suspended() {
            note!(
                "the launcher with pid {pid} is suspended, and keeps its runs; `fg` or `kill -CONT {pid}` lets it go on"
            );
        }
        match released {
            0 => note!("no queued run is without a launcher; `stoker run` retries failed runs"),
            _ => note!("their launcher goes on with them; `stoker wait` shows its progress"),
        }
        Ok(ExitCode::SUCCESS)
    }
}
