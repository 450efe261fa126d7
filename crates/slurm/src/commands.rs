//! Calling Slurm's programs.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use smart_default::SmartDefault;
use stoker_host::{Context, IoError};
use stoker_model::Problem;
use stoker_store::SubmissionFolder;

/// Slurm's own time-outs are shorter. This is for a program that hangs.
const PATIENCE: Duration = Duration::from_secs(120);
/// How long a command waits for `scancel`. A launcher's loop does not wait at all.
pub const SCANCEL_TIMEOUT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(5);

/// These say where the cluster is. All other `SLURM_` variables describe the job that the launcher
/// may itself be in.
const KEPT: [&str; 3] = ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"];
const DROPPED_PREFIXES: [&str; 5] = ["SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SCANCEL_"];
/// The launcher's GPUs are not the job's, and the others would undo the script's arrangements.
const DROPPED: [&str; 11] = [
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "SBATCH_ARRAY_INX",
    "SBATCH_CLUSTERS",
    "SBATCH_ERROR",
    "SBATCH_NO_REQUEUE",
    "SBATCH_TIMELIMIT",
    "SBATCH_WAIT",
    "STOKER_SEED",
    "TORCHELASTIC_USE_AGENT_STORE",
];

/// What a cluster's configuration says.
#[derive(Clone, Debug, PartialEq, SmartDefault)]
pub struct Site {
    pub cluster: String,
    /// 1 where there are no arrays.
    #[default(1001)]
    pub largest_array: usize,
    /// It preempts jobs, and can start a step that takes nothing from the job's other steps.
    pub gives_notice: bool,
}

impl Site {
    /// The error is in Slurm's words.
    pub fn read() -> Result<Self, String> {
        call("scontrol", ["show", "config"], PATIENCE).map(|text| Self::parse(&text))
    }

    fn parse(config: &str) -> Self {
        let value = |name: &str| {
            let mut settings = config.lines().filter_map(|line| line.split_once('='));
            settings.find(|(key, _)| key.trim() == name).map_or("", |(_, value)| value.trim())
        };
        let mut tuning = value("SchedulerParameters").split(',');
        let tasks = tuning.find_map(|setting| setting.strip_prefix("max_array_tasks="));
        let limits = [value("MaxArraySize"), tasks.unwrap_or_default(), value("MaxJobCount")];
        let largest = limits.iter().filter_map(|limit| limit.parse().ok()).min();
        Self {
            cluster: value("ClusterName").to_owned(),
            largest_array: largest.unwrap_or(Self::default().largest_array).max(1),
            gives_notice: value("PreemptMode") != "OFF" && value("SLURM_VERSION") >= "22.05",
        }
    }
}

pub enum Answer {
    Accepted(u64),
    /// The user, or the cluster, has as many jobs as it may.
    Full(String),
    Refused(String),
    /// The job may or may not exist. Full if the cluster said so before sbatch was stopped.
    InDoubt {
        words: String,
        is_full: bool,
    },
}

/// sbatch reads `script` as its input, and so holds any lock on it for as long as it lives.
pub fn sbatch(script: File, folder: &SubmissionFolder) -> Answer {
    const FULL: [&str; 2] = ["MaxSubmitJob", "GrpSubmitJob"];
    const RETRYING: [&str; 2] = ["sleeping and retrying", "temporarily unable to accept"];
    const UNREACHED: [&str; 7] = [
        "contact slurm",
        "timed out",
        "Zero Bytes",
        "onnection",
        "ommunication",
        "standby",
        "receive",
    ];
    let has = |words: &str, marks: &[&str]| marks.iter().any(|mark| words.contains(mark));

    let mut command = command("sbatch");
    command.arg("--parsable").current_dir(&folder.0).stdin(script);
    // A variable would count before the script's directive. The others are the user's defaults.
    let text = std::fs::read_to_string(folder.script()).unwrap_or_default();
    for name in text.lines().filter_map(|line| line.strip_prefix("#SBATCH --")?.split('=').next()) {
        let name = match name {
            "mem" => "mem-per-node",
            // The two exclude each other.
            "cpus-per-task" => "cpus-per-gpu",
            name => name,
        };
        command.env_remove(format!("SBATCH_{}", name.to_uppercase().replace('-', "_")));
    }
    match finish(command, PATIENCE, |words| has(words, &RETRYING)) {
        Ok(Reply { code: Some(0), said, words }) => {
            job_in(&said).map_or(Answer::InDoubt { words, is_full: false }, Answer::Accepted)
        }
        Ok(Reply { code, words, .. }) if code.is_none() || has(&words, &UNREACHED) => {
            Answer::InDoubt { is_full: has(&words, &RETRYING), words }
        }
        Ok(Reply { words, .. }) if has(&words, &FULL) => Answer::Full(words),
        Ok(Reply { words, .. }) => Answer::Refused(words),
        Err(error) => Answer::Refused(format!("cannot run sbatch: {error}")),
    }
}

