use std::collections::BTreeSet;
use std::process::ExitCode;

use stoker_model::{Filter, Key, Problem};
use stoker_plan::parse_filter;
use stoker_results::{Against, Arrangement, Pivot, Results};
use stoker_store::Store;

use crate::args::{SelectArgs, open_store};
use crate::failure::{Result, refuse, unknown_metric};
use crate::ui::results::{self, Format, Look, pivot};
use crate::ui::{self, overview};
use crate::wording::LabelArgs;

const EXAMPLES: &str = "\
Examples:
  stoker results
  stoker results lr-search --by optimizer --goal 'min loss'
  stoker results --rows method --columns dataset --only test_acc --format latex > table.tex
  stoker results ablation.yaml --against base";

/// Metrics by parameters, as mean ± standard deviation over seeds
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Show only the best point for each value of these parameters
    #[arg(long, value_name = "KEY", value_delimiter = ',', conflicts_with = "pivot")]
    by: Vec<Key>,
    /// Add each row's difference from a baseline: `base`, an experiment, or KEY=VALUE
    #[arg(long, value_name = "BASELINE", value_parser = parse_baseline)]
    against: Vec<Baseline>,
    /// Show only these metrics
    #[arg(long, value_name = "METRIC", value_delimiter = ',')]
    only: Vec<String>,
    /// For a terminal, a spreadsheet, a README or a paper
    #[arg(long, default_value = "table")]
    format: Format,
    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten, next_help_heading = "A table for a paper")]
    pivot: PivotArgs,
    /// Show shares such as an accuracy as percentages
    #[arg(long)]
    percent: bool,
    /// Round to this many decimals
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=17))]
    digits: Option<u8>,
    #[command(flatten)]
    labels: LabelArgs,
}

#[derive(clap::Args)]
#[group(id = "pivot")]
#[command(group = clap::ArgGroup::new("cells").args(["rows", "columns"]).multiple(true))]
struct PivotArgs {
    /// A row for each value of these parameters; each cell is its best point by the goal
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    rows: Vec<Key>,
    /// A column for each value of these parameters
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    columns: Vec<Key>,
    /// Add the mean over the columns
    #[arg(long, requires = "cells")]
    mean: bool,
    /// Add a table of the settings that were chosen for the cells
    #[arg(long)]
    settings: bool,
}

#[derive(Clone)]
enum Baseline {
    Name(String),
    Condition(Filter),
}

