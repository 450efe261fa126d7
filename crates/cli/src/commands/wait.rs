use std::process::ExitCode;

use stoker_operations::wait::Watch;

use crate::args::{SelectArgs, open_store};
use crate::failure::Result;
use crate::ui::{self, Progress};

const EXAMPLES: &str = "\
Ctrl-C stops only the watching.

Examples:
  stoker wait
  stoker wait lr-search && python plot.py";

/// Show progress until runs have ended, and exit as `run` would
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let store = open_store()?;
        let watch = Watch::new(&store, self.select.selector(&store)?)?;
        if watch.is_empty() {
            note!("no runs to wait for");
            return Ok(ExitCode::SUCCESS);
        }
        ui::tell_of_unmade(&watch.unmade());
        let mut ending = Progress::new(store.layout()).show(|report| watch.run(report))?;
        let query = self.select.query(&store)?;
        Ok(ui::conclude(&store, &mut ending, &|name| query.named.wants(name), |_, _| {}))
    }
}
