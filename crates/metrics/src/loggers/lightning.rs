//! The `metrics.csv` of Lightning's CSV logger: a column `step`, and blanks for what a row lacks.

use derive_more::{AsMut, AsRef};

use crate::clock::is_step_name;
use crate::found::Found;
use crate::tail::Parser;

const MAX_LINE_BYTES: usize = 4 << 20;

#[derive(Clone, Default, AsRef, AsMut)]
pub struct CsvLog {
    #[as_ref]
    #[as_mut]
    found: Found,
    header: Option<csv::StringRecord>,
}

impl CsvLog {
    fn add(&mut self, row: csv::StringRecord) {
        let Some(header) = &self.header else { return self.header = Some(row) };
        // Without it this is some other file of that name, which `metric_files` can ask for.
        let Some(step) = header.iter().position(|title| title == "step") else { return };
        let step = row.get(step).and_then(|cell| cell.parse().ok());
        if row.len() != header.len() || step.is_none() {
            return self.found.note("rows that do not fit its header were skipped".to_owned());
        }
        for (name, cell) in header.iter().zip(&row).filter(|(name, _)| !is_step_name(name)) {
            if let (Ok(value), false) = (cell.parse(), name.is_empty()) {
                self.found.push(name, step, value);
            }
        }
    }
}

impl Parser for CsvLog {
    fn take(&mut self, bytes: &[u8]) -> usize {
        let unended = if bytes.len() > MAX_LINE_BYTES { bytes.len() } else { 0 };
        let end = memchr::memrchr(b'\n', bytes).map_or(unended, |end| end + 1);
        let mut format = csv::ReaderBuilder::new();
        format.has_headers(false).flexible(true).trim(csv::Trim::All);
        format.from_reader(&bytes[..end]).into_records().flatten().for_each(|row| self.add(row));
        end
    }

    /// Lightning ends every row, so one without an end may have lost digits.
    fn finish(&mut self, rest: &[u8]) {
        if !rest.trim_ascii().is_empty() && !self.found.series.is_empty() {
            self.found.note("its last row is cut off, and was skipped".to_owned());
        }
    }
}