impl Args {
    pub fn run(mut self) -> Result<ExitCode> {
        let PivotArgs { rows, columns, settings, .. } = &self.pivot;
        let (is_pivot, is_compared) = (rows.len() + columns.len() > 0, !self.against.is_empty());
        if *settings && !is_pivot {
            return refuse("`--settings` is for a table with `--rows`", "add `--rows KEY`");
        }
        let rows = [&self.by[..], rows].concat();
        let keys = [&rows[..], columns].concat();
        let is_for_programs = self.json || self.format == Format::Csv;
        let arrangement = Arrangement {
            rows: &rows,
            columns,
            against: against(&self.against)?,
            is_exhibit: is_pivot,
            is_named: self.select.is_named(),
            is_for_reading: !is_for_programs && self.select.top.is_none(),
        };
        // The other points give the baseline, the choice of each cell, and the columns that say which has won.
        let top = self.select.top.take_if(|_| is_compared || !keys.is_empty() || !is_for_programs);
        let store = open_store()?;
        let runs = self.select.whole_points(&store)?;
        let all = self.select.tables(&store, &runs, &keys)?;
        results::offer_names(store.layout(), &all, &runs);
        let (mut all, refusals) = arrangement.apply(all)?;
        refusals.iter().for_each(|own| note!("{}", own.message));
        if let Some(count) = top {
            stoker_query::keep_rankable(&mut all)?;
            all.iter_mut().for_each(|results| results.keep_best_and_baselines(count.get()));
        }
        keep_only(&self.only, &mut all)?;
        // A table without a figure is no use to a reader, while a program may count on its rows.
        if !self.only.is_empty() && !is_for_programs {
            all.retain(|results| !results.metrics.is_empty());
        }
        if self.format != Format::Table || self.json {
            results::warn(&all);
        }
        if matches!(self.format, Format::Csv | Format::Latex) {
            results::explain(&all);
        }
        if all.is_empty() && !self.json {
            note!("no runs to summarise in {}", store.layout().root().display());
        } else if is_pivot {
            self.print_pivots(&all)?;
        } else {
            self.print_tables(&store, all)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn look(&self) -> Look<'_> {
        Look {
            digits: self.digits.map(Into::into),
            compared: if self.against.is_empty() { 0 } else { self.only.len().max(1) },
            is_percent: self.percent,
            labels: Some(&self.labels),
        }
    }

    fn print_tables(&self, store: &Store, mut all: Vec<Results>) -> Result<()> {
        if self.json {
            return ui::print_json(
                all.iter().flat_map(|own| records(own, !self.against.is_empty())),
            );
        }
        let mut overviews = Vec::new();
        if self.format == Format::Table {
            all.iter_mut().for_each(Results::set_stopped_apart);
            overviews = overview::of_tables(store, &mut all)?;
        }
        ui::print(
            results::render(&all, self.format, self.look()) + &overview::paragraphs(&overviews),
        )
    }

    fn print_pivots(&self, all: &[Results]) -> Result<()> {
        let PivotArgs { mean, settings, .. } = &self.pivot;
        let pivots = Vec::from_iter(all.iter().map(|own| Pivot::of(own, *mean)));
        if self.format != Format::Table || self.json {
            pivots.iter().filter_map(pivot::seed_warning).for_each(|own| ui::warn(&own));
        }
        match self.json {
            true => ui::print_json(pivots.iter().flat_map(pivot::records)),
            false => ui::print(pivot::render(&pivots, self.format, self.look(), *settings)),
        }
    }
}

fn parse_baseline(text: &str) -> Result<Baseline, Problem> {
    match text.contains(['=', '<', '>']) {
        true => parse_filter(text).map(Baseline::Condition),
        false => Ok(Baseline::Name(text.to_owned())),
    }
}

fn against(baselines: &[Baseline]) -> Result<Against> {
    let condition = |own: &Baseline| match own {
        Baseline::Condition(filter) => Some(filter.clone()),
        Baseline::Name(_) => None,
    };
    match (baselines, baselines.iter().map(condition).collect()) {
        ([], _) => Ok(Against::Nothing),
        ([Baseline::Name(name)], _) => Ok(Against::Base(name.clone())),
        (_, Some(filters)) => Ok(Against::Rows(filters)),
        _ => refuse(
            "`--against NAME` names the whole baseline",
            "give no other `--against` beside it",
        ),
    }
}

fn keep_only(names: &[String], all: &mut [Results]) -> Result<()> {
    let is_known = |name: &str| all.iter().any(|results| results.column(name).is_some());
    if let Some(name) = names.iter().find(|name| !is_known(name)) {
        let known = BTreeSet::from_iter(
            all.iter().flat_map(|results| &results.metrics).map(ToString::to_string),
        );
        return Err(unknown_metric(name, &known).into());
    }
    for results in all.iter_mut().filter(|_| !names.is_empty()) {
        let kept = Vec::from_iter(names.iter().filter_map(|name| results.column(name).cloned()));
        for row in &mut results.rows {
            row.metrics.retain(|name, _| kept.contains(name));
            row.differences.retain(|name, _| kept.contains(name));
        }
        results.named_metrics = kept.len();
        results.metrics = kept;
    }
    Ok(())
}

fn records(results: &Results, is_compared: bool) -> impl Iterator<Item = serde_json::Value> {
    results.rows.iter().map(move |row| results::compared_record(results, row, is_compared))
}
