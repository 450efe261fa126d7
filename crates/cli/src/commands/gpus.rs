use std::process::ExitCode;

use serde_json::json;
use stoker_booking::{Explainer, Machine};
use stoker_model::{GpuState, Mib, Mode};

use crate::failure::Result;
use crate::ui::{self, Table};

const EXAMPLES: &str = "\
AVAILABLE is what a new run could book: free memory, less what runs have booked and not yet taken.

Examples:
  stoker gpus
  stoker gpus --json";

/// Show the GPUs: memory, load, bookings, other processes, and whose they are
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut machine = Machine::default();
        let states = machine.survey()?;
        machine.last_reading().faults.iter().for_each(|fault| note!("{fault}"));
        let mut explainer = Explainer::default();
        if self.json {
            ui::print_json(states.iter().map(|state| record(state, &mut explainer)))?;
        } else if states.is_empty() {
            note!("this machine has no GPUs to use; `stoker doctor` says more");
        } else {
            ui::print(table(&states, &mut explainer).render())?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The public JSON of a GPU.
fn record(state: &GpuState, explainer: &mut Explainer) -> serde_json::Value {
    let gpu = &state.gpu;
    let mut bookings = Vec::new();
    for share in &state.shares {
        let user = explainer.user(share.uid);
        bookings.push(json!({"user": user, "pid": share.holder.pid, "booked_mib": share.booked_mib, "used_mib": share.used_mib}));
    }
    let mut other_processes = Vec::new();
    for other in &state.other_processes {
        let (name, user) =
            other.local.as_ref().map(|local| (&local.name, explainer.user(local.uid))).unzip();
        other_processes
            .push(json!({"user": user, "pid": other.pid, "name": name, "used_mib": other.mib}));
    }
    json!({
        "index": gpu.index,
        "instance": gpu.instance,
        "uuid": gpu.uuid,
        "name": gpu.name,
        "total_mib": gpu.memory.map(|memory| memory.total_mib),
        "free_mib": gpu.memory.map(|memory| memory.free_mib),
        "booked_mib": state.booked_mib(),
        "available_mib": gpu.memory.map(|_| state.available_mib),
        "utilization": gpu.utilization,
        "bookings": bookings,
        "strangers": other_processes,
    })
}

fn table(states: &[GpuState], explainer: &mut Explainer) -> Table {
    let mut table =
        Table::new(["GPU", "NAME", "TOTAL", "FREE", "AVAILABLE", "LOAD", "MODE", "HELD"]);
    for state @ GpuState { gpu, .. } in states {
        let size = |mib: Option<u64>| mib.map_or("?".to_owned(), |mib| Mib(mib).to_string());
        let mut holders = explainer.holders(state).into_iter();
        table.push(
            [
                gpu.label(),
                gpu.name.clone(),
                size(gpu.memory.map(|memory| memory.total_mib)),
                size(gpu.memory.map(|memory| memory.free_mib)),
                size(gpu.memory.map(|_| state.available_mib)),
                gpu.utilization.map_or("?".to_owned(), |percent| format!("{percent}%")),
                match gpu.mode {
                    Mode::Shared => String::new(),
                    Mode::Exclusive => "exclusive".to_owned(),
                    Mode::Prohibited => "prohibited".to_owned(),
                },
                holders.next().unwrap_or_default(),
            ]
            .map(Into::into),
        );
        holders
            .for_each(|holder| table.push(["", "", "", "", "", "", "", &holder].map(Into::into)));
    }
    table
}
