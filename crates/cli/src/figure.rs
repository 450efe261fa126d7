//! From a table's rows to a figure.

use std::collections::HashMap;

use itertools::Itertools;
use stoker_model::{Key, Params, Problem, Value, count, listed};
use stoker_plot::{Figure, Kind, MOST_LINES, MOST_PANELS, Panel, Sample, Scale, Series};
use stoker_results::{Column, Results, Roles, Row};
use stoker_store::Layout;

use crate::curves::{Runs, Seeds};
use crate::ui::clean;
use crate::wording::LabelArgs;

/// The usual title of a curve's horizontal axis.
pub const STEP: &str = "step";
/// More than a column of print can show.
const POINTS_A_CURVE: usize = 400;
/// With more values than this, the points are a search's, and a line through them would only zigzag.
const MOST_JOINED: usize = 24;
/// Values that span this ratio are squashed on a linear axis.
const LOG_RATIO: f64 = 30.0;

/// The values of some keys, each with the rows that have them.
type Groups<'a> = Vec<(Params, Vec<&'a Row>)>;

pub struct Request<'a> {
    /// It has one row for each marker or curve.
    pub results: &'a Results,
    pub roles: &'a Roles,
    /// A counter that curves are drawn over, in place of their steps.
    pub clock: Option<&'a Column>,
    pub metrics: &'a [Column],
    /// Whether each of the axes is logarithmic, if the user has said that.
    pub is_log: Option<[bool; 2]>,
    pub labels: &'a LabelArgs,
    pub runs: &'a Runs<'a>,
    pub layout: &'a Layout,
}

