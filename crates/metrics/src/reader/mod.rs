//! Follows all the sources of one run, and puts their numbers together.

mod gather;

use std::collections::BTreeSet;

use stoker_model::Summary;

use crate::files::{File, FileEnd, Files, Span, Unread};
use crate::found::Wanted;
use crate::json::Json;
use crate::live::Live;
use crate::loggers::{self, Journal, Logger, Owner, Written};
use crate::metric_files::MetricFiles;
use crate::printed::Printed;
use crate::run_metrics::RunMetrics;
use crate::source::parser;
use crate::sources::{Attempt, Sources};
use crate::tail::{News, Tail};

/// All the numbers of a run that has ended. `earlier` is what was read of the same attempts before.
pub fn read_ended(sources: &Sources, earlier: Option<RunMetrics>) -> RunMetrics {
    Reader::new(sources.clone(), earlier).finish()
}

pub struct Reader {
    sources: Sources,
    wanted: Wanted,
    attempts: Vec<AttemptReader>,
    files: Files,
    metric_files: MetricFiles,
    /// Until the output has named the folder that its files were in.
    earlier: Option<RunMetrics>,
    rounds: u64,
}

struct AttemptReader {
    own: Tail<Json>,
    printed: Tail<Printed>,
    journal: Tail<Journal>,
    logs: Vec<Written>,
    span: Span,
}

impl AttemptReader {
    fn new(attempt: &Attempt, sources: &Sources, printed: Printed) -> Self {
        Self {
            own: Tail::new(attempt.metrics.clone(), parser(&Wanted::of(&sources.spec))),
            printed: Tail::new(attempt.log.clone(), printed),
            journal: Tail::new(attempt.journal.clone(), Journal::new(sources.folders())),
            logs: Vec::new(),
            span: sources.span(attempt),
        }
    }
}

impl Reader {
    /// `earlier` is what was read of the same attempts before, perhaps with other keys.
    pub fn new(sources: Sources, earlier: Option<RunMetrics>) -> Self {
        let printed = Printed::of(&sources.spec);
        let attempts =
            sources.attempts.iter().map(|own| AttemptReader::new(own, &sources, printed.clone()));
        Self {
            attempts: attempts.collect(),
            files: Files::new(&sources.run_dir),
            metric_files: MetricFiles::default(),
            wanted: Wanted::of(&sources.spec),
            sources,
            earlier,
            rounds: 0,
        }
    }

    /// Reads what a running run has written since the last call, or a good part of it.
    pub fn read_on(&mut self) -> News {
        self.read(false)
    }

    pub fn finish(self) -> RunMetrics {
        self.finish_with_ends().0
    }

    /// Also tells how each file of numbers ends that the newest attempt may have written.
    pub fn finish_with_ends(mut self) -> (RunMetrics, Vec<FileEnd>) {
        self.read(true);
        let own = self.sources.attempts.last().zip(self.attempts.last());
        let own = own.map(|(attempt, reader)| FileEnd {
            path: attempt.metrics.clone(),
            is_torn: reader.own.is_torn(),
        });
        let ends = std::mem::take(&mut self.files.ends).into_iter().chain(own).collect();
        let (view, files) = self.gather();
        let summary = self.summarise(&view, files);
        let series = view.series.into_iter().map(|(name, own)| (name, own.into_owned())).collect();
        (RunMetrics { summary, series, outside: self.files.kept }, ends)
    }

    /// What has been read so far.
    pub fn live(&self) -> Live {
        let (view, files) = self.gather();
        // What is missing or torn may only be late.
        let summary = Summary { notes: Vec::new(), ..self.summarise(&view, files) };
        Live::of(summary, &view, &self.sources)
    }

    /// All that a running run has written so far.
    pub fn catch_up(mut self) -> RunMetrics {
        while self.read_on() == News::Part {}
        let series = self.gather().0.series.into_iter().map(|(name, own)| (name, own.into_owned()));
        let series = series.collect();
        RunMetrics { summary: self.live().summary, series, outside: self.files.kept }
    }

