//! A table of results as cells.

use derive_more::Display;
use stoker_model::{Key, Value, is_share};
use stoker_results::{EXPERIMENT, Figure, Mark, NoRank, Results, Row, Scale, Verdict};

use crate::wording::LabelArgs;

/// A table, before it is escaped for its medium.
#[derive(Default)]
pub struct Sheet {
    pub title: String,
    pub header: Vec<String>,
    /// For a medium that can set one heading over several columns: each one's upper and lower heading.
    pub levels: Vec<[String; 2]>,
    pub rows: Vec<Vec<Cell>>,
    /// If its figures are marked against their rivals: whether those are in a "column" or a "row".
    pub marked_by: Option<&'static str>,
    /// The lines under the table.
    pub notes: Vec<String>,
}

#[derive(Display)]
pub enum Cell {
    Text(String),
    Figure(Figure),
}

/// What the user has asked of a table's figures.
#[derive(Clone, Copy, Default)]
pub struct Look<'a> {
    /// Decimals.
    pub digits: Option<usize>,
    /// How many of the first metrics get a column for their difference from the baseline.
    pub compared: usize,
    pub is_percent: bool,
    pub labels: Option<&'a LabelArgs>,
}

pub struct Column {
    pub title: String,
    pub cells: Vec<Cell>,
}

impl Cell {
    pub fn missing() -> Self {
        Self::Text("-".to_owned())
    }

    pub fn mark(&self) -> Option<Mark> {
        if let Self::Figure(figure) = self { figure.mark } else { None }
    }
}

impl Look<'_> {
    pub fn label(&self, name: &str) -> String {
        self.labels.map_or_else(|| name.to_owned(), |labels| labels.of(name))
    }

    pub fn value(&self, value: &Value) -> Cell {
        Cell::Text(self.label(&value.text()))
    }

    /// A metric's title, and how its numbers are spelt.
    pub fn metric(&self, results: &Results, name: &stoker_results::Column) -> (String, Scale) {
        let means =
            results.rows.iter().filter_map(|row| Some(row.metrics.get(name)?.statistic.mean.0));
        let title = self.label(&name.to_string());
        match self.is_percent && is_share(&name.metric.name, means.clone()) {
            true => (format!("{title} (%)"), Scale::percent(self.digits)),
            false => (title, Scale::of(means, self.digits)),
        }
    }
}

impl Column {
    fn new(
        title: impl Into<String>,
        results: &Results,
        cell: impl Fn(&Row) -> Option<Cell>,
    ) -> Self {
        let cells =
            results.shown_rows().into_iter().map(|row| cell(row).unwrap_or_else(Cell::missing));
        Self { title: title.into(), cells: cells.collect() }
    }
}

pub fn sheet(results: &Results, look: Look) -> Sheet {
    let metrics = (0..results.metrics.len()).flat_map(|index| metric_columns(results, index, look));
    Sheet::of(
        results,
        key_columns(results, look).into_iter().chain(metrics).chain(count_columns(results)),
        look,
    )
}

impl Sheet {
    pub fn of_columns(title: String, columns: impl Iterator<Item = Column>) -> Self {
        let mut sheet = Self { title, ..Self::default() };
        for Column { title, cells } in columns {
            sheet.header.push(title);
            sheet.rows.resize_with(cells.len(), Vec::new);
            sheet.rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
        }
        sheet
    }

    /// The note on its marks, which each medium shows in its own way.
    pub fn legend(&self, best: &str, unclear: &str) -> Option<String> {
        let has = |mark| self.rows.iter().flatten().any(|own| own.mark() == Some(mark));
        let rest = match (has(Mark::Unclear), has(Mark::Untested)) {
            (true, false) => format!(", and {unclear} those that cannot be told from it"),
            (true, true) => format!(
                ", and {unclear} those that cannot be told from it; some have too few seeds for a test"
            ),
            (false, true) => "; some or all of the others have too few seeds for a test".to_owned(),
            (false, false) => ", and all others are clearly worse".to_owned(),
        };
        let line = self.marked_by.filter(|_| has(Mark::Best))?;
        Some(format!("{best} marks the best of a {line}{rest}"))
    }

