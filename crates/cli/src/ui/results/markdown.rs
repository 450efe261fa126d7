//! A table as Markdown, in which users' text must stay text.

use stoker_results::Mark;

use super::sheet::{Cell, Sheet};
use crate::ui::text::clean;

pub fn draw(sheet: &Sheet) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut table = line(sheet.header.iter().map(|title| escape(title)).collect());
    table += &line(vec!["---".to_owned(); sheet.header.len()]);
    table.extend(sheet.rows.iter().map(|row| line(row.iter().map(cell).collect())));
    let notes = sheet.legend("bold", "italics").into_iter().chain(sheet.notes.clone());
    let notes = String::from_iter(notes.map(|note| format!("\n{}\n", escape(&note))));
    format!("**{}**\n\n{table}{notes}", escape(&sheet.title))
}

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Text(text) => escape(text),
        Cell::Figure(figure) => match figure.mark {
            Some(Mark::Best) => format!("**{figure}**"),
            Some(Mark::Unclear) => format!("_{figure}_"),
            Some(Mark::Untested) | None => figure.to_string(),
        },
    }
}

fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => format!("\\{c}"),
        _ => c.into(),
    };
    clean(text).chars().map(escape).collect()
}
