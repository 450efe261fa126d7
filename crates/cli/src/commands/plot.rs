use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use console::Term;
use stoker_data::Draft;
use stoker_model::{Key, Problem, count, listed};
use stoker_plot::{Error, Figure, Format};
use stoker_results::{Arrangement, Column, Results, Roles, keep_tables_with};

use crate::args::{SelectArgs, open_store};
use crate::curves::{Runs, add_unfinished_metrics};
use crate::failure::{Result, refuse, unknown_metric};
use crate::figure::{Request, STEP};
use crate::ui::{self, results};
use crate::wording::LabelArgs;

const EXAMPLES: &str = "\
Each line or marker is the best point, by the goal, among the parameters that the figure does not show.

Examples:
  stoker plot
  stoker plot --y 'val loss' --color method -o curves.pdf
  stoker plot --x lr --y val_acc --color method --facet dataset -o figure.pdf";

/// What a reader may take the steps of a curve to be.
const CLOCKS: [&str; 4] = ["epoch", "epochs", "iter", "iteration"];
/// Where the output is no terminal.
const USUAL_COLUMNS: usize = 100;

/// Draw learning curves, or a metric against a parameter, for the terminal or a paper
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// A parameter; or for learning curves `step`, or a metric such as `tokens`
    #[arg(long, value_name = "KEY", default_value = STEP, help_heading = "The figure")]
    x: Key,
    /// The metrics [default: the goal's]
    #[arg(long, value_name = "METRIC", value_delimiter = ',', help_heading = "The figure")]
    y: Vec<String>,
    /// A line for each value of these parameters [default: the method]
    #[arg(long, value_name = "KEY", value_delimiter = ',', help_heading = "The figure")]
    color: Vec<Key>,
    /// A panel for each value of these parameters [default: the data set]
    #[arg(long, value_name = "KEY", value_delimiter = ',', help_heading = "The figure")]
    facet: Vec<Key>,
    /// The logarithmic axes [default: those whose values call for it]
    #[arg(long, value_name = "AXES", help_heading = "The figure")]
    log: Option<Axes>,
    #[command(flatten, next_help_heading = "The figure")]
    labels: LabelArgs,
    /// A file that ends in .pdf, .svg or .png [default: the terminal]
    #[arg(short, long, value_name = "FILE", value_parser = parse_output)]
    output: Option<(PathBuf, Format)>,
    /// The width of the file's figure, in `in`, `cm`, `mm` or `pt`; the default is one column of two
    #[arg(long, value_name = "LENGTH", default_value = "3.25in", value_parser = parse_width)]
    width: f64,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Axes {
    X,
    Y,
    Xy,
    None,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let store = open_store()?;
        let stored = self.select.whole_points(&store)?;
        let runs = Runs::from_iter(stored.iter().map(|own| (own.key, own)));
        let mut roles =
            Roles { color: self.color.clone(), facet: self.facet.clone(), ..Roles::default() };
        let mut all =
            self.select.tables(&store, &stored, &[roles.keys(), vec![self.x.clone()]].concat())?;
        all.iter_mut().for_each(|own| add_unfinished_metrics(own, &runs));
        let is_clock = |own: &Results| own.column(&self.x).is_some();
        let is_curve = !all.iter().any(|own| own.has_key(&self.x))
            && (*self.x == *STEP || all.iter().any(is_clock));
        if !is_curve && CLOCKS.contains(&&*self.x) && !all.iter().any(|own| own.has_key(&self.x)) {
            let hint = format!(
                "leave out `--x`; if that is what their steps count, add `--label {STEP}={}`",
                self.x
            );
            return refuse(format!("the runs have no parameter or metric `{}`", self.x), hint);
        }
        roles.x = (!is_curve).then(|| self.x.clone());

        let table = self.choose_table(all, &roles)?;
        let metrics = self.metrics(&table);
        let roles = table.roles(roles);
        let (mut lines, left_out) = table.lines(&roles)?;
        roles.x.iter().for_each(|key| keep_axis_numeric(&mut lines, key));
        // A curve has all steps, and not only the selected one.
        lines.caveats.retain(|own| !is_curve || own.kind() != "selected");
        let request = Request {
            results: &lines,
            roles: &roles,
            clock: table.column(&self.x).filter(|_| is_curve && *self.x != *STEP),
            metrics: &metrics,
            is_log: self
                .log
                .map(|own| [Axes::X, Axes::Y].map(|axis| own == axis || own == Axes::Xy)),
            labels: &self.labels,
            runs: &runs,
            layout: store.layout(),
        };
        let (figure, caption) = request.figure()?;
        match &self.output {
            Some((path, format)) => write(&figure, path, *format, self.width)?,
            None => {
                let screen =
                    Term::stdout().size_checked().map_or(USUAL_COLUMNS, |own| own.1.into());
                ui::print(figure.text(screen))?;
            }
        }
        note!("{caption}");
        tell_of_gaps(&lines, left_out);
        Ok(ExitCode::SUCCESS)
    }

    /// Of the tables that have all that is asked for, the newest.
    fn choose_table(&self, mut all: Vec<Results>, roles: &Roles) -> Result<Results> {
        let known =
            BTreeSet::from_iter(all.iter().flat_map(|own| &own.metrics).map(Column::to_string));
        if let Some(name) = self
            .y
            .iter()
            .find(|name| !all.is_empty() && all.iter().all(|own| own.column(name).is_none()))
        {
            return Err(unknown_metric(name, &known).into());
        }
        all.retain(|own| {
            !own.metrics.is_empty() && self.y.iter().all(|name| own.column(name).is_some())
        });
        keep_tables_with(&roles.keys(), &mut all)?;
        let is_named = self.select.is_named();
        let arrangement = Arrangement {
            is_exhibit: true,
            is_for_reading: true,
            is_named,
            ..Arrangement::default()
        };
        let (mut all, _) = arrangement.apply(all)?;
        all.sort_by_key(|own| own.last_launch);
        let Some(table) = all.pop() else {
            return refuse(
                "there are no runs with such numbers to draw",
                "`stoker results` shows the numbers that there are",
            );
        };
        if !all.is_empty() {
            let others = listed(all.iter().rev().map(|own| &own.experiment));
            note!("this is the figure of {}; name {others} for another", table.experiment);
        }
        Ok(table)
    }

    fn metrics(&self, table: &Results) -> Vec<Column> {
        let goal = table.goal.as_ref().and_then(|goal| table.column(&goal.metric));
        match &self.y[..] {
            [] => Vec::from_iter(goal.or(table.metrics.first()).cloned()),
            names => names.iter().filter_map(|name| table.column(name).cloned()).collect(),
        }
    }
}

