//! What decides whether a run goes on: its goal's curve, and the conditions of `stop_if`.

use std::time::Duration;

use stoker_model::{Condition, Curve, EarlyStop, MetricSpec, Number, Reduce, Sign, StopCause};

use crate::series::{Point, Series, mean_of_last};

/// How long to wait between two looks at a run that may be stopped, each of which takes `work`. A
/// losing run then goes on for only a small part of its `age`.
pub fn judging_pause(age: Duration, work: Duration) -> Duration {
    (age / 50).clamp(Duration::from_millis(50), Duration::from_secs(5)).max(work * 20)
}

/// At each step, the value that the goal would have if the run ended there.
pub fn goal_curve<'a>(
    spec: &MetricSpec,
    series: impl Fn(&str) -> Option<&'a Series>,
    has_ended: bool,
) -> Option<Curve> {
    let name = &spec.goal.as_ref()?.metric;
    let goal = &series(name)?.points;
    let reduce = spec.metrics.iter().find(|own| own.name == *name).map(|own| own.reduce);
    let counted: Vec<(f64, f64)> = match (&spec.select, reduce.unwrap_or_default()) {
        (Some(select), _) if select.metric == *name => values_at_best(goal, goal, select.maximise),
        (_, how @ (Reduce::Min | Reduce::Max)) => values_at_best(goal, goal, how == Reduce::Max),
        (_, Reduce::MeanOfLast100) => {
            let mean_at = |at: usize| Some((goal[at].0, mean_of_last(&goal[..=at])?));
            (0..goal.len()).filter_map(mean_at).collect()
        }
        (Some(select), _) if goal.len() > 1 => {
            values_at_best(goal, &series(&select.metric)?.points, select.maximise)
        }
        _ => goal.iter().map(|point| (point.0, point.1.0)).collect(),
    };
    Some(Curve::new(&Vec::from_iter(goal.iter().map(|point| point.1.0)), &counted, has_ended))
}

/// For each step of `judge`, the value that `goal` had where `judge` was best until then.
fn values_at_best(goal: &[Point], judge: &[Point], maximise: bool) -> Vec<(f64, f64)> {
    let at_step = |best: Point| match std::ptr::eq(goal, judge) {
        true => Some(best.1.0),
        false => goal.binary_search_by(|own| own.0.total_cmp(&best.0)).ok().map(|at| goal[at].1.0),
    };
    best_so_far(judge, maximise).filter_map(|(now, best)| Some((now.0, at_step(best)?))).collect()
}

/// Each point, with the first best one up to it.
fn best_so_far(points: &[Point], maximise: bool) -> impl Iterator<Item = (Point, Point)> {
    points.iter().scan(None, move |best: &mut Option<Point>, &point| {
        let Point(_, Number(value)) = point;
        best.take_if(|Point(_, Number(old))| {
            old.is_nan() || if maximise { value > *old } else { value < *old }
        });
        Some((point, *best.get_or_insert(point)))
    })
}

/// The first step at which a condition is met.
pub fn first_met(condition: &Condition, spec: &MetricSpec, series: &Series) -> Option<EarlyStop> {
    let Condition { metric, sign, from } = condition;
    let mut course = best_so_far(&series.points, spec.is_maximised(metric) == Some(true));
    let (now, best) = course.find(|(Point(step, Number(value)), best)| {
        from.is_none_or(|from| *step >= from)
            && match *sign {
                Sign::NotFinite => !value.is_finite(),
                Sign::Above(bound) => *value > bound,
                Sign::Below(bound) => *value < bound,
                Sign::Flat(steps) => step - best.0 >= steps,
            }
    })?;
    let value = if let Sign::Flat(_) = sign { best.1 } else { now.1 };
    let cause = match (sign, spec.is_maximised(metric)) {
        (Sign::Above(_), Some(true)) | (Sign::Below(_), Some(false)) => StopCause::Reached(*sign),
        _ => StopCause::Met(*sign),
    };
    Some(EarlyStop { step: now.0, metric: metric.clone(), value, cause })
}