impl Request<'_> {
    /// Also returns a sentence on what it shows, for its caption.
    pub fn figure(&self) -> Result<(Figure, String), Problem> {
        let Self { results, roles, metrics, .. } = *self;
        let (lines, facets) = (self.groups(&roles.color), self.groups(&roles.facet));
        check_size(lines.len(), MOST_LINES, "line", "--color")?;
        check_size(facets.len() * metrics.len(), MOST_PANELS, "panel", "--facet")?;
        let line_of = positions(&lines);
        let across = roles.x.as_ref().map(|key| Across::of(self, key));
        let seeds = results.rows.iter().filter(|_| across.is_none());
        let seeds = seeds.map(|row| (row.place, Seeds::of(row, self.runs, self.layout)));
        let seeds = HashMap::<_, _>::from_iter(seeds);
        let samples = |row: &Row, metric: &Column| match &across {
            Some(across) => Vec::from_iter(across.sample(results, row, metric)),
            None => {
                seeds[&row.place].curve(self.clock, metric, POINTS_A_CURVE).unwrap_or_default().0
            }
        };

        let mut panels = Vec::new();
        for metric in metrics {
            let first = panels.len();
            for (params, rows) in &facets {
                let mut rows = rows.clone();
                let x = |row: &Row| across.as_ref().map_or(0.0, |own| own.places[&row.place]);
                rows.sort_by(|a, b| {
                    line_of[&a.place].cmp(&line_of[&b.place]).then(x(a).total_cmp(&x(b)))
                });
                let drawn = Vec::from_iter(
                    rows.iter().map(|row| (line_of[&row.place], samples(row, metric))),
                );
                // A line breaks at a point that has no result, where it would hide a peak.
                let pieces = drawn.chunk_by(|one, next| one.0 == next.0 && !one.1.is_empty());
                let piece = |own: &[(usize, Vec<Sample>)]| Series {
                    line: own[0].0,
                    samples: own.iter().flat_map(|(_, samples)| samples).copied().collect(),
                };
                let series = pieces.map(piece).collect();
                let (title, y_title) = (self.names(params, false), self.label(&metric.to_string()));
                panels.push(Panel { title, y_title, is_y_log: false, series });
            }
            let is_log = self.is_y_log(metric, &panels[first..])?;
            panels[first..].iter_mut().for_each(|panel| panel.is_y_log = is_log);
        }
        panels.retain(|panel| panel.samples().next().is_some());
        if panels.is_empty() {
            return Err(nothing_to_draw(&metrics[0], across.is_some()));
        }

        let counts = match &across {
            Some(_) => Vec::from_iter(
                results
                    .rows
                    .iter()
                    .filter_map(|row| Some(results.measure(row, &metrics[0])?.statistic.n)),
            ),
            None => seeds.values().map(Seeds::count).collect(),
        };
        let is_one_key = roles.color.len() == 1
            && lines.iter().all(|(_, rows)| rows[0].changes.is_empty() || !roles.is_color_default);
        let is_ordered = is_one_key && lines.iter().all(|(params, _)| number(params).is_some());
        let label = |(params, rows): &(Params, Vec<&Row>)| match &rows[0].changes {
            changes if roles.is_color_default && across.is_none() && !changes.is_empty() => {
                self.label(changes)
            }
            _ => self.names(params, is_one_key),
        };
        let has_numbers =
            lines.iter().any(|(params, _)| !matches!(params.values().next(), Some(Value::Text(_))));
        let clock = self.clock.map_or(STEP.to_owned(), ToString::to_string);
        let figure = Figure {
            kind: across.as_ref().map_or(Kind::Curves, |own| own.kind),
            x_title: self.label(roles.x.as_deref().unwrap_or(&clock)),
            is_x_log: self
                .is_log
                .map_or(across.as_ref().is_some_and(|own| own.is_log), |own| own[0]),
            categories: across.as_ref().map(|own| own.names.clone()).unwrap_or_default(),
            legend_title: if is_one_key && has_numbers {
                self.label(&roles.color[0])
            } else {
                String::new()
            },
            lines: lines.iter().map(label).collect(),
            is_ordered,
            panels,
        };
        let mut caption = caption(figure.kind, &counts);
        if self.clock.is_none() && seeds.values().any(|own| own.lacks_steps(&metrics[0])) {
            caption += "; the runs give no steps, so the axis counts their values, and `--x` can name another metric";
        }
        let is_cut =
            |row: &&Row| seeds.get(&row.place).is_some_and(|own| own.are_uneven(&metrics[0]));
        let cut = Vec::from_iter(
            results.rows.iter().filter(is_cut).map(|row| self.names(&row.params, false)),
        );
        if !cut.is_empty() {
            caption += "; where one seed ends early, so does its line";
            caption += format!(": {}", listed(cut)).trim_end_matches([':', ' ']);
        }
        Ok((without_zero_on_log_axis(figure)?, caption))
    }

    /// In the order of the file, or of their numbers.
    fn groups(&self, keys: &[Key]) -> Groups<'_> {
        let mut groups = self.results.groups(keys);
        if groups.iter().all(|(params, _)| number(params).is_some() || params.is_empty()) {
            groups
                .sort_by(|a, b| number(&a.0).partial_cmp(&number(&b.0)).expect("they are finite"));
        }
        groups
    }

    fn label(&self, name: &str) -> String {
        clean(&self.labels.of(name)).into_owned()
    }

    /// A name speaks for itself, and a number needs its key unless that `is_said` elsewhere.
    fn names(&self, params: &Params, is_said: bool) -> String {
        let part = |(key, value): (&Key, &Value)| match value {
            _ if is_said || matches!(value, Value::Text(_)) => self.label(&value.text()),
            _ => format!("{}={}", self.label(key), self.label(&value.text())),
        };
        let names = self.label(&params.iter().map(part).join(" "));
        if names.is_empty() && is_said { "-".to_owned() } else { names }
    }

    /// A score that rises is read by its top, which a log scale would squash.
    fn is_y_log(&self, metric: &Column, panels: &[Panel]) -> Result<bool, Problem> {
        let means = |panel: &Panel| panel.samples().map(|own| own.mean).minmax().into_option();
        let ranges = Vec::from_iter(panels.iter().filter_map(means));
        let is_positive = ranges.iter().all(|(low, _)| *low > 0.0);
        match self.is_log {
            Some([_, true]) if !is_positive => Err(not_positive(&metric.to_string())),
            Some([_, is_log]) => Ok(is_log),
            None => Ok(is_positive
                && ranges.iter().any(|(low, high)| *high >= LOG_RATIO * low)
                && self.results.direction(metric).is_none_or(|own| !own.maximise)),
        }
    }
}

/// A parameter along the horizontal axis.
struct Across {
    kind: Kind,
    is_log: bool,
    /// Empty if its values stand at their own numbers.
    names: Vec<String>,
    places: HashMap<usize, f64>,
}