fn write(figure: &Figure, path: &Path, format: Format, width: f64) -> Result<()> {
    let bytes = figure.file(format, width).map_err(|error| {
        let hint = match error {
            Error::MissingLetter(_) => "install a font that has it, or give that name a `--label`",
            Error::Drawing(_) => "try fewer panels, or another `--width`",
        };
        Problem::new(error.to_string(), hint)
    })?;
    let mut draft = Draft::new(path)?;
    draft.write_all(&bytes)?;
    draft.publish()?;
    ui::tell(&ui::clean(&format!("wrote {}", path.display())));
    Ok(())
}

/// One point without the parameter would turn an axis of numbers into one of names. An ablation needs its base.
fn keep_axis_numeric(lines: &mut Results, key: &Key) {
    let values = Vec::from_iter(lines.rows.iter().filter_map(|row| row.params.get(key)));
    let is_numeric = values.len() > 1 && values.iter().all(|own| own.as_f64().is_some());
    let lacking = lines.rows.len() - values.len();
    if is_numeric && lacking > 0 && lines.unchanged_keys.is_none() {
        lines.rows.retain(|row| row.params.contains_key(key));
        note!("it leaves out {} where `{key}` was not set", count(lacking, "point"));
    }
}

/// A figure has no place for what a table would say beside its numbers.
fn tell_of_gaps(lines: &Results, left_out: usize) {
    if left_out > 0 {
        note!(
            "it shows the best lines, and leaves out {left_out}; `--color` and `--where` choose others"
        );
    }
    let troubled =
        lines.rows.iter().filter(|row| row.finished < row.members.len() || row.no_rank.is_some());
    let troubled = Vec::from_iter(troubled.map(|row| {
        let values = Vec::from_iter(row.params.iter().map(|(key, value)| format!("{key}={value}")));
        format!("{} ({})", values.join(" "), results::remarks(row)).trim_start().to_owned()
    }));
    if !troubled.is_empty() {
        note!("{} with no full result: {}", count(troubled.len(), "point"), listed(troubled));
    }
    results::explain(std::slice::from_ref(lines));
    results::warn([lines]);
}

fn parse_output(text: &str) -> Result<(PathBuf, Format), Problem> {
    let format = Format::of(Path::new(text)).ok_or_else(|| {
        Problem::new(
            format!("`{text}` does not say which format it is to have"),
            "end it in .pdf, .svg or .png",
        )
    })?;
    Ok((text.into(), format))
}

/// In points, of which an inch has 72.
fn parse_width(text: &str) -> Result<f64, Problem> {
    let units = [("in", 72.0), ("cm", 72.0 / 2.54), ("mm", 7.2 / 2.54), ("pt", 1.0)];
    let width =
        |(unit, points)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * points);
    units.into_iter().find_map(width).filter(|own| (108.0..=1440.0).contains(own)).ok_or_else(
        || {
            Problem::new(
                format!("`{text}` is no width from 1.5in to 20in"),
                "write it like `6.75in` or `17cm`",
            )
        },
    )
}
