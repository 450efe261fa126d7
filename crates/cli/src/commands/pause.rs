use std::process::ExitCode;

use stoker_model::count;
use stoker_operations::pause::{Paused, pause};

use crate::args::{SelectArgs, open_store};
use crate::failure::Result;
use crate::ui;

const EXAMPLES: &str = "\
A pause outlives the launcher. `stoker resume` releases the runs.

Examples:
  stoker pause
  stoker pause lr-search --now";

/// Hold queued runs, and let the running ones end
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Stop the running ones too, to go on later as after Ctrl-C
    #[arg(long)]
    now: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let store = open_store()?;
        let selector = self.select.selector(&store)?;
        let Paused { held, running, unmade, unreached } =
            pause(&store, &selector, self.now, |running| {
                if running > 0 {
                    note!("waiting for {} to stop", count(running, "attempt"));
                }
            })?;
        for (id, host) in &unreached {
            note!("{id} runs on {host}, and stops within seconds if that host is up");
        }
        for experiment in unmade {
            note!("the runs that `{experiment}` has yet to get are held too");
        }
        if running > 0 && !self.now {
            let runs = count(running, "running run");
            note!("{runs} will end as usual; `--now` stops those too");
        }
        ui::print(format!("holding {}; `stoker resume` goes on\n", count(held, "run")))?;
        Ok(u8::from(!unreached.is_empty()).into())
    }
}