impl Across {
    fn of(request: &Request, key: &Key) -> Self {
        let groups = request.groups(std::slice::from_ref(key));
        let numbers = Vec::from_iter(groups.iter().map(|(params, _)| number(params)));
        let scale = Scale::of(numbers.iter().copied());
        let is_few = groups.len() <= MOST_JOINED;
        // A weight decay of 0, 1e-4 and 1e-2 fits no scale, so its values stand at even steps.
        let is_stepped = numbers.first() == Some(&Some(0.0))
            && is_few
            && request.is_log.is_none()
            && Scale::of(numbers[1..].iter().copied()) == Scale::Log;
        let has_names = scale == Scale::Category || is_stepped;
        let place = |at: usize| numbers[at].filter(|_| !has_names).unwrap_or(at as f64);
        let names =
            groups.iter().filter(|_| has_names).map(|(params, _)| request.names(params, true));
        Self {
            kind: if scale == Scale::Category || !is_few { Kind::Scatter } else { Kind::Profile },
            is_log: scale == Scale::Log,
            names: names.collect(),
            places: positions(&groups).into_iter().map(|(row, at)| (row, place(at))).collect(),
        }
    }

    fn sample(&self, results: &Results, row: &Row, metric: &Column) -> Option<Sample> {
        let statistic = results.measure(row, metric)?.statistic;
        let (mean, reach) = (statistic.mean.0, statistic.std.map_or(0.0, |own| own.0));
        let sample =
            Sample { x: self.places[&row.place], mean, low: mean - reach, high: mean + reach };
        (sample.high - sample.low).is_finite().then_some(sample)
    }
}

/// The group of each row, by the row's place.
fn positions(groups: &Groups) -> HashMap<usize, usize> {
    let rows = groups.iter().enumerate();
    rows.flat_map(|(at, (_, rows))| rows.iter().map(move |row| (row.place, at))).collect()
}

/// The one value of a group, if that is a number.
fn number(params: &Params) -> Option<f64> {
    params.values().exactly_one().ok()?.as_f64().filter(|own| own.is_finite())
}

/// A curve mostly begins at step 0, which a log axis can do without. A parameter's value it cannot.
fn without_zero_on_log_axis(mut figure: Figure) -> Result<Figure, Problem> {
    let is_log = figure.is_x_log;
    for series in figure.panels.iter_mut().flat_map(|own| &mut own.series).filter(|_| is_log) {
        if figure.kind == Kind::Curves {
            series.samples.retain(|own| own.x > 0.0);
        } else if !figure.categories.is_empty() || series.samples.iter().any(|own| own.x <= 0.0) {
            return Err(not_positive(&figure.x_title));
        }
    }
    Ok(figure)
}

fn caption(kind: Kind, seeds: &[usize]) -> String {
    let (least, most) = seeds.iter().copied().minmax().into_option().unwrap_or_default();
    let least = if least < most { format!("{least} to ") } else { String::new() };
    let seeds = format!("{least}{}", count(most, "seed"));
    match kind {
        _ if most < 2 => "each value is from one run".to_owned(),
        Kind::Curves => format!(
            "a line is the mean over {seeds}, and its band goes from the lowest seed to the highest"
        ),
        _ => format!("a marker is the mean over {seeds}, and its bar is ± one standard deviation"),
    }
}

fn check_size(size: usize, most: usize, what: &str, flag: &str) -> Result<(), Problem> {
    let message = format!("the figure would have {}, and takes at most {most}", count(size, what));
    let hint =
        format!("give `{flag}` a parameter with fewer values, or choose some with `--where`");
    if size > most { Err(Problem::new(message, hint)) } else { Ok(()) }
}

fn not_positive(name: &str) -> Problem {
    let message = format!("a log axis cannot show `{name}`, since not all its values are above 0");
    Problem::new(message, "leave out `--log`, or leave those points out with `--where`")
}

fn nothing_to_draw(metric: &Column, has_parameter: bool) -> Problem {
    match has_parameter {
        true => Problem::new(
            format!("no point has a result for `{metric}`"),
            "`stoker results` says why",
        ),
        false => Problem::new(
            format!("no run has several values of `{metric}` at known steps, so there is no curve"),
            "draw it against a parameter, as in `--x lr`",
        ),
    }
}
