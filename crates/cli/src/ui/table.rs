//! Columns for a terminal or a pipe.

use console::{Style, Term, measure_text_width, truncate_str};

use super::clean;

pub struct Table {
    rows: Vec<Vec<Cell>>,
}

pub struct Cell {
    text: String,
    style: Style,
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Table::styled(text.as_ref(), Style::new())
    }
}

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            rows: vec![
                header
                    .into_iter()
                    .map(|title| Self::styled(title.as_ref(), Style::new().bold()))
                    .collect(),
            ],
        }
    }

    pub fn styled(text: &str, style: Style) -> Cell {
        Cell { text: clean(text).into_owned(), style }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        self.rows.push(row.into_iter().collect());
    }

    /// A terminal gets one line a row.
    pub fn render(&self) -> String {
        self.render_within(Term::stdout().size_checked().map(|(_, columns)| usize::from(columns)))
    }

    /// Lines are cut at `limit`. Columns with nothing in them are left out.
    pub fn render_within(&self, limit: Option<usize>) -> String {
        let is_used =
            |column: &usize| self.rows[1..].iter().any(|row| !row[*column].text.is_empty());
        let width =
            |column: usize| self.rows.iter().map(|row| measure_text_width(&row[column].text)).max();
        let columns = (0..self.rows[0].len()).filter(is_used);
        let columns: Vec<(usize, usize)> =
            columns.map(|column| (column, width(column).unwrap_or(0))).collect();

        let mut text = String::new();
        for row in &self.rows {
            let mut line = String::new();
            for &(column, width) in &columns {
                let Cell { text, style } = &row[column];
                line += &format!(
                    "{}{:pad$}",
                    style.apply_to(text),
                    "",
                    pad = width + 2 - measure_text_width(text)
                );
            }
            text += &limit
                .map_or(line.trim_end().into(), |limit| truncate_str(line.trim_end(), limit, "…"));
            text.push('\n');
        }
        text
    }
}