    fn read(&mut self, has_ended: bool) -> News {
        let mut news = News::Nothing;
        let count = self.attempts.len();
        for (index, AttemptReader { own, printed, .. }) in self.attempts.iter_mut().enumerate() {
            if has_ended || index + 1 < count {
                own.finish();
                printed.finish();
            }
            news = news.max(own.read_on()).max(printed.read_on());
        }
        let named = self.attempts.iter().rev().find_map(|own| own.printed.parser.folder.as_ref());
        let named = named.map(|folder| self.sources.cwd.join(folder));
        if let Some(earlier) = self.earlier.take() {
            self.files.kept = earlier.into_kept_files(named.as_ref());
        }
        news = news.max(self.read_logs(has_ended));

        let folders = Vec::from_iter(named.into_iter().chain([self.sources.run_dir.clone()]));
        self.metric_files = MetricFiles::find(&self.sources, &folders, &self.files);
        let span = Span {
            began_ms: self.attempts.first().and_then(|first| first.span.began_ms),
            ended_ms: self.attempts.last().and_then(|last| last.span.ended_ms),
        };
        news.max(self.metric_files.read(&mut self.files, span, has_ended, &self.wanted))
    }

    fn read_logs(&mut self, has_ended: bool) -> News {
        let mut news = News::Nothing;
        for attempt in &mut self.attempts {
            while attempt.journal.read_on() != News::Nothing {
                attempt.logs = attempt.journal.parser.logs();
                news = News::All;
            }
        }
        self.look_in_own_folder(has_ended);
        for attempt in self.attempts.iter_mut().filter(|_| has_ended) {
            loggers::follow_moves(&mut attempt.logs, &self.sources.run_dir);
        }
        // A path that several attempts wrote holds the numbers of the last.
        let mut later = BTreeSet::new();
        for index in (0..self.attempts.len()).rev() {
            let (earlier, [attempt, ..]) = self.attempts.split_at_mut(index) else { continue };
            let databases = attempt.logs.iter_mut().filter(|log| log.logger == Logger::Database);
            databases.for_each(|log| log.rows = Some(format!("{}.{index}", self.sources.run)));
            attempt.logs.retain(|log| later.insert(log.key()));
            for log in &attempt.logs {
                let key = log.key();
                self.files.claim(&key);
                let is_own = || earlier.iter().any(|own| own.journal.parser.has(&log.path));
                if log.is_appended && self.files.is_outside(&key) && !is_own() {
                    self.files.refuse(&key, Unread::AppendedTo);
                    continue;
                }
                let file = File { path: &log.path, key: &key, is_unnamed: true };
                let trackio_run = attempt.printed.parser.trackio_run.clone();
                let owner =
                    Owner { run: self.sources.run.clone(), trackio_run, span: attempt.span };
                // Others write to a database before and after. Its rows have their own times.
                let span = if log.rows.is_some() { Span::default() } else { attempt.span };
                // trackio opens its database before it prints its run's name.
                if log.rows.is_some()
                    && self.files.get(&key).is_ok_and(|found| found.series.is_empty())
                {
                    self.files.close(&key);
                }
                let open = |path| log.logger.open(path, owner, &self.wanted);
                news = news.max(self.files.read(file, span, has_ended, open));
            }
        }
        news
    }

    /// Only for a run in which the view has seen no logger, and then ever less often.
    fn look_in_own_folder(&mut self, has_ended: bool) {
        self.rounds += 1;
        let is_due = has_ended || self.rounds.is_power_of_two() || self.rounds.is_multiple_of(32);
        if !is_due || self.attempts.iter().any(|own| !own.journal.parser.logs().is_empty()) {
            return;
        }
        let mut found = loggers::in_own_folder(&self.sources.run_dir);
        found.retain(|(_, log)| !self.attempts.iter().any(|own| own.journal.parser.has(&log.path)));
        for attempt in self.attempts.iter_mut().rev() {
            let began = attempt.span.began_ms.unwrap_or(0);
            let own = found.split_off(found.partition_point(|(written, _)| *written < began));
            attempt.logs = loggers::newest_of_each(own.into_iter().map(|(_, log)| log));
        }
    }
}
