//! Numbers in CSV files, with any usual delimiter and either decimal mark.

use crate::clock::{Clock, When, is_step_name};
use crate::found::Found;
use crate::number::Readings;

/// The comma comes last, since it may be inside numbers. The zero byte stands for one column.
const DELIMITERS: [u8; 6] = [b'\t', b';', b'|', b',', b' ', 0];
const BLANKS: [&str; 8] = ["", "-", "na", "n/a", "#n/a", "none", "null", "--"];

/// A row that is not empty, with its line.
type Row = (u64, Vec<String>);

pub fn read(text: &str, found: &mut Found) {
    let tables = DELIMITERS
        .into_iter()
        .filter_map(|delimiter| Some((delimiter, from_header(text, delimiter)?)));
    let Some((delimiter, mut rows)) = tables.into_iter().next() else {
        let has_rows = text.lines().filter(|line| !line.trim().is_empty()).count() > 1;
        return found.note(
            if has_rows { "no header with numbers under it was found" } else { "it has no rows" }
                .to_owned(),
        );
    };
    let (_, header) = rows.remove(0);
    rows.retain(|(_, cells)| *cells != header);
    if !text.ends_with('\n') && rows.last().is_some_and(|(_, cells)| cells.len() < header.len()) {
        rows.pop();
    }
    if let Some((line, _)) =
        rows.iter().find(|(_, cells)| cells.iter().skip(header.len()).any(|cell| !cell.is_empty()))
    {
        return found.note(format!("line {line} has more cells than the header, so nothing was read: quote numbers that hold a comma"));
    }
    let mark = decimal_mark(&rows, delimiter);
    let column = |index: usize| {
        rows.iter().map(move |(line, cells)| (*line, cells.get(index).map_or("", String::as_str)))
    };
    let mut records = vec![Vec::new(); rows.len()];
    for (index, name) in header.iter().enumerate() {
        let is_metric = !name.is_empty() && !is_step_name(name);
        if !is_metric || !column(index).any(|(_, cell)| Readings::of(cell).is_number()) {
            continue;
        }
        if header.iter().filter(|title| *title == name).count() > 1 {
            found.note(format!("two columns are named `{name}`, so neither was read"));
            continue;
        }
        let cells = column(index)
            .enumerate()
            .filter(|(_, (_, cell))| !BLANKS.iter().any(|blank| cell.eq_ignore_ascii_case(blank)));
        let points = cells.map(|(row, (line, cell))| match value(cell, mark) {
            Ok(value) => Ok((row, value)),
            Err(why) => Err(format!("`{cell}` in line {line} {why}, so `{name}` was not read")),
        });
        match points.collect::<Result<Vec<_>, _>>() {
            Ok(points) => {
                points.into_iter().for_each(|(row, value)| records[row].push((name, value)))
            }
            Err(note) => found.note(note),
        }
    }
    let mut clock = Clock::default();
    let position = |name: &str| header.iter().position(|title| title.eq_ignore_ascii_case(name));
    for ((_, cells), values) in rows.iter().zip(records) {
        let when = When::of(|name| value(cells.get(position(name)?)?, mark).ok());
        found.add(clock.step(when), &values);
    }
}

/// The rows from the header on: the first row of only names that has numbers right under it.
fn from_header(text: &str, delimiter: u8) -> Option<Vec<Row>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).comment(Some(b'#'));
    let row = |record: csv::StringRecord| {
        let cells = record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty());
        (
            record.position().map_or(0, csv::Position::line),
            cells.map(|cell| cell.trim().trim_matches('"').to_owned()).collect::<Vec<_>>(),
        )
    };
    let records = builder.from_reader(text.as_bytes()).into_records().flatten();
    let mut rows: Vec<Row> =
        records.map(row).filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty())).collect();
    let has_number = |cells: &[String]| cells.iter().any(|cell| Readings::of(cell).is_number());
    let start = rows.windows(2).position(|pair| {
        let header = &pair[0].1;
        let first = &pair[1].1;
        let is_split = delimiter == 0 || header.len() > 1 && first.len() > 1;
        is_split && !has_number(header) && has_number(first)
    })?;
    let mut table = rows.split_off(start);
    // A row of units may stand between the names and the numbers.
    let is_unit = |cell: &String| cell.chars().count() <= 2 || cell.starts_with(['(', '[']);
    let is_header = |(_, cells): &mut Row| {
        let fits = cells.len() == table[0].1.len() && cells.len() > 1;
        fits && !cells.contains(&String::new()) && !has_number(cells)
    };
    if let Some(names) = rows.pop_if(is_header).filter(|_| table[0].1.iter().all(is_unit)) {
        table[0] = names;
    }
    Some(table)
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Point,
    Comma,
    Unknown,
}

/// The decimal mark, from the numbers that can be read only one way.
fn decimal_mark(rows: &[Row], delimiter: u8) -> Mark {
    let readings: Vec<Readings> =
        rows.iter().flat_map(|(_, cells)| cells).map(|cell| Readings::of(cell)).collect();
    let only_point = readings.iter().any(|own| own.point.is_some() && own.comma.is_none());
    let only_comma = readings.iter().any(|own| own.comma.is_some() && own.point.is_none());
    let mut cells = rows.iter().flat_map(|(_, cells)| cells);
    let has_commas = cells.any(|cell| cell.contains(',') && Readings::of(cell).is_number());
    match (only_point, only_comma) {
        (_, false) if only_point || !has_commas => Mark::Point,
        (false, _) if only_comma || delimiter == b';' => Mark::Comma,
        _ => Mark::Unknown,
    }
}

fn value(cell: &str, mark: Mark) -> Result<f64, &'static str> {
    match (Readings::of(cell), mark) {
        (Readings { point: Some(point), comma: Some(comma) }, Mark::Unknown)
            if point != comma && !point.is_nan() =>
        {
            Err("could have a decimal mark or a thousands separator")
        }
        (Readings { comma: Some(value), .. }, Mark::Comma) => Ok(value),
        (Readings { point, comma }, _) => point.or(comma).ok_or("is not a number"),
    }
}
