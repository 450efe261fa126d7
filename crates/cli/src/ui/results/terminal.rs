//! As much of a table as a screen has room for.

use console::{Style, Term, measure_text_width, style};
use stoker_model::{count, listed};
use stoker_results::{Figure, Mark, Results};

use super::sheet::{
    Cell, Column, Look, Sheet, change_column, count_columns, key_columns, metric_columns,
};
use crate::ui::table::Table;
use crate::ui::text::clean;

/// Where the output is no terminal.
const USUAL_WIDTH: usize = 120;

/// The metrics that the sweep names are shown in any case.
pub fn render(results: &Results, look: Look) -> String {
    let screen = Term::stdout().size_checked().map_or(USUAL_WIDTH, |(_, columns)| columns.into());
    let mut columns = key_columns(results, look);
    let counts = count_columns(results);
    let mut used = width(&columns) + width(&counts);
    let mut shown = 0;
    let mut change = change_column(results, look);
    let has_change = change.is_some();
    while shown < results.metrics.len() {
        let mut next = metric_columns(results, shown, look);
        next.extend(change.take());
        used += width(&next);
        if used > screen + 2 && shown >= results.named_metrics.max(1) {
            break;
        }
        columns.extend(next);
        shown += 1;
    }
    let mut sheet = Sheet::of(results, columns.into_iter().chain(counts), look);
    sheet.notes.extend(has_change.then(|| {
        format!(
            "change is from the {} that the row had with the version before",
            results.metrics[0]
        )
    }));
    if let hidden @ [_, ..] = &results.metrics[shown..] {
        let metrics = count(hidden.len(), "metric");
        sheet.notes.push(format!("{metrics} not shown: {}", listed(hidden)));
        sheet
            .notes
            .push("`stoker results --only A,B` picks some, and `--format csv` has all".to_owned());
    }

    let points = count(results.stopped_rows, "point");
    let note =
        format!("not shown: {points} stopped early, which `stoker ls --state stopped` lists");
    sheet.notes.extend((results.stopped_rows > 0).then_some(note));

    draw(&sheet)
}

pub fn draw(sheet: &Sheet) -> String {
    let mut table = Table::new(&sheet.header);
    let styled = |cell: &Cell| match cell {
        Cell::Figure(Figure { mark: Some(mark), .. }) => {
            let (word, style) = match mark {
                Mark::Best => (" best", Style::new().bold()),
                Mark::Unclear => (" ?", Style::new()),
                Mark::Untested => ("", Style::new()),
            };
            Table::styled(
                &format!("{cell}{}", if sheet.marked_by.is_some() { word } else { "" }),
                style,
            )
        }
        _ => cell.to_string().into(),
    };
    sheet.rows.iter().for_each(|row| table.push(row.iter().map(styled)));
    let legend = sheet.legend("`best`", "`?`");
    // Cut lines would hide the failures, which stand last.
    let notes: String =
        legend.iter().chain(&sheet.notes).map(|note| format!("{}\n", clean(note))).collect();
    format!("{}\n{}{notes}", style(clean(&sheet.title)).bold(), table.render_within(None))
}

/// The width includes the gap after each column.
fn width(columns: &[Column]) -> usize {
    let of_column = |Column { title, cells }: &Column| {
        let cells = cells.iter().map(|cell| measure_text_width(&cell.to_string()));
        cells.fold(measure_text_width(title), usize::max) + 2
    };
    columns.iter().map(of_column).sum()
}
