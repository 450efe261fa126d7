use std::io::{self, IsTerminal};
use std::process::ExitCode;

use stoker_host::Context;

use crate::failure::{Result, refuse};
use crate::{args, interrupt, top};

const EXAMPLES: &str = "\
Keys:
  up, down, PgUp, PgDn, Home, End   choose a run (also j, k, g, G)
  /       filter by words of the id, experiment, state and parameters; Esc clears
  s, r    sort by the next column; reverse
  Enter   give the log the whole screen, and back
  p       pause the chosen run, or release it
  +, -    raise or lower its priority
  c       cancel the chosen run, after asking
  q       quit, which stops nothing

Examples:
  stoker top
  STOKER_DIR=~/other/.stoker stoker top";

/// Watch the GPUs, the queue and a run's log, live
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
            return refuse(
                "`top` needs a terminal",
                "`stoker ls` and `stoker gpus` print the same once",
            );
        }
        let layout = args::layout()?;
        let signal =
            interrupt::suspended(|| top::run(&layout)).doing("show the view on this terminal")?;
        Ok(signal.map_or(ExitCode::SUCCESS, |signal| (128 + signal).into()))
    }
}
