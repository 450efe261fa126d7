use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use stoker_metrics::{Point, RunMetrics};
use stoker_model::{
    Attempt, Begun, Evidence, Invocation, Mib, Outcome, Params, RunEvent, StoredRun, count,
};
use stoker_snapshot::{Archive, Omission, Packages, Snapshot};
use stoker_store::Layout;

use crate::args::{SelectArgs, open_store};
use crate::failure::Result;
use crate::record::{Booking, Record, Recorder};
use crate::ui;

const EXAMPLES: &str = "\
Examples:
  stoker show 4k7q
  stoker show lr-search --where lr=3e-4 --where seed=488 --json";

/// Show one run in full: command, attempts, GPUs, provenance
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The public JSON of a run in full.
#[derive(Serialize)]
struct Full<'a> {
    #[serde(flatten)]
    record: Record<'a>,
    argv: Vec<String>,
    cwd: PathBuf,
    env: serde_json::Map<String, serde_json::Value>,
    notes: Vec<String>,
    history: Vec<AttemptRecord>,
    series: BTreeMap<String, Vec<Point>>,
}

/// The public JSON of an attempt.
#[derive(Serialize)]
struct AttemptRecord {
    number: u32,
    /// It worked in a folder that `--rerun` has replaced.
    replaced: bool,
    outcome: Option<String>,
    exit_code: Option<i32>,
    began: Option<String>,
    seconds: Option<f64>,
    host: Option<String>,
    argv: Option<Vec<String>>,
    #[serde(rename = "cards")]
    gpus: Vec<GpuRecord>,
    booking: Option<Booking>,
    /// The labels of GPUs that it used without having booked them.
    unbooked_gpus: Vec<String>,
    peak_memory_mib: Option<u64>,
    load: Option<u32>,
    ram_mib: Option<u64>,
    commit: Option<String>,
    diff: Option<PathBuf>,
    snapshot: Option<SnapshotRecord>,
    python: Option<PythonRecord>,
    driver: Option<String>,
    log: PathBuf,
    job: Option<String>,
    nodes: Option<String>,
    /// What Slurm and the `setup` lines wrote.
    job_log: Option<PathBuf>,
}

#[derive(Serialize)]
struct SnapshotRecord {
    id: String,
    files: usize,
    frozen: bool,
    left_out: BTreeMap<String, Omission>,
}

