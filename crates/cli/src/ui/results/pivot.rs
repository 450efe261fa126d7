//! The main table of a paper, for people and for programs.

use itertools::Itertools;
use serde_json::json;
use stoker_model::{Params, Problem, Value, count};
use stoker_results::{Entry, Figure, Mark, Pivot, PivotColumn, Row};

use super::sheet::{Cell, Column, Look, Sheet, remarks};
use super::{Format, caveats, csv};

/// The title of the column with the mean of the others.
const MEAN: &str = "mean";

pub fn render(pivots: &[Pivot], format: Format, look: Look, has_settings: bool) -> String {
    if format == Format::Csv {
        return csv::of_records(&Vec::from_iter(pivots.iter().flat_map(flat_records)));
    }
    let sheets = |pivot| {
        [sheet(pivot, look)].into_iter().chain(settings(pivot, look).filter(|_| has_settings))
    };
    pivots.iter().flat_map(sheets).map(|sheet| format.draw(&sheet)).join("\n")
}

pub fn sheet(pivot: &Pivot, look: Look) -> Sheet {
    let Pivot { results, columns, .. } = pivot;
    let has_one_metric = columns.iter().map(|own| own.metric).all_equal();
    let mut all = row_labels(pivot, look);
    let mut levels = Vec::from_iter(all.iter().map(|own| [String::new(), own.title.clone()]));
    for column @ PivotColumn { metric, cells, .. } in columns {
        let (name, shared) = look.metric(results, metric);
        let means = cells.iter().filter_map(|own| Some(own.statistic?.mean.0));
        let scale = shared.or_own(means, look.digits);
        let heading = heading(column, look);
        let figures = cells.iter().map(|entry| match (entry.statistic, entry.point) {
            (Some(own), point) => {
                let finished = point.map_or(own.n, |row| row.finished);
                Cell::Figure(Figure { mark: entry.mark, ..Figure::of(&own, scale, finished) })
            }
            (None, Some(row)) if !remarks(row).is_empty() => Cell::Text(remarks(row)),
            _ => Cell::missing(),
        });
        let differences = cells.iter().map(|entry| match &entry.difference {
            Some(own) => Cell::Figure(Figure::of_difference(
                own,
                scale,
                entry.statistic.map_or(0, |own| own.n),
            )),
            None => Cell::missing(),
        });
        let is_compared = cells.iter().any(|own| own.difference.is_some());
        let is_plain = has_one_metric && !is_compared && !heading.is_empty();
        let title = |lower: &str| format!("{heading} {lower}").trim().to_owned();
        let mut add = |title, level, cells| {
            all.push(Column { title, cells });
            levels.push(level);
        };
        match is_plain {
            true => add(heading.clone(), [name, heading.clone()], figures.collect()),
            false => add(title(&name), [heading.clone(), name], figures.collect()),
        }
        if is_compared {
            add(title("diff"), [heading.clone(), "diff".into()], differences.collect());
        }
    }
    let mut sheet = Sheet::of(results, all.into_iter(), look);
    let names = columns.iter().map(|own| look.metric(results, own.metric).0).unique().join(", ");
    sheet.title = format!("{}: {names}", results.experiment);
    sheet.levels =
        if levels.iter().all(|[upper, _]| upper.is_empty()) { Vec::new() } else { levels };
    sheet.marked_by = Some(if pivot.is_marked_by_row { "row" } else { "column" });
    sheet.notes.splice(..0, seed_note(pivot));
    let warning = seed_warning(pivot)
        .map(|own| [format!("warning: {}", own.message), format!("hint: {}", own.hint)]);
    sheet.notes.extend(warning.into_iter().flatten());
    sheet
}

/// `None` if nothing was chosen.
fn settings(pivot: &Pivot, look: Look) -> Option<Sheet> {
    let chosen = &pivot.results.chosen;
    let text = |row: &Row| match &chosen[..] {
        [only] => Some(look.value(row.chosen.get(only)?)),
        _ => {
            let mut values = row
                .chosen
                .iter()
                .map(|(key, own)| format!("{}={}", look.label(key), look.value(own)));
            (!row.chosen.is_empty()).then(|| Cell::Text(values.join(", ")))
        }
    };
    let column = |own: &PivotColumn| {
        let points = own.cells.iter().map(|entry| entry.point.filter(|row| row.finished > 0));
        let cells =
            points.map(|point| point.and_then(text).unwrap_or_else(Cell::missing)).collect();
        Column { title: heading(own, look), cells }
    };
    let first = pivot.columns.first()?.metric;
    let columns = pivot.columns.iter().filter(|own| own.metric == first && own.params.is_some());
    let title = format!("the chosen {}", chosen.iter().map(|key| look.label(key)).join(", "));
    let all = row_labels(pivot, look).into_iter().chain(columns.map(column));
    let has_any = pivot.results.rows.iter().any(|row| !row.chosen.is_empty());
    has_any.then(|| Sheet::of_columns(title, all))
}

