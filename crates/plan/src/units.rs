//! Sizes and durations as people type them.

use std::time::Duration;

use stoker_model::Problem;
use stoker_search::Budget;

/// A pebibyte: beyond any GPU, and far from overflow when many are added up.
const MAX_MIB: f64 = (1u64 << 30) as f64;

/// Reads `6GiB`, `6G` or `6000MiB` into MiB. A bare number is MiB, and `GB` means GiB, as it does
/// on a GPU's box.
pub fn parse_mib(text: &str) -> Result<u64, Problem> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = match unit.to_lowercase().as_str() {
        "" | "m" | "mb" | "mi" | "mib" => Some(1.0),
        "g" | "gb" | "gi" | "gib" => Some(1024.0),
        "t" | "tb" | "ti" | "tib" => Some(1024.0 * 1024.0),
        _ => None,
    };
    let mib = number.trim().parse::<f64>().ok().zip(scale).map(|(number, scale)| number * scale);
    match mib {
        Some(mib) if (1.0..=MAX_MIB).contains(&mib) => Ok(mib.ceil() as u64),
        _ => Err(Problem::new(
            format!("`{text}` is not an amount of memory"),
            "write it like `6GiB`, `1.5G` or `6000MiB`; a bare number is MiB",
        )),
    }
}

/// Reads `90s`, `2h` or `1h30m`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, Problem> {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    let text = text.trim();
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // In lower case, or `30M` would be thirty months.
        Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
    };
    duration.filter(|duration| *duration <= CENTURY).ok_or_else(|| {
        let hint = "write it like `90s`, `45m`, `2h` or `1d12h`; a bare number is seconds";
        Problem::new(format!("`{text}` is not a length of time"), hint)
    })
}

/// Reads a time limit, which must leave some time.
pub fn parse_timeout(text: &str) -> Result<Duration, Problem> {
    match parse_duration(text)? {
        Duration::ZERO => Err(Problem::new("a timeout of zero", "leave it out for no limit")),
        duration => Ok(duration),
    }
}

/// Reads `20h` of GPU time, or `48 runs`. It needs a unit, since `20` could be either.
pub fn parse_budget(text: &str) -> Result<Budget, Problem> {
    let lower = text.trim().to_lowercase();
    let budget = match lower.trim_end_matches('s').strip_suffix("run") {
        Some(runs) => runs.trim().parse().ok().filter(|runs| *runs > 0).map(Budget::Runs),
        None if lower.parse::<f64>().is_ok() => None,
        None => parse_duration(text).ok().filter(|time| !time.is_zero()).map(Budget::Time),
    };
    let hint = "give GPU time, as in `20h`, or a number of runs, as in `48 runs`";
    budget.ok_or_else(|| Problem::new(format!("`{text}` is not a budget"), hint))
}

pub(crate) fn parse_real(text: &str) -> Result<f64, Problem> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| {
        Problem::new(format!("`{text}` is not a number"), "write it like `0.5` or `1e-4`")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes() {
        for (text, mib) in [("6GiB", 6144), ("6g", 6144), (" 1.5 GB", 1536), ("6000", 6000)] {
            assert_eq!(parse_mib(text), Ok(mib));
        }
        for text in ["", "0", "-1G", "0.5", "1,5G", "6 parsecs", "inf", "99999999T"] {
            assert!(parse_mib(text).is_err(), "{text}");
        }
    }

    #[test]
    fn budgets() {
        assert_eq!(parse_budget("2h"), Ok(Budget::Time(Duration::from_secs(7200))));
        assert_eq!(
            [" 48 Runs", "1run"].map(parse_budget),
            [48, 1].map(|own| Ok(Budget::Runs(own)))
        );
        for text in ["48", "0 runs", "1.5 runs", "runs", "0s", "48 seeds"] {
            assert!(parse_budget(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations() {
        for (text, seconds) in [("90s", 90), ("1h 30m", 5400), ("1.5h", 5400), ("30M", 1800)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)));
        }
        for text in ["", "-1", "nan", "1:30", "1e300"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
