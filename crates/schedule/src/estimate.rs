//! From measurements to the size of a booking.

use std::cmp::Reverse;
use std::time::Duration;

use stoker_model::{Basis, Demand, MoreRoom};

use crate::load;
use crate::measurements::{Ending, Family, Measurement, Measurements};
use crate::profile::{Feature, Profile};
use crate::queue::Candidate;

/// Allocators grow in blocks, and driver versions differ by about this much.
const LEAST_MARGIN_MIB: u64 = 256;
/// A run that has computed this long at one size is booked at twice that size.
const DOUBLE_AT: Duration = Duration::from_secs(120);
/// Small runs grow by more than their size, so their growth is reckoned from this.
const LEAST_GROWTH_BASE_MIB: u64 = 1024;
/// With this many shapes measured, the next is unlikely to be much larger than all of them.
const MANY_SHAPES: usize = 8;
/// Until a run has been measured: an interpreter with a framework loaded.
const ASSUMED_RAM_MIB: u64 = 512;
const RUNS_NAMED: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    pub demand: Demand,
    pub basis: Basis,
    pub ram_mib: u64,
    /// Known once a run of its shape has finished.
    pub seconds: Option<f64>,
    /// How long the oldest running run of its shape has taken so far.
    pub seconds_so_far: f64,
    /// A run of its shape is running, so more will soon be known.
    pub is_probed: bool,
}

struct Learned {
    mib: u64,
    peak_mib: u64,
    basis: Basis,
}

/// `shows_load` tells whether the driver gives the GPUs' load.
pub fn estimate(known: &Measurements, candidate: &Candidate, shows_load: bool) -> Estimate {
    let Candidate { profile, needs, is_measured, .. } = candidate;
    let family = known.family(profile).filter(|_| needs.gpus > 0);
    let alike = family.and_then(|family| family.shapes.get(&family.shape(profile)));
    let alike: Vec<&Measurement> = alike.into_iter().flatten().collect();
    let learned = match needs.declared_mib {
        Some(declared) => outgrown(&alike, declared),
        None => from_finished(&alike).or_else(|| {
            let by_neighbours = family.and_then(|family| from_neighbours(family, profile, &alike));
            by_neighbours.into_iter().chain(from_running(&alike)).min_by_key(|learned| learned.mib)
        }),
    };
    let seen_mib =
        alike.iter().filter_map(|measurement| measurement.usage.peak_mib).max().unwrap_or(0);
    let (mut mib, mut least_mib, mut basis) = match (learned, needs.declared_mib) {
        (Some(Learned { mib, peak_mib, basis }), _) => (Some(mib), peak_mib, basis),
        (None, Some(declared)) => (Some(declared), declared, Basis::Declared),
        (None, None) => (None, seen_mib, Basis::Unknown),
    };
    if let Some(more) = needs.more_room {
        // Twice the last booking is a guess, which finished runs that took more than it improve on.
        let known = mib.filter(|_| matches!(basis, Basis::Learned { provisional: false, .. }));
        let is_explained = |more: u64| known.is_some() && least_mib > more / 2;
        mib = more.mib.map(|more| mib.unwrap_or(0).max(if is_explained(more) { 0 } else { more }));
        least_mib = least_mib.max(more.least_mib);
        basis = Basis::Retry;
    }
    let load = load::expected(&alike, shows_load && *is_measured && needs.gpus > 0);
    let ram_mib = alike.iter().filter_map(|measurement| measurement.usage.ram_mib).max();
    let running = alike.iter().filter(|measurement| measurement.ending.is_none());
    let has_finished =
        alike.iter().any(|measurement| measurement.ending == Some(Ending::Succeeded));
    Estimate {
        demand: Demand {
            gpus: needs.gpus,
            mib,
            least_mib,
            alone: needs.exclusive || needs.more_room.is_some_and(MoreRoom::is_alone),
            load: load.percent,
            is_load_assumed: load.is_assumed,
        },
        basis,
        seconds: duration(&alike, profile),
        seconds_so_far: running
            .clone()
            .map(|own| own.usage.watched.as_secs_f64())
            .fold(0.0, f64::max),
        ram_mib: ram_mib.map_or(0, |mib| mib + mib / 10).max(if has_finished {
            0
        } else {
            ASSUMED_RAM_MIB
        }),
        is_probed: running.count() > 0,
    }
}

/// The mean of the finished runs, each scaled to the profile's length where both name one.
fn duration(alike: &[&Measurement], profile: &Profile) -> Option<f64> {
    let finished =
        alike.iter().filter(|own| own.final_mib().is_some() && !own.usage.watched.is_zero());
    let scaled = finished.map(|other| {
        let lengths = profile.length.zip(other.profile.length);
        other.usage.watched.as_secs_f64() * lengths.map_or(1.0, |(own, theirs)| own / theirs)
    });
    let count = scaled.clone().count();
    (count > 0).then(|| scaled.sum::<f64>() / count as f64)
}

/// The highest peak among `measurements`, plus the margin that `margin` gives for it.
fn learned(
    measurements: &[&Measurement],
    provisional: bool,
    margin: impl FnOnce(u64) -> u64,
) -> Option<Learned> {
    let mut peaks: Vec<_> = measurements
        .iter()
        .filter_map(|measured| Some((measured.usage.peak_mib?, measured)))
        .collect();
    peaks.sort_by_key(|(peak, measured)| {
        (Reverse(*peak), measured.final_mib().is_none(), measured.id)
    });
    peaks.dedup_by_key(|(_, measured)| measured.id);
    let peak_mib = peaks.first()?.0;
    let from = peaks.iter().take(RUNS_NAMED).map(|(_, measured)| measured.id).collect();
    let basis = Basis::Learned { peak_mib, from, runs: peaks.len(), provisional };
    Some(Learned { mib: peak_mib + margin(peak_mib).max(LEAST_MARGIN_MIB), peak_mib, basis })
}

