use std::process::ExitCode;

use serde_json::json;
use stoker_claim::{Explainer, Machine};
use stoker_gpu::{Mib, Mode, Room};

use crate::failure::Result;
use crate::ui::{self, Table};

const EXAMPLES: &str = "\
AVAILABLE is what a new run could book: free memory, less what runs have booked and not yet taken.

Examples:
  stoker gpus
  stoker gpus --json";

/// Show the cards: memory, load, bookings, strangers, and whose they are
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
        let rooms = machine.survey()?;
        machine
            .last_reading()
            .faults
            .iter()
            .for_each(|fault| ui::tell(&ui::note(&fault.to_string())));
        let mut explainer = Explainer::default();
        if self.json {
            ui::print_json(rooms.iter().map(|room| record(room, &mut explainer)))?;
        } else if rooms.is_empty() {
            ui::tell(&ui::note("this machine has no cards to use; `stoker doctor` says more"));
        } else {
            ui::print(table(&rooms, &mut explainer).render())?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The public JSON of a card.
fn record(room: &Room, explainer: &mut Explainer) -> serde_json::Value {
    let card = &room.card;
    let mut bookings = Vec::new();
    for share in &room.shares {
        let user = explainer.user(share.uid);
        bookings.push(json!({"user": user, "pid": share.holder.pid, "booked_mib": share.booked_mib, "used_mib": share.used_mib}));
    }
    let mut strangers = Vec::new();
    for stranger in &room.strangers {
        let (name, user) =
            stranger.local.as_ref().map(|local| (&local.name, explainer.user(local.uid))).unzip();
        strangers.push(
            json!({"user": user, "pid": stranger.pid, "name": name, "used_mib": stranger.mib}),
        );
    }
    json!({
        "index": card.index,
        "instance": card.instance,
        "uuid": card.uuid,
        "name": card.name,
        "total_mib": card.memory.map(|memory| memory.total_mib),
        "free_mib": card.memory.map(|memory| memory.free_mib),
        "booked_mib": room.booked_mib(),
        "available_mib": card.memory.map(|_| room.available_mib),
        "utilization": card.utilization,
        "bookings": bookings,
        "strangers": strangers,
    })
}

fn table(rooms: &[Room], explainer: &mut Explainer) -> Table {
    let mut table =
        Table::new(["CARD", "NAME", "TOTAL", "FREE", "AVAILABLE", "LOAD", "MODE", "HELD"]);
    for room @ Room { card, .. } in rooms {
        let size = |mib: Option<u64>| mib.map_or("?".to_owned(), |mib| Mib(mib).to_string());
        let mut holders = explainer.holders(room).into_iter();
        table.push(
            [
                card.label(),
                card.name.clone(),
                size(card.memory.map(|memory| memory.total_mib)),
                size(card.memory.map(|memory| memory.free_mib)),
                size(card.memory.map(|_| room.available_mib)),
                card.utilization.map_or("?".to_owned(), |percent| format!("{percent}%")),
                match card.mode {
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
