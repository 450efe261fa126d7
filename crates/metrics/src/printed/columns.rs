//! Tables in the output, where a name is the title of a column.

use std::ops::Range;

use super::words::offset_in;
use crate::clock::is_step_name;
use crate::number::in_output;

const BARS: [char; 4] = ['|', '│', '┃', '║'];
/// A table without a column of steps has ended after so many other lines.
const MOST_OTHER_LINES: usize = 3;

/// The column that has a name as its title.
#[derive(Clone)]
pub struct Column {
    /// The title, up to the name's last word.
    pub before: String,
    gap: Gap,
    /// For each way to read the header: how many titles it has, and how many stand right of this one.
    layouts: Vec<(usize, usize)>,
    has_steps: bool,
    step: Option<f64>,
    has_rows: bool,
    other_lines: usize,
}

/// What stands between the cells.
#[derive(Clone, Copy, PartialEq)]
enum Gap {
    Bar,
    Comma,
    Space,
}

pub struct Cell<'t> {
    pub at: usize,
    pub value: f64,
    pub label: &'t str,
    pub step: Option<f64>,
}

impl Column {
    /// `name` is where the last word of a name stands in a line, which may be a header.
    pub fn of(line: &str, name: Range<usize>, is_its_start: impl Fn(&str) -> bool) -> Option<Self> {
        let line = without_bar(line);
        let gap = match () {
            () if line.contains(BARS) => Gap::Bar,
            () if line.trim().contains("  ") || line.trim().contains('\t') => Gap::Space,
            () if !line.trim().contains(", ") => Gap::Comma,
            () => return None,
        };
        let wide = line
            .split('\t')
            .flat_map(|own| own.split("  "))
            .map(str::trim)
            .filter(|own| !own.is_empty());
        let splits = [(gap == Gap::Space).then(|| wide.collect()), Some(cells(line, gap))];
        let (mut before, mut layouts, mut has_steps) = (None, Vec::new(), false);
        for titles in splits.into_iter().flatten().filter(|titles: &Vec<&str>| titles.len() > 1) {
            // In `metric   : acc` the name is a value itself.
            let is_no_title = |title: &&str| {
                title.starts_with([':', '='])
                    || title.split_whitespace().any(|word| number(word).is_some())
            };
            if titles.iter().any(is_no_title) {
                return None;
            }
            let ends_there = |title: &&str| {
                let start = offset_in(line, title);
                (start..start + title.len()).contains(&name.start)
                    && line.get(name.end..start + title.len()).is_some_and(is_unit)
            };
            let Some(position) = titles.iter().position(ends_there) else { continue };
            let (left, start) = line[..name.start].split_at(offset_in(line, titles[position]));
            // The `Loss` of `Train Loss` is no title by itself.
            let is_cut_off =
                left.strip_suffix(' ').is_some_and(|own| own.ends_with(char::is_alphabetic));
            if !is_its_start(start) || is_cut_off && before.is_none() {
                continue;
            }
            before.get_or_insert_with(|| start.to_owned());
            layouts.push((titles.len(), titles.len() - 1 - position));
            has_steps |= is_step_name(titles[0]);
        }
        Some(Self {
            before: before?,
            gap,
            layouts,
            has_steps,
            step: None,
            has_rows: false,
            other_lines: 0,
        })
    }

    /// Its cell in a line, if that is a row of the table.
    pub fn cell<'t>(&mut self, line: &'t str) -> Option<Cell<'t>> {
        // Once the steps fall, the numbers are of something else.
        let cell = self.read(without_bar(line), line).filter(|own| own.step >= self.step);
        self.step = cell.as_ref().map_or(self.step, |own| own.step);
        let is_rule = !line.contains(char::is_alphanumeric);
        self.has_rows |= cell.is_some();
        self.other_lines =
            if cell.is_some() { 0 } else { self.other_lines + usize::from(!is_rule) };
        cell
    }

    pub fn has_ended(&self) -> bool {
        !self.has_steps && self.other_lines > if self.has_rows { MOST_OTHER_LINES } else { 1 }
    }

    fn read<'t>(&self, row: &'t str, line: &'t str) -> Option<Cell<'t>> {
        let cells = cells(row, self.gap);
        let is_value = |cell: &&&str| {
            cell.starts_with(|c: char| c.is_ascii_digit())
                || number(cell).is_some()
                || **cell == "-"
        };
        let values = cells.iter().rev().take_while(is_value).count();
        let fits = |(titles, _): &&(usize, usize)| match self.gap {
            Gap::Space if self.has_steps => cells.len() == *titles && values == *titles,
            Gap::Space => (titles - 1..=titles + 1).contains(&values),
            _ => cells.len() == *titles,
        };
        // A row that sums up may leave cells empty, and a logger's own words may stand before the titles.
        let only = Some(&self.layouts[0]).filter(|(titles, right)| {
            self.gap == Gap::Space
                && !self.has_steps
                && (right + 1..=*titles).contains(&values)
                && values > 1
                && self.other_lines == 0
        });
        let &(titles, right) = self.layouts.iter().find(fits).or(only)?;
        let cell = cells[cells.len().checked_sub(right + 1)?];
        let labels = match self.gap {
            Gap::Space => &cells[..cells.len() - values.min(titles)],
            _ => &cells[..cells.iter().take_while(|cell| number(cell).is_none()).count()],
        };
        // What a logger puts before the row ends with a wide gap, or with a word that is no label.
        let label = labels.first().zip(labels.last()).map_or("", |(first, last)| {
            &row[offset_in(row, first)..offset_in(row, last) + last.len()]
        });
        let label =
            label.rsplit("  ").next().unwrap_or(label).trim_matches(|c: char| !c.is_alphanumeric());
        let step = cells[0].split('/').next().and_then(number).filter(|_| self.has_steps);
        Some(Cell { at: offset_in(line, cell), value: number(cell)?, label, step })
    }
}

/// Whether all that follows a name in its title is such as `)`, ` (%)` or an arrow.
fn is_unit(rest: &str) -> bool {
    !rest.contains(char::is_alphanumeric) && !rest.contains(['=', '.'])
}

/// YOLO makes its header the title of a progress bar.
fn without_bar(line: &str) -> &str {
    let bar = line.find("%|").or_else(|| line.find("% ━")).or_else(|| line.find("% ─"));
    bar.and_then(|bar| line[..bar].rfind(':')).map_or(line, |colon| &line[..colon])
}

fn cells(line: &str, gap: Gap) -> Vec<&str> {
    match gap {
        Gap::Space => line.split_whitespace().collect(),
        Gap::Comma => line.split(',').map(str::trim).collect(),
        Gap::Bar => {
            // Before the first bar of a framed table stands only what a logger adds.
            let framed =
                line.trim_end().strip_suffix(BARS).and_then(|own| Some(own.split_once(BARS)?.1));
            framed.unwrap_or(line).split(BARS).map(str::trim).collect()
        }
    }
}

fn number(cell: &str) -> Option<f64> {
    let first = cell.split(['±', ' ']).next()?.trim_end_matches('%');
    in_output(first.as_bytes()).filter(|_| !first.ends_with([',', ')', ']']))
}