/// Whether a run has run out although it had room for the highest peak. Then the samples miss something.
fn has_run_out(alike: &[&Measurement]) -> bool {
    let highest = alike.iter().filter_map(|measurement| measurement.usage.peak_mib).max();
    let mut failed = alike.iter().filter(|own| own.ending == Some(Ending::OutOfMemory));
    failed.any(|own| {
        !own.usage.conditions.was_squeezed && Some(own.usage.conditions.booked_mib) >= highest
    })
}

/// The margin narrows as finished runs agree, and widens if they scatter or any has run out.
fn from_finished(alike: &[&Measurement]) -> Option<Learned> {
    let finals = alike.iter().filter_map(|measurement| measurement.final_mib());
    let count = finals.clone().count();
    let lowest = finals.min()?;
    learned(alike, false, |peak| match count {
        _ if has_run_out(alike) => peak / 4,
        ..3 => peak / 10,
        _ => ((peak - lowest) / 2).clamp(peak / 20, peak / 4),
    })
}

/// A first plateau is not a peak. The room left for growth falls with the fourth root of the time
/// that a run has computed at its size: 3.3 times the size after a second, once after two minutes,
/// 0.43 after an hour, 0.19 after a day. Waiting at a bare context earns no trust at all.
fn from_running(alike: &[&Measurement]) -> Option<Learned> {
    let highest = alike.iter().filter_map(|measurement| measurement.usage.peak_mib).max()?;
    let near_highest = alike
        .iter()
        .filter(|measurement| measurement.usage.peak_mib >= Some(highest - highest / 5));
    let steady = near_highest
        .map(|measurement| measurement.usage.steady)
        .max()
        .filter(|steady| !steady.is_zero())?;
    let growth =
        DOUBLE_AT.div_duration_f64(steady).powf(0.25) * if has_run_out(alike) { 2.0 } else { 1.0 };
    learned(alike, true, |peak| (peak.max(LEAST_GROWTH_BASE_MIB) as f64 * growth) as u64)
}

/// A declared size stands, until a run that declared the same is seen to need more.
fn outgrown(alike: &[&Measurement], declared: u64) -> Option<Learned> {
    let same =
        alike.iter().filter(|measurement| measurement.profile.declared_mib == Some(declared));
    let larger: Vec<_> =
        same.filter(|measurement| measurement.usage.peak_mib > Some(declared)).copied().collect();
    learned(&larger, larger.iter().all(|measurement| measurement.final_mib().is_none()), |peak| {
        peak / 10
    })
}

/// A shape that has not finished yet, from those that have. It never extrapolates.
fn from_neighbours(family: &Family, profile: &Profile, alike: &[&Measurement]) -> Option<Learned> {
    let features: Vec<&Feature> =
        profile.features.iter().filter(|own| family.matters(own)).collect();
    let has_same_keys = |other: &&Measurement| {
        other.profile.features.iter().filter(|theirs| family.matters(theirs)).count()
            == features.len()
    };
    let finished: Vec<&Measurement> = family.finished().filter(has_same_keys).collect();
    let mut sources =
        between_two(&features, &finished).or_else(|| among_many(&features, &finished))?;
    sources.extend(alike);
    learned(&sources, false, |peak| peak / if has_run_out(alike) { 2 } else { 4 })
}

fn number(measurement: &Measurement, key: &str) -> Option<f64> {
    measurement.profile.get(key)?.number
}

/// The two nearest shapes that lie either side of it in one number, and equal it otherwise.
fn between_two<'a>(
    features: &[&Feature],
    finished: &[&'a Measurement],
) -> Option<Vec<&'a Measurement>> {
    features.iter().find_map(|varied| {
        let own = varied.number?;
        let equals_otherwise = |other: &&&Measurement| {
            let mut fixed = features.iter().filter(|own| own.key != varied.key);
            fixed.all(|own| other.profile.get(&own.key) == Some(own))
        };
        let line = finished
            .iter()
            .filter(equals_otherwise)
            .filter_map(|other| Some((number(other, &varied.key)?, *other)));
        let below =
            line.clone().filter(|(theirs, _)| *theirs < own).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let above = line.filter(|(theirs, _)| *theirs > own).min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(vec![below.1, above.1])
    })
}

/// In a random search every run is a new shape. Many shapes cover one whose numbers all lie within
/// theirs, if one of them is at least as large in every parameter whose name suggests a size.
fn among_many<'a>(
    features: &[&Feature],
    finished: &[&'a Measurement],
) -> Option<Vec<&'a Measurement>> {
    let sizes = || features.iter().filter(|own| own.suggests_size);
    let has_same_words = |other: &&Measurement| {
        sizes().all(|own| own.number.is_some() || other.profile.get(&own.key) == Some(own))
    };
    let similar: Vec<&Measurement> = finished.iter().copied().filter(has_same_words).collect();
    let is_within = |own: &&Feature| {
        let theirs = || similar.iter().filter_map(|other| number(other, &own.key));
        own.number.is_none_or(|own| {
            theirs().any(|theirs| theirs <= own) && theirs().any(|theirs| theirs >= own)
        })
    };
    let is_as_large =
        |other: &&Measurement| sizes().all(|own| number(other, &own.key) >= own.number);
    (similar.len() >= MANY_SHAPES
        && features.iter().all(is_within)
        && similar.iter().any(is_as_large))
    .then_some(similar)
}