/// A site's banner may come before or after it. If that has a bare number too, the token must tell.
fn job_in(said: &str) -> Option<u64> {
    let mut numbers = said.lines().filter_map(|line| line.split(';').next()?.trim().parse().ok());
    numbers.next().filter(|_| numbers.next().is_none())
}

/// Tidies up only: whoever calls this has made sure that the jobs begin nothing more. An `scancel`
/// that outlasts the caller's `patience` goes on by itself.
pub fn scancel(filters: &[&str], ids: &[String], patience: Duration) {
    let (ended, ends) = mpsc::channel::<()>();
    for some in ids.chunks(1000) {
        let mut scancel = command("scancel");
        scancel.args(filters).args(some);
        scancel.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let (Ok(mut child), ended) = (scancel.spawn(), ended.clone()) else { continue };
        _ = std::thread::Builder::new().spawn(move || drop((child.wait(), ended)));
    }
    drop(ended);
    _ = ends.recv_timeout(patience);
}

pub fn requeue(job: &str) -> Result<(), Problem> {
    call("scontrol", ["requeue", job], PATIENCE).map(drop).map_err(|words| {
        Problem::new(format!("cannot requeue the job: {words}"), "a launcher submits another")
    })
}

/// What a program prints, or its words if it fails.
pub fn call(
    program: &str,
    arguments: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>,
    patience: Duration,
) -> Result<String, String> {
    let mut command = command(program);
    command.args(arguments).stdin(Stdio::null());
    match finish(command, patience, |_| false) {
        Ok(Reply { code: Some(0), said, .. }) => Ok(said),
        Ok(Reply { words, .. }) if words.is_empty() => Err(format!("{program} gave no answer")),
        Ok(Reply { words, .. }) => Err(words),
        Err(error) => Err(format!("cannot run {program}: {error}")),
    }
}

/// This program's path, also after an upgrade has replaced the file there.
pub fn own_program() -> Result<PathBuf, IoError> {
    let path = std::env::current_exe().doing("find the stoker program")?;
    Ok(path
        .to_str()
        .and_then(|text| text.strip_suffix(" (deleted)"))
        .map_or(path.clone(), Into::into))
}

fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let is_slurms = DROPPED_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        if is_slurms && !KEPT.contains(&&*name) || DROPPED.contains(&&*name) {
            command.env_remove(name);
        }
    }
    command
}

struct Reply {
    /// None if it was killed.
    code: Option<i32>,
    said: String,
    /// Its standard error, in one line.
    words: String,
}

/// Its output goes to files, so that it can be read meanwhile, and so that the program survives
/// this process.
fn finish(
    mut command: Command,
    patience: Duration,
    gives_up: impl Fn(&str) -> bool,
) -> io::Result<Reply> {
    let mut said = tempfile::tempfile()?;
    let errors = tempfile::tempfile()?;
    let mut child = command.stdout(said.try_clone()?).stderr(errors.try_clone()?).spawn()?;
    let words = || {
        let mut bytes = vec![0; 4096];
        let length = std::os::unix::fs::FileExt::read_at(&errors, &mut bytes, 0).unwrap_or(0);
        let text = String::from_utf8_lossy(&bytes[..length]);
        text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("; ")
    };
    let began = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if began.elapsed() > patience || gives_up(&words()) {
            child.kill()?;
        }
        std::thread::sleep(POLL.max(began.elapsed() / 20));
    };
    let mut bytes = Vec::new();
    said.rewind().and_then(|()| said.read_to_end(&mut bytes))?;
    Ok(Reply { code: status.code(), said: String::from_utf8_lossy(&bytes).into(), words: words() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_banner_is_never_taken_for_the_job() {
        for (said, job) in [
            ("12\n", Some(12)),
            ("== Welcome ==\n12;north\nHours left: 300\n", Some(12)),
            ("12\nHours left:\n  300\n", None),
            ("Submitted batch job 12\n", None),
        ] {
            assert_eq!(job_in(said), job, "{said}");
        }
    }

    #[test]
    fn the_lowest_limit_bounds_an_array() {
        for (config, largest) in [
            ("MaxArraySize = 50\nMaxJobCount = 10000", 50),
            ("MaxArraySize = 0", 1),
            ("MaxArraySize = 9000\nSchedulerParameters = defer,max_array_tasks=70", 70),
        ] {
            assert_eq!(Site::parse(config).largest_array, largest);
        }
    }
}
