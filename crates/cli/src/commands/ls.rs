use std::collections::{BTreeMap, HashSet};
use std::process::ExitCode;

use stoker_model::{Liveness, Mib, Placement, Status, StoredRun};
use stoker_store::Launch;

use crate::args::{SelectArgs, open_store};
use crate::failure::Result;
use crate::record::{self, Booking, Recorder};
use crate::ui::{self, Labels, Table};

const EXAMPLES: &str = "\
Examples:
  stoker ls
  stoker ls lr-search --state failed
  stoker ls --stale
  stoker ls --where lr=1e-4,3e-4 --where 'val_acc<0.7' --json";

/// List runs, their states, and why each waits or failed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// How `stoker.series` gets the series of many runs at once.
    #[arg(long, hide = true)]
    with_series: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let store = open_store()?;
        let selector = self.select.selector(&store)?;
        let mut runs = selector.runs(&store)?;
        self.select.query(&store)?.measure(&store, &mut runs)?;
        let recorder = Recorder::new(&store)?;
        if self.with_series {
            ui::print_json(runs.iter().map(|stored| {
                let series = stoker_query::series(store.layout(), stored).series.into_iter();
                let series = BTreeMap::from_iter(series.map(|(name, own)| (name, own.points)));
                (recorder.record(stored), series)
            }))?;
        } else if self.json {
            ui::print_json(runs.iter().map(|stored| recorder.record(stored)))?;
        } else if runs.is_empty() {
            note!("no runs to list in {}", store.layout().root().display());
        } else {
            // What tells a run from its siblings does not depend on which of them are listed.
            let others = if selector.is_empty() { Vec::new() } else { store.runs()? };
            let labels = Labels::new(runs.iter().chain(&others).map(|stored| &*stored.run));
            ui::print(table(&runs, &labels, &recorder).render())?;
        }
        let ids =
            std::cell::LazyCell::new(|| runs.iter().map(|own| own.run.id).collect::<HashSet<_>>());
        let mut unmade = store.unmade()?;
        unmade.retain(|(_, own)| selector.means(own, |id| ids.contains(&id)));
        let (launches, unmade): (HashSet<_>, Vec<_>) = unmade.into_iter().unzip();
        ui::tell_of_unmade(&unmade);
        let is_left = |own: &Launch| own.liveness() == Liveness::Dead;
        if launches.into_iter().any(|key| store.launch(key).is_ok_and(|own| is_left(&own))) {
            note!("no launcher is there to make them; `stoker resume` goes on");
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn table(runs: &[StoredRun], labels: &Labels, recorder: &Recorder) -> Table {
    let titles = "ID EXPERIMENT STATE JOB GPUS TIME PARAMETERS STEP GOAL PEAK BOOKED REASON";
    let mut table = Table::new(titles.split(' '));
    for stored @ StoredRun { run, status, .. } in runs {
        let step = record::latest(stored).and_then(|latest| latest.step);
        let details = [
            record::job(stored),
            Some(gpus(status)),
            record::time(stored).map(ui::duration),
            Some(labels.of(run)),
            step.or(status.early_stop().map(|stop| stop.step)).map(|step| step.to_string()),
            goal(stored),
            status.usage().and_then(|usage| usage.peak_mib).map(|mib| Mib(mib).to_string()),
            status.placement().and_then(Booking::of).map(|booking| booking.brief()),
            recorder.reason(stored),
        ];
        let state = Table::styled(status.state().name(), ui::state_style(status.state()));
        let names = [run.id.as_str().into(), (&run.experiment).into(), state];
        table.push(names.into_iter().chain(details.map(|text| text.unwrap_or_default().into())));
    }
    table
}

/// Like `1`, or `1 (uses 0)` for a run that picks its own.
fn gpus(status: &Status) -> String {
    let booked = status.placement().map(Placement::labels).unwrap_or_default();
    match status.usage().filter(|usage| !usage.unbooked_gpus.is_empty()) {
        Some(usage) => format!("{booked} (uses {})", usage.unbooked_gpus.join(",")),
        None => booked,
    }
}

/// The goal's latest value while the run runs, and afterwards the value that counts.
fn goal(stored @ StoredRun { run, status, .. }: &StoredRun) -> Option<String> {
    if let Some(latest) = record::latest(stored) {
        return Some(format!("{}={:?}", latest.metric, latest.value.0 as f32));
    }
    // The reason has the value at which a stopped run was judged, and its last one is no result.
    let name = &run.recipe.metrics.goal.as_ref().filter(|_| status.early_stop().is_none())?.metric;
    Some(format!("{name}={:?}", status.metrics()?.value(name)?.0 as f32))
}
