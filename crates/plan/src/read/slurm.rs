//! The `slurm` key: what a run asks of a cluster.

use std::num::NonZeroU32;
use std::time::Duration;

use stoker_model::{Flag, Problem, Slurm};

use super::schema;
use crate::units::{parse_mib, parse_timeout};
use crate::yaml::{Entries, Kind, Node};

/// Flags that stoker depends on, with what to write in their place.
const RESERVED: [(&str, &str); 5] = [
    ("array dependency", "stoker makes the arrays, and `after` the dependencies"),
    ("nodes ntasks ntasks-per-node", "use the keys `ranks` and `nodes`"),
    ("output error open-mode chdir", "`stoker logs` shows the output, and `cwd` sets the folder"),
    ("time", "use the key `time` under `slurm`"),
    ("comment signal wait wrap parsable test-only clusters", "stoker needs it to follow its jobs"),
];

pub(crate) fn read(entries: &Entries) -> Result<Slurm, Problem> {
    let mut slurm = Slurm::default();
    for (name, entry) in entries.iter().filter(|(_, entry)| !entry.value.is_null()) {
        let node = &entry.value;
        match name.to_lowercase().replace('-', "_").as_str() {
            "partition" => slurm.partition = Some(node.parsed(one_line)?),
            "account" => slurm.account = Some(node.parsed(one_line)?),
            "gpu_type" => slurm.gpu_type = Some(node.parsed(one_line)?),
            "time" => slurm.time = Some(node.parsed(parse_time)?),
            "cpus" => slurm.cpus = Some(node.whole::<NonZeroU32>("cpus")?.get()),
            "workers" => slurm.workers = Some(node.whole::<NonZeroU32>("workers")?.get()),
            "worker_gpus" => slurm.worker_gpus = Some(node.whole("worker_gpus")?),
            "mem" if node.text()? == "0" => slurm.mem_mib = Some(0),
            "mem" => slurm.mem_mib = Some(node.parsed(parse_mib)?),
            "setup" => {
                let lines = node.items().iter().map(|line| Ok(line.text()?.trim_end().into()));
                slurm.setup = lines.collect::<Result<_, Problem>>()?;
            }
            "options" => slurm.options = options(node)?,
            _ => {
                let mut problem =
                    Problem::unknown("key of `slurm`", name, schema::names(schema::SLURM));
                problem.hint += " (any other sbatch flag goes under `options`)";
                return Err(entry.key.locate(problem));
            }
        }
    }
    Ok(slurm)
}

/// `{qos: high, exclusive: true}`, or `--qos=high --exclusive` as a text or a list.
fn options(node: &Node) -> Result<Vec<Flag>, Problem> {
    let mut flags = Vec::new();
    if let Kind::Map(entries) = &*node.kind {
        for (name, entry) in entries {
            let value = if entry.value.is_null() { "true" } else { entry.value.text()? };
            if !value.eq_ignore_ascii_case("false") {
                let value = Some(value).filter(|value| !value.eq_ignore_ascii_case("true"));
                flags.push(flag(name, value).map_err(|problem| entry.key.locate(problem))?);
            }
        }
        return Ok(flags);
    }
    for item in node.items() {
        let words = shlex::split(item.text()?);
        for word in words.ok_or_else(|| item.problem("a quote is left open", "close it"))? {
            if !word.starts_with("--") {
                let message = format!("`{word}` is not a long sbatch flag");
                return Err(item.problem(message, "write each as `--name` or `--name=value`"));
            }
            let (name, value) = word.split_once('=').map_or((&*word, None), |(a, b)| (a, Some(b)));
            flags.push(flag(name, value).map_err(|problem| item.locate(problem))?);
        }
    }
    Ok(flags)
}

fn flag(written: &str, value: Option<&str>) -> Result<Flag, Problem> {
    let name = written.trim_start_matches('-').replace('_', "-");
    if name.len() < 2 || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        let message = format!("`{written}` is not a long sbatch flag");
        return Err(Problem::new(message, "write it like `qos: high` or `exclusive: true`"));
    }
    // sbatch takes any unique beginning of a flag for the flag.
    match RESERVED
        .iter()
        .find(|(names, _)| names.split(' ').any(|reserved| reserved.starts_with(&name)))
    {
        Some((_, hint)) => {
            Err(Problem::new(format!("`--{name}` cannot be among the options"), *hint))
        }
        None => Ok((name, value.map(one_line).transpose()?)),
    }
}

/// A line break would end its directive, and make the rest a command.
fn one_line(text: &str) -> Result<String, Problem> {
    if text.trim().contains(char::is_control) {
        return Err(Problem::new(
            "a value for sbatch must be one line",
            "shell lines go under `setup`",
        ));
    }
    Ok(text.trim().to_owned())
}

/// As sbatch reads it, where a bare number is minutes, or like `2h`.
pub fn parse_time(text: &str) -> Result<Duration, Problem> {
    let parts: Option<Vec<u32>> =
        text.trim().split([':', '-']).map(|part| part.parse().ok()).collect();
    let has_days = text.split(':').next().is_some_and(|first| first.contains('-'));
    let units: &[u64] = match (parts.as_ref().map(Vec::len), has_days) {
        (Some(2..=4), true) => &[86_400, 3600, 60, 1],
        (Some(3), false) => &[3600, 60, 1],
        (Some(1 | 2), false) => &[60, 1],
        _ => return parse_timeout(text),
    };
    let seconds = parts.iter().flatten().zip(units).map(|(&count, unit)| u64::from(count) * unit);
    parse_timeout(&seconds.sum::<u64>().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_mean_what_they_do_to_sbatch() {
        for (text, seconds) in [
            ("90", 5400),
            ("1:30", 90),
            ("2:00:00", 7200),
            ("1-12", 129_600),
            ("1-0:1:2", 86_462),
            ("2h", 7200),
        ] {
            assert_eq!(parse_time(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        for text in ["0", "", "-5", "1:2:3:4", "soon"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }
}