#[derive(Serialize)]
struct PythonRecord {
    path: String,
    version: String,
    guessed: bool,
    packages: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct GpuRecord {
    index: u32,
    label: String,
    uuid: String,
    name: String,
    booked_mib: u64,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let store = open_store()?;
        let mut stored = self.select.one(&store)?;
        self.select.query(&store)?.measure(&store, std::slice::from_mut(&mut stored))?;
        let RunMetrics { summary, series, .. } = stoker_engine::series(store.layout(), &stored);
        stored.status.update(RunEvent::MetricsRead { number: stored.status.latest(), summary });
        let recorder = Recorder::new(&store)?;
        let Invocation { argv, env, .. } =
            stored.run.render(&Recorder::setting(store.layout(), &stored))?;
        let attempts = store.attempts(stored.key)?.into_iter();
        let full = Full {
            record: recorder.record(&stored),
            argv,
            cwd: store.layout().cwd(&stored.run),
            env: env.into_iter().map(|(name, value)| (name, value.into())).collect(),
            notes: store.notes(stored.key)?,
            series: series.into_iter().map(|(name, series)| (name, series.points)).collect(),
            history: attempts
                .map(|attempt| tell(attempt, &stored, store.layout()))
                .collect::<Result<_>>()?,
        };
        if self.json {
            ui::print_json([full])?;
        } else {
            ui::print(page(&full, &stored, recorder.reason(&stored), store.layout()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn tell(attempt: Attempt, stored: &StoredRun, layout: &Layout) -> Result<AttemptRecord> {
    let folder = layout.attempt(attempt.id, attempt.number);
    let outcome = attempt.outcome.as_ref();
    let started = match folder.begun()? {
        Some(Begun::By(started)) => Some(started),
        _ => None,
    };
    let time = |ms| {
        humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_millis(ms))
            .to_string()
    };
    let booking = Booking::of(&attempt.placement);
    let usage = attempt.usage.unwrap_or_default();
    let archive = Archive::at(layout.code_dir());
    let snapshot = attempt.code.snapshot.and_then(|name| {
        let Snapshot { files, left_out } = archive.read(&name).ok()?;
        Some(SnapshotRecord {
            id: format!("{name:.12}"),
            files: files.len(),
            frozen: attempt.code.is_frozen,
            left_out,
        })
    });
    let python = attempt.code.packages.and_then(|name| {
        let Packages { python, version, is_guess, versions, .. } = archive.read(&name).ok()?;
        Some(PythonRecord { path: python, version, guessed: is_guess, packages: versions })
    });
    let job = attempt.placement.job;
    let gpus = attempt.placement.gpus.into_iter().map(|gpu| GpuRecord {
        index: gpu.index,
        label: gpu.label,
        uuid: gpu.uuid,
        name: gpu.name,
        booked_mib: gpu.booked_mib,
    });
    Ok(AttemptRecord {
        number: attempt.number,
        replaced: attempt.number <= stored.status.replaced(),
        outcome: outcome.map(Outcome::to_string),
        exit_code: outcome.and_then(|outcome| outcome.exit_code),
        began: started.as_ref().map(|started| time(started.began_ms)),
        seconds: outcome.and_then(Outcome::took).map(|took| took.as_secs_f64()),
        host: started.as_ref().map(|started| started.supervisor.host.clone()),
        argv: started.map(|started| started.argv),
        gpus: gpus.collect(),
        booking,
        unbooked_gpus: usage.unbooked_gpus,
        peak_memory_mib: usage.peak_mib,
        load: usage.load,
        ram_mib: usage.ram_mib,
        commit: attempt.code.commit,
        diff: attempt.code.diff.map(|name| layout.code_dir().join(name)),
        snapshot,
        python,
        driver: attempt.placement.driver.map(Into::into),
        log: folder.log(outcome.and_then(|outcome| outcome.rank).unwrap_or(0)),
        job_log: job.as_ref().map(|job| layout.submission(&job.token).output_of(job)),
        nodes: job.as_ref().map(|job| job.nodes.clone()),
        job: job.map(|job| job.id),
    })
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn heading(&mut self, text: &str) {
        let gap = if self.0.is_empty() { "" } else { "\n" };
        self.0 += &format!("{gap}{}\n", console::style(ui::clean(text)).bold());
    }

    fn lines(&mut self, name: &str, values: impl IntoIterator<Item = impl ToString>) {
        for (index, value) in values.into_iter().enumerate() {
            let name = if index == 0 { name } else { "" };
            self.0 += &format!("  {name:11} {}\n", ui::clean(&value.to_string()));
        }
    }
}

fn assignments(params: &Params) -> impl Iterator<Item = String> {
    params.iter().map(|(key, value)| format!("{key} = {value}"))
}

fn page(
    full: &Full,
    stored @ StoredRun { run, status, .. }: &StoredRun,
    reason: Option<String>,
    layout: &Layout,
) -> String {
    let mut page = Page::default();
    page.heading(&format!("run {} of {}", run.id, run.experiment));
    page.lines("state", [status.state()]);
    page.lines("reason", reason);
    page.lines("hint", stoker_engine::rejection(layout, stored).map(|problem| problem.hint));
    page.lines("note", full.notes.iter().flat_map(|note| note.lines()));
    page.lines("command", [ui::command_line(&full.argv)]);
    page.lines("in", [full.cwd.display()]);
    page.lines("parameters", assignments(&run.params));
    page.lines("seed", run.seed);
    page.lines("ranks", run.recipe.ranks);
    page.lines(
        "env",
        full.env
            .iter()
            .map(|(name, value)| format!("{name}={}", value.as_str().unwrap_or_default())),
    );
    for parent in run.ancestors() {
        page.lines("after", [parent.id.to_string()].into_iter().chain(assignments(&parent.params)));
    }
    if let Some(summary) = status.metrics() {
        page.lines(
            "metrics",
            summary
                .values
                .iter()
                .map(|(name, value)| format!("{name} = {:?}", value.0))
                .chain(summary.notes.clone()),
        );
    }
    page.lines("folder", [layout.run_dir(run.id).display()]);
    for attempt in &full.history {
        let replaced = if attempt.replaced { " (before a rerun)" } else { "" };
        page.heading(&format!("attempt {}{replaced}", attempt.number));
        page.lines("outcome", [attempt.outcome.as_deref().unwrap_or("running")]);
        page.lines(
            "began",
            attempt
                .began
                .iter()
                .zip(&attempt.host)
                .map(|(began, host)| format!("{began} on {host}")),
        );
        page.lines(
            "took",
            attempt.seconds.map(|seconds| ui::duration(Duration::from_secs_f64(seconds))),
        );
        page.lines(
            "command",
            attempt.argv.as_deref().filter(|argv| **argv != full.argv).map(ui::command_line),
        );
        page.lines(
            "job",
            attempt.job.iter().zip(&attempt.nodes).map(|(job, nodes)| format!("{job} on {nodes}")),
        );
        let gpu = |gpu: &GpuRecord| {
            if attempt.job.is_some() && gpu.booked_mib == 0 {
                return [&gpu.label, &gpu.name]
                    .map(String::as_str)
                    .join(": ")
                    .trim_end_matches(": ")
                    .to_owned();
            }
            format!("{}: {}, {} booked ({})", gpu.label, gpu.name, Mib(gpu.booked_mib), gpu.uuid)
        };
        page.lines("gpus", attempt.gpus.iter().map(gpu));
        page.lines(
            "not booked",
            attempt.unbooked_gpus.iter().map(|label| format!("it used GPU {label}")),
        );
        page.lines("driver", &attempt.driver);
        page.lines("booking", attempt.booking.as_ref().map(|booking| &booking.explanation));
        page.lines("peak memory", attempt.peak_memory_mib.map(Mib));
        page.lines("load", attempt.load.map(|load| format!("{load}%")));
        page.lines("host RAM", attempt.ram_mib.map(Mib));
        if let Some(SnapshotRecord { id, files, frozen, left_out }) = &attempt.snapshot {
            let frozen = if *frozen { ", frozen" } else { "" };
            page.lines("code", [format!("{} in snapshot {id}{frozen}", count(*files, "file"))]);
            page.lines("left out", left_out.iter().map(|(name, why)| format!("{name} ({why})")));
        }
        if let Some(PythonRecord { path, version, guessed, packages }) = &attempt.python {
            let doubt = if *guessed { "; the command may have used another" } else { "" };
            page.lines(
                "python",
                [format!("{version} with {} ({path}{doubt})", count(packages.len(), "package"))],
            );
        }
        page.lines("commit", &attempt.commit);
        page.lines("diff", attempt.diff.as_ref().map(|diff| diff.display()));
        page.lines("log", [attempt.log.display()]);
        page.lines("job's log", attempt.job_log.as_ref().map(|log| log.display()));
    }
    page.0
}