/// In an ablation, what a row changes says more than a column for each key that some row changes.
fn row_labels(Pivot { results, row_keys, rows, .. }: &Pivot, look: Look) -> Vec<Column> {
    let is_sparse = row_keys.len() > 1 || rows.iter().any(|(params, _)| params.is_empty());
    if results.unchanged_keys.is_some() && is_sparse {
        let cells = rows.iter().map(|(_, row)| Cell::Text(look.label(&row.changes))).collect();
        return vec![Column { title: look.label("changes"), cells }];
    }
    let cell =
        |params: &Params, key| params.get(key).map_or_else(Cell::missing, |own| look.value(own));
    let cells = |key| rows.iter().map(|(params, _)| cell(params, key)).collect();
    row_keys.iter().map(|key| Column { title: look.label(key), cells: cells(key) }).collect()
}

/// A name speaks for itself, and a number needs its key.
fn heading(column: &PivotColumn, look: Look) -> String {
    let Some(params) = &column.params else { return look.label(MEAN) };
    let part = |(key, value): (&stoker_model::Key, &Value)| match value {
        Value::Text(_) => look.value(value).to_string(),
        _ => format!("{}={}", look.label(key), look.value(value)),
    };
    look.label(&params.iter().map(part).join(" "))
}

fn seed_note(pivot: &Pivot) -> Option<String> {
    let cells = pivot.columns.iter().flat_map(|own| &own.cells);
    let (least, most) = cells.filter_map(|own| Some(own.statistic?.n)).minmax().into_option()?;
    let least = if least < most { format!("{least} to ") } else { String::new() };
    (most > 1).then(|| format!("mean ± standard deviation over {least}{}", count(most, "seed")))
}

pub fn seed_warning(pivot: &Pivot) -> Option<Problem> {
    let (metric, seeds) = pivot.seeds_needed?;
    Some(Problem::new(
        format!("the seeds are too few to show that the best `{metric}` is really better"),
        format!("give the sweep at least {seeds} seeds, and run it again"),
    ))
}

/// The name of a column for programs, which is the same whatever the labels.
fn field(pivot: &Pivot, column: &PivotColumn) -> String {
    let mut heading = heading(column, Look::default());
    // A data set may be called `mean` too.
    if heading == MEAN && column.params.is_some() {
        heading.insert_str(0, "params.");
    }
    match pivot.columns.iter().map(|own| own.metric).all_equal() {
        _ if heading.is_empty() => column.metric.to_string(),
        true => heading,
        false => format!("{heading} {}", column.metric),
    }
}

/// The public JSON of each row.
pub fn records<'a>(pivot: &'a Pivot) -> impl Iterator<Item = serde_json::Value> + 'a {
    let fields = Vec::from_iter(pivot.columns.iter().map(|own| field(pivot, own)));
    let caveats = caveats(pivot.results);
    pivot.rows.iter().enumerate().map(move |(at, (params, _))| {
        let cell = |column: &PivotColumn| {
            let Entry { point, statistic, mark, difference, .. } = &column.cells[at];
            json!({
                "metric": column.metric,
                "params": column.params.as_ref().map(Value::object),
                "experiment": point.map(|row| &row.experiment),
                "chosen": Value::object(&point.map(|row| row.chosen.clone()).unwrap_or_default()),
                "mean": statistic.map(|own| own.mean),
                "std": statistic.and_then(|own| own.std),
                "n": statistic.map_or(0, |own| own.n),
                "mark": mark.map(<&str as From<Mark>>::from),
                "difference": difference,
            })
        };
        let cells = fields.iter().cloned().zip(pivot.columns.iter().map(cell));
        json!({"params": Value::object(params), "cells": serde_json::Map::from_iter(cells), "caveats": caveats})
    })
}

/// Each row as fields with their texts, for a spreadsheet.
fn flat_records(pivot: &Pivot) -> Vec<Vec<(String, String)>> {
    let fields = Vec::from_iter(pivot.columns.iter().map(|own| field(pivot, own)));
    let record = |(at, (params, _)): (usize, &(Params, _))| {
        let mut record =
            Vec::from_iter(params.iter().map(|(key, own)| (key.to_string(), csv::value(own))));
        for (field, column) in fields.iter().zip(&pivot.columns) {
            let Entry { point, statistic, mark, difference, .. } = &column.cells[at];
            let mut parts = vec![
                ("mean".to_owned(), csv::number(statistic.map(|own| own.mean))),
                ("std".to_owned(), csv::number(statistic.and_then(|own| own.std))),
                ("n".to_owned(), statistic.map_or(0, |own| own.n).to_string()),
                ("mark".to_owned(), mark.map_or("", Into::into).to_owned()),
            ];
            if column.cells.iter().any(|own| own.difference.is_some()) {
                parts.extend(
                    csv::DIFFERENCE
                        .map(String::from)
                        .into_iter()
                        .zip(csv::difference(difference.as_ref())),
                );
            }
            let chosen = point.iter().filter(|_| statistic.is_some()).flat_map(|row| &row.chosen);
            parts.extend(chosen.map(|(key, own)| (format!("chosen_{key}"), csv::value(own))));
            record.extend(parts.into_iter().map(|(part, text)| (format!("{field}_{part}"), text)));
        }
        record
    };
    pivot.rows.iter().enumerate().map(record).collect()
}