    /// With the notes on these results.
    pub fn of(results: &Results, columns: impl Iterator<Item = Column>, look: Look) -> Self {
        let goal = results.goal.as_ref().map(|goal| format!(" ({goal})")).unwrap_or_default();
        let sheet = Self::of_columns(format!("{}{goal}", results.experiment), columns);
        let is_compared = look.compared > 0 || results.unchanged_keys.is_some();
        let mut notes = Vec::from_iter(is_compared.then(|| comparison_note(results)));
        let is_starred = |cell: &Cell| matches!(cell, Cell::Figure(figure) if figure.is_clear);
        if sheet.rows.iter().flatten().any(is_starred) {
            notes.push(
                "* marks a clear difference, allowing for the number of rows and for added seeds"
                    .into(),
            );
        } else if is_compared
            && results.rows.iter().all(|row| row.finished < results.seeds_for_clarity)
        {
            let seeds = results.seeds_for_clarity;
            notes.push(format!(
                "a * would mark a clear difference, but that takes {seeds} seeds here"
            ));
        } else if is_compared {
            notes.push(
                "no difference is clear, allowing for the number of rows and for added seeds"
                    .into(),
            );
        }
        for caveat in &results.caveats {
            let message = caveat.message(&results.experiment);
            match caveat.hint() {
                Some(hint) => {
                    notes.extend([format!("warning: {message}"), format!("hint: {hint}")])
                }
                None => notes.push(message),
            }
        }
        notes.extend(results.verdict.iter().filter_map(Verdict::against_own_setting));
        notes.extend(
            results
                .verdict
                .iter()
                .filter(|_| results.asks_for_verdict())
                .flat_map(|own| own.expectation().into_iter().chain([own.line()])),
        );
        Self { notes, ..sheet }
    }
}

/// What tells the rows apart, and then the values that were chosen for them.
pub fn key_columns(results: &Results, look: Look) -> Vec<Column> {
    let column = |key: &Key| {
        let value = |row: &Row| Some(look.value(row.params.get(key).or(row.chosen.get(key))?));
        Column::new(look.label(key), results, value)
    };
    let mut columns = match &results.unchanged_keys {
        None => Vec::from_iter(results.keys.iter().map(column)),
        Some(unchanged) => {
            let names = results.keys.iter().filter(|key| ***key == *EXPERIMENT).map(column);
            let changes = Column::new(look.label("changes"), results, |row| {
                (!row.changes.is_empty()).then(|| Cell::Text(look.label(&row.changes)))
            });
            names.chain([changes]).chain(unchanged.iter().map(column)).collect()
        }
    };
    columns.extend(results.chosen.iter().map(column));
    columns
}

/// The metric, and perhaps its difference.
pub fn metric_columns(results: &Results, index: usize, look: Look) -> Vec<Column> {
    let name = &results.metrics[index];
    let statistic = |row: &Row| Some(row.metrics.get(name)?.statistic);
    let (title, scale) = look.metric(results, name);
    // Only the goal says which way is better. All that look the same as the best are marked.
    let is_goal = results.goal_column.as_ref() == Some(name);
    let best = results.ranked_rows().next().filter(|_| is_goal && results.rows.len() > 1);
    let best = best.and_then(statistic).map(|best| scale.spell(best.mean.0));
    let figures = Column::new(&*title, results, |row| {
        let figure = Figure::of(&statistic(row)?, scale, row.finished);
        let is_best = row.rank.is_some() && best.as_ref() == Some(&figure.mean);
        Some(Cell::Figure(Figure { mark: is_best.then_some(Mark::Best), ..figure }))
    });
    let compared = look.compared.max(results.rows.iter().any(|row| row.is_baseline).into());
    let differences = (index < compared).then(|| {
        Column::new(format!("{title} diff"), results, |row| match row.differences.get(name) {
            Some(own) => {
                let figure = Figure::of_difference(own, scale, row.finished);
                // Under two rows, the verdict says it.
                let is_told =
                    look.compared == 0 && results.asks_for_verdict() && results.rows.len() == 2;
                Some(Cell::Figure(Figure { is_clear: figure.is_clear && !is_told, ..figure }))
            }
            None => row.is_baseline.then(|| Cell::Text("baseline".to_owned())),
        })
    });
    [figures].into_iter().chain(differences).collect()
}

