//! Columns for a terminal or a pipe.

use console::{Style, Term, measure_text_width, truncate_str};

use super::text::clean;

/// All cells are in one string, since a table can have a million.
pub struct Table {
    text: String,
    /// Row by row: where each cell ends in `text`, and its position in `styles`.
    cells: Vec<(u32, u8)>,
    styles: Vec<Style>,
    columns: usize,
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
        let mut table =
            Self { text: String::new(), cells: Vec::new(), styles: Vec::new(), columns: 0 };
        table.push(
            header.into_iter().map(|title| Self::styled(title.as_ref(), Style::new().bold())),
        );
        Self { columns: table.cells.len(), ..table }
    }

    pub fn styled(text: &str, style: Style) -> Cell {
        Cell { text: clean(text).into_owned(), style }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        for Cell { text, style } in row {
            let known = self.styles.iter().position(|known| *known == style);
            self.text += &text;
            self.cells.push((
                self.text.len().try_into().expect("a table is under 4 GiB"),
                known.unwrap_or(self.styles.len()) as u8,
            ));
            self.styles.extend(known.is_none().then_some(style));
        }
    }

    fn cell(&self, row: usize, column: usize) -> (&str, &Style) {
        let position = row * self.columns + column;
        let start = position.checked_sub(1).map_or(0, |before| self.cells[before].0);
        let (end, style) = self.cells[position];
        (&self.text[start as usize..end as usize], &self.styles[usize::from(style)])
    }

    /// A terminal gets one line a row.
    pub fn render(&self) -> String {
        self.render_within(Term::stdout().size_checked().map(|(_, columns)| usize::from(columns)))
    }

    /// Lines are cut at `limit`. Columns with nothing in them are left out.
    pub fn render_within(&self, limit: Option<usize>) -> String {
        let rows = 0..self.cells.len() / self.columns;
        let texts = |column| rows.clone().map(move |row| self.cell(row, column).0);
        let is_used = |column: &usize| texts(*column).skip(1).any(|text| !text.is_empty());
        let width = |column| texts(column).map(measure_text_width).max();
        let columns = (0..self.columns).filter(is_used);
        let columns: Vec<(usize, usize)> =
            columns.map(|column| (column, width(column).unwrap_or(0))).collect();

        let mut text = String::new();
        for row in rows {
            let mut line = String::new();
            for &(column, width) in &columns {
                let (text, style) = self.cell(row, column);
                let padding = width + 2 - measure_text_width(text);
                line += &format!("{}{:padding$}", style.apply_to(text), "");
            }
            text += &limit
                .map_or(line.trim_end().into(), |limit| truncate_str(line.trim_end(), limit, "…"));
            text.push('\n');
        }
        text
    }
}
