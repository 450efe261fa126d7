//! Each method on each data set, as `stoker results --rows --columns` shows them.

use serde::Serialize;
use stoker_results::{Pivot, Results, Roles};

use super::sources::text;
use crate::ui::results::{self, Look, Sheet, pivot};

const MOST_CELLS: usize = 400;

#[derive(Serialize)]
pub struct MainTable {
    title: String,
    header: Vec<String>,
    /// Each cell's text, and its mark.
    rows: Vec<Vec<(String, Option<&'static str>)>>,
    notes: Vec<String>,
}

impl MainTable {
    /// `None` unless there are both methods and data sets.
    pub fn of(results: &Results, roles: &Roles) -> Option<Self> {
        let has_both = !roles.color.is_empty() && !roles.facet.is_empty();
        let table = results
            .main_table(&roles.color, &roles.facet)
            .ok()
            .filter(|own| has_both && own.rows.len() <= MOST_CELLS)?;
        let sheet = pivot::sheet(&Pivot::of(&table, false), Look::default());
        let legend = sheet.legend("bold", "underlining");
        let Sheet { title, header, rows, notes, .. } = sheet;
        let cell = |cell: &results::Cell| (text(&cell.to_string()), cell.mark().map(Into::into));
        Some(Self {
            title: text(&title),
            header: header.iter().map(|own| text(own)).collect(),
            rows: rows.iter().map(|row| row.iter().map(cell).collect()).collect(),
            notes: legend.iter().chain(&notes).map(|own| text(own)).collect(),
        })
    }
}
