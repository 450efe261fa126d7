use std::cmp::Reverse;
use std::path::PathBuf;
use std::process::ExitCode;

use indicatif::HumanBytes;
use stoker_model::{StoredRun, count, listed};
use stoker_operations::clean::Cleaning;
use stoker_operations::large_files::LARGE_BYTES;
use stoker_store::Layout;

use crate::args::{SelectArgs, open_store};
use crate::failure::Result;
use crate::ui::{self, Labels, Table};

const RUNS_SHOWN: usize = 20;
const EXAMPLES: &str = "\
Examples:
  stoker clean --keep-top 3
  stoker clean lr-search --where 'val_acc<0.7' --yes";

/// Delete the files of 1 MiB or more that runs have written; keep numbers and logs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Spare each experiment's N best points, on each data set
    #[arg(long, value_name = "N")]
    keep_top: Option<usize>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub fn run(mut self) -> Result<ExitCode> {
        let store = open_store()?;
        self.select.all |= self.keep_top.is_some();
        let selector = self.select.named(&store)?;
        let mut runs = selector.runs(&store)?;
        let query = self.select.query(&store)?;
        // What was read of a file that goes is kept.
        query.measure(&store, &mut runs)?;
        let mut cleaning = Cleaning::plan(&store, query, selector, &runs, self.keep_top)?;
        cleaning.to_delete.sort_by_key(|(_, files)| Reverse(size(files)));
        if !cleaning.to_delete.is_empty() {
            ui::print(table(&cleaning, &runs, store.layout()))?;
        }
        if cleaning.best > 0 {
            note!("sparing {}: among the best", count(cleaning.best, "run"));
        }
        ui::tell_of_needs(cleaning.needed.iter());
        tell_of_shared(store.layout(), &runs);
        if cleaning.to_delete.is_empty() {
            let large = HumanBytes(LARGE_BYTES);
            note!("nothing to delete: only files of {large} or more in a run's own folder count");
            return Ok(ExitCode::SUCCESS);
        }
        let files = cleaning.to_delete.iter().map(|(_, files)| files);
        let bytes = HumanBytes(files.clone().map(|files| size(files)).sum());
        let files = count(files.map(Vec::len).sum(), "file");
        let what = format!("{files} ({bytes}) of {}", count(cleaning.to_delete.len(), "run"));
        if !self.yes && !ui::confirm_deletion(&what)? {
            return Ok(ExitCode::FAILURE);
        }
        ui::print(format!("deleted {}\n", HumanBytes(cleaning.carry_out(store.layout())?)))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Other runs, or the user, may have written there too, so those files are never deleted.
fn tell_of_shared(layout: &Layout, runs: &[StoredRun]) {
    let is_shared = |file: &&PathBuf| {
        file.exists()
            && !file.starts_with(layout.root())
            && !file.iter().any(|name| name == ".stoker-files")
    };
    let places = runs.iter().filter_map(|own| own.status.metrics()?.places.as_ref());
    let files = Vec::from_iter(places.filter_map(|own| own.checkpoints.iter().find(is_shared)));
    if let Some(first) = files.first() {
        note!(
            "leaving what {} saved in a shared folder, such as {}",
            count(files.len(), "run"),
            first.display()
        );
    }
}

fn size(files: &[(PathBuf, u64)]) -> u64 {
    files.iter().map(|(_, bytes)| bytes).sum()
}

fn table(Cleaning { to_delete, .. }: &Cleaning, runs: &[StoredRun], layout: &Layout) -> String {
    let labels = Labels::new(runs.iter().map(|stored| &*stored.run));
    let mut table = Table::new(["ID", "EXPERIMENT", "PARAMETERS", "SIZE", "FILES"]);
    for (StoredRun { run, .. }, files) in to_delete.iter().take(RUNS_SHOWN) {
        let names = files
            .iter()
            .map(|(path, _)| path.strip_prefix(layout.run_dir(run.id)).unwrap_or(path).display());
        let (label, bytes) = (labels.of(run), HumanBytes(size(files)).to_string());
        table.push(
            [run.id.as_str(), &run.experiment, &label, &bytes, &listed(names)].map(Into::into),
        );
    }
    let more = to_delete.len().checked_sub(RUNS_SHOWN).filter(|more| *more > 0);
    table.render()
        + &more.map(|more| format!("and {}\n", count(more, "smaller one"))).unwrap_or_default()
}
