use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use stoker_booking::Machine;
use stoker_host::now_ms;
use stoker_model::{Gpu, State, StoredRun, count};
use stoker_operations::set::{Amended, Changes, Loan, amend};
use stoker_query::{Forecast, Selector};
use stoker_store::Store;

use crate::args::{ChangeArgs, LoanArgs, SelectArgs, open_store};
use crate::failure::{Result, refuse};
use crate::ui;

const EXAMPLES: &str = "\
`--jobs` and the options that choose GPUs hold for all of the `stoker run` that has the selected runs.

Examples:
  stoker set new-idea --priority 1
  stoker set 4k7q --timeout 12h
  stoker set --exclude 2 --for 2h
  stoker set --exclude none";

/// Change queued and running runs, or the GPUs that they may use
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    #[command(flatten)]
    changes: ChangeArgs,
    #[command(flatten)]
    loan: LoanArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        if self.changes.changes() == Changes::default() {
            return refuse(
                "nothing to change was given",
                "add an option such as `--priority 1`; `stoker set --help` lists them",
            );
        }
        let store = open_store()?;
        ui::print(apply(&store, &self.select.selector(&store)?, &self.changes, &self.loan)?)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Returns what it has done, in lines.
pub fn apply(
    store: &Store,
    selector: &Selector,
    args: &ChangeArgs,
    lending: &LoanArgs,
) -> Result<String> {
    let mut changes = args.changes();
    let excluded = changes.exclude.clone().unwrap_or_default();
    if lending.time.is_some() {
        if !selector.is_empty() || excluded.is_empty() {
            return refuse(
                "`--for` lends the GPUs that `--exclude` names, for all runs of the store",
                "name GPUs and no run, as in `stoker set --exclude 2 --for 2h`",
            );
        }
        changes.exclude = None;
    }
    let loan = lending.time.map(|time| Loan::of(&excluded, time)).transpose()?;
    // The command that ends a loan must not also lift what each sweep was given.
    let ends_loans = changes.exclude == Some(Vec::new())
        && selector.is_empty()
        && !store.loans(now_ms())?.is_empty();
    changes.exclude.take_if(|_| ends_loans);
    let mut lines = Vec::new();
    if changes != Changes::default() {
        let Amended { runs, unmade, experiments, notes } = amend(store, selector, &changes)?;
        notes.iter().for_each(|note| note!("{note}"));
        lines.extend(
            (!changes.of_runs.is_empty()).then(|| format!("changed {}", count(runs, "run"))),
        );
        lines.extend(names(&unmade).map(|names| format!("changed the runs that {names} will get")));
        lines.extend(names(&experiments).map(|names| format!("changed the options of {names}")));
    }
    if ends_loans {
        store.write(|store| store.end_loans())?;
        lines.push(
            "no GPU is lent any more; the same command once more lifts the sweeps' own `--exclude`"
                .to_owned(),
        );
    }
    if let Some((loan, time)) = loan.zip(lending.time) {
        // A colleague may ask before the first run.
        loan.begin(&Store::create(store.layout())?)?;
        let (gpus, time) = (excluded.join(","), ui::duration(time));
        lines.push(format!(
            "no run starts on GPU {gpus} for {time}; `stoker set --exclude none` ends that"
        ));
    }
    if !excluded.is_empty() {
        let runs = store.runs()?;
        let forecast = Forecast::new(&runs);
        let mut machine = Machine::default();
        let gpus = machine.reading().map(|reading| reading.gpus.clone()).unwrap_or_default();
        let meant = gpus.iter().filter(|gpu| excluded.iter().any(|entry| gpu.is_named(entry)));
        lines.extend(meant.map(|gpu| outlook(gpu, &runs, &forecast)));
    }
    Ok(lines.iter().map(|line| format!("{}\n", ui::clean(line))).collect())
}

fn names(experiments: &BTreeSet<Arc<str>>) -> Option<String> {
    let quoted = Vec::from_iter(experiments.iter().map(|name| format!("`{name}`")));
    (!quoted.is_empty()).then(|| quoted.join(", "))
}

/// When this store's runs should have left a GPU.
fn outlook(gpu: &Gpu, runs: &[StoredRun], forecast: &Forecast) -> String {
    let is_there = |own: &&StoredRun| {
        let mut placed = own.status.placement().into_iter().flat_map(|placement| &placement.gpus);
        own.status.state() == State::Running && placed.any(|placed| placed.uuid == gpu.uuid)
    };
    let there = Vec::from_iter(runs.iter().filter(is_there));
    if there.is_empty() {
        return format!("GPU {} has no run of this store", gpu.label());
    }
    // One that has outlasted its estimate may take any time.
    let left = |whole: &dyn Fn(&StoredRun) -> Option<Duration>| {
        let mut each = there.iter().map(|own| whole(own)?.checked_sub(own.status.age(now_ms())?));
        each.try_fold(Duration::ZERO, |most, own| Some(most.max(own?))).map(ui::duration)
    };
    let when = match (left(&|own| forecast.duration(&own.run)), left(&|own| own.run.recipe.timeout))
    {
        (Some(time), _) => format!("should be free in about {time}"),
        (None, Some(time)) => format!("is free within {time}, by the runs' `timeout`"),
        (None, None) => "is free when they end, and no finished run tells when that is".to_owned(),
    };
    let ids = Vec::from_iter(there.iter().map(|own| own.run.id.as_str())).join(" ");
    let (label, runs) = (gpu.label(), count(there.len(), "run"));
    format!("GPU {label} has {runs}, and {when}; `stoker pause --now {ids}` frees it at once")
}
