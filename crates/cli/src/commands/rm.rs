use std::process::ExitCode;

use stoker_model::count;
use stoker_operations::rm::Removal;

use crate::args::{SelectArgs, open_store};
use crate::failure::Result;
use crate::ui;

const EXAMPLES: &str = "\
The files that they wrote in your project stay there. `stoker clean` deletes the large ones.

Examples:
  stoker rm 4k7q
  stoker rm lr-search --state failed,cancelled --yes";

/// Delete ended runs and their folders, after asking
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let store = open_store()?;
        let selector = self.select.named(&store)?;
        let runs = selector.runs(&store)?;
        let removal = Removal::plan(&store, &selector, &runs)?;
        ui::tell_of_needs(removal.needed.iter().map(|(_, need)| need));
        let what =
            format!("{}, with all their files and logs", count(removal.to_delete.len(), "run"));
        if !removal.to_delete.is_empty() && !self.yes && !ui::confirm_deletion(&what)? {
            return Ok(ExitCode::FAILURE);
        }
        let removed = removal.carry_out(store.layout())?;
        ui::print(format!("deleted {}\n", count(removed.runs, "run")))?;
        if removed.runs > 0 && !removed.has_freed_code {
            note!("a sweep is running, so unused snapshots of the code stay until a later `rm`");
        }
        Ok(ExitCode::SUCCESS)
    }
}
