//! One run in full, for people to read.

use std::path::Path;
use std::time::Duration;

use stoker_model::{Mib, Params, PlacedGpu, StoredRun, count, listed, masked};
use stoker_store::Layout;

use super::record::{Full, PythonRecord, SnapshotRecord};
use crate::ui;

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

fn masked_lines(params: &Params) -> impl Iterator<Item = String> {
    masked(params, &ui::MASKER)
        .into_owned()
        .into_iter()
        .map(|(key, value)| format!("{key} = {value}"))
}

pub fn page(
    full: &Full,
    stored @ StoredRun { run, status, .. }: &StoredRun,
    reason: Option<String>,
    layout: &Layout,
) -> String {
    let mut page = Page::default();
    page.heading(&format!("run {} of {}", run.id, run.experiment));
    page.lines("state", [status.state()]);
    page.lines("reason", reason);
    page.lines("hint", stoker_query::rejection(layout, stored).map(|problem| problem.hint));
    page.lines("note", full.notes.iter().flat_map(|note| note.lines()));
    page.lines("command", [ui::command_line(&full.argv)]);
    page.lines("edits", ui::edits_note(run, run.id));
    page.lines("in", [full.cwd.display()]);
    page.lines("parameters", masked_lines(&run.params));
    page.lines("seed", run.seed);
    page.lines("ranks", run.recipe.ranks);
    let env = full.env.iter().map(|(name, value)| (name, value.as_str().unwrap_or_default()));
    page.lines("env", env.map(|(name, value)| format!("{name}={value}")));
    for parent in run.ancestors() {
        page.lines(
            "after",
            [parent.id.to_string()].into_iter().chain(masked_lines(&parent.params)),
        );
    }
    if let Some(summary) = status.metrics() {
        let values = summary.values.iter().map(|(name, value)| format!("{name} = {:?}", value.0));
        page.lines("metrics", values.chain(summary.notes.clone()));
    }
    page.lines("folder", [layout.run_dir(run.id).display()]);
    page.lines("read", (!full.read.is_empty()).then(|| listed(&full.read)));
    let near = |path: &'_ String| {
        Path::new(path)
            .strip_prefix(&full.cwd)
            .map_or(path.clone(), |near| near.display().to_string())
    };
    let layer = layout.layer(run.id, status).folder();
    page.lines(
        "wrote",
        [listed(full.wrote.keys().map(near)), format!("kept in {}", layer.display())]
            .iter()
            .filter(|_| !full.wrote.is_empty()),
    );
    let earlier = status.earlier().map(|earlier| layout.result_dir(run.id, &earlier));
    page.lines(
        "earlier",
        earlier.map(|folder| {
            format!("the result in {} counts until the rerun succeeds", folder.display())
        }),
    );
    for attempt in &full.history {
        let replaced = if attempt.replaced { " (before a rerun)" } else { "" };
        page.heading(&format!("attempt {}{replaced}", attempt.number));
        page.lines("outcome", [attempt.outcome.as_deref().unwrap_or("running")]);
        let start = attempt.began.iter().zip(&attempt.host);
        page.lines("began", start.map(|(began, host)| format!("{began} on {host}")));
        page.lines(
            "took",
            attempt.seconds.map(|seconds| ui::duration(Duration::from_secs_f64(seconds))),
        );
        let other_argv = attempt.argv.as_deref().filter(|argv| **argv != full.argv);
        page.lines("command", other_argv.map(ui::command_line));
        let job = attempt.job.iter().zip(&attempt.nodes);
        page.lines("job", job.map(|(job, nodes)| format!("{job} on {nodes}")));
        let gpu = |gpu: &PlacedGpu| {
            if attempt.job.is_some() && gpu.booked_mib == 0 {
                return format!("{}: {}", gpu.label, gpu.name).trim_end_matches(": ").to_owned();
            }
            format!("{}: {}, {} booked ({})", gpu.label, gpu.name, Mib(gpu.booked_mib), gpu.uuid)
        };
        page.lines("gpus", attempt.gpus.iter().map(gpu));
        let unbooked = attempt.unbooked_gpus.iter().map(|label| format!("it used GPU {label}"));
        page.lines("not booked", unbooked);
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