/// How the first metric has changed with the newest version, if any row was done again for that.
pub fn change_column(results: &Results, look: Look) -> Option<Column> {
    results.rows.iter().find(|row| row.change.is_some() && results.revisions.is_empty())?;
    let (_, scale) = look.metric(results, &results.metrics[0]);
    Some(Column::new("change", results, |row| {
        Some(Cell::Figure(Figure::of_difference(row.change.as_ref()?, scale, row.finished)))
    }))
}

pub fn count_columns(results: &Results) -> Vec<Column> {
    let n = |row: &Row| match row.finished == row.members.len() {
        true => row.members.len().to_string(),
        false => format!("{} of {}", row.finished, row.members.len()),
    };
    let has_remarks = results.rows.iter().any(|row| !remarks(row).is_empty());
    let notes =
        has_remarks.then(|| Column::new("note", results, |row| Some(Cell::Text(remarks(row)))));
    [Column::new("n", results, |row| Some(Cell::Text(n(row))))].into_iter().chain(notes).collect()
}

fn comparison_note(results: &Results) -> String {
    let differences = || results.rows.iter().flat_map(|row| row.differences.values());
    let with_interval = || differences().filter(|own| own.interval.is_some());
    let method = match (
        with_interval().any(|own| own.pairs.is_some()),
        with_interval().any(|own| own.pairs.is_none()),
    ) {
        _ if results.asks_for_verdict() => "with a 95% interval that allows for added seeds",
        (true, false) => "with its 95% interval, paired by seed",
        (false, true) => "with its 95% interval (Welch's, since the seeds differ)",
        (true, true) => {
            "with its 95% interval, paired by seed where two seeds match, and else Welch's"
        }
        (false, false) => "with no interval, which takes two seeds that give different differences",
    };
    let is_alone = |row: &Row| !row.is_baseline && row.differences.is_empty() && row.finished > 0;
    let alone = "; `-` has no single baseline with its other parameters";
    let alone = if results.rows.iter().any(is_alone) { alone } else { "" };
    format!("diff is the row less its baseline, {method}{alone}")
}

pub fn remarks(row: &Row) -> String {
    let counts = [
        (row.failed, "failed"),
        (row.lost_parents, "lost with a parent"),
        (row.diverged, "diverged"),
        (row.stopped, "stopped early"),
        (row.not_done(), "not done"),
    ];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0);
    let counts = counts.map(|(count, what)| format!("{count} {what}"));
    let mixed = row.mixes_versions.then(|| "a file changed under it".to_owned());
    let code = row.code.iter().map(|label| format!("code {label}")).chain(mixed);
    let no_rank = row.no_rank.map(|why| match why {
        NoRank::LostSeeds => "no rank".to_owned(),
        NoRank::Outdated => "out of date".to_owned(),
        NoRank::Outside => "outside the search's ranges".to_owned(),
        NoRank::Superseded => "no rank: also run with seeds".to_owned(),
    });
    let own = row.searched.filter(|own| own.is_own_setting).map(|_| "your own setting".to_owned());
    counts.chain(own).chain(no_rank).chain(code).collect::<Vec<_>>().join(", ")
}
