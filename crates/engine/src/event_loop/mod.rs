//! The thin loop around the [`Launcher`]: it waits for events, and does what the launcher decides.

mod act;
mod adding;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGTSTP};
use stoker_backend::{AnyBackend, Background, Result};
use stoker_host::{Context, Signals};
use stoker_launcher::{Action, Batch, Event, Interrupt, Launcher, Report};
use stoker_model::{Code, LaunchKey, RunId, RunKey, StoredRun, Unmade};
use stoker_provenance::Provenance;
use stoker_store::{Launch, Store};

use crate::backends::Recovery;
use crate::ending::Ending;
use crate::making::{DoneTurn, MakerSchedule, RunMaker};
use crate::overtaken::{Overtaken, may_be_overtaken};

const TICK: Duration = Duration::from_millis(250);

pub struct EventLoop<'a> {
    launcher: Launcher,
    store: &'a Store,
    report: &'a mut dyn FnMut(Report),
    backends: BTreeMap<LaunchKey, AnyBackend>,
    recovery: Recovery,
    signals: Signals,
    code_thread: Background<(RunKey, Result<Code>)>,
    /// A launch has a maker if it has runs to make, or stops runs early.
    makers: BTreeMap<LaunchKey, MakerSchedule>,
    making_thread: Background<DoneTurn>,
    provenance: Arc<Mutex<Provenance>>,
    /// How far the store's changes have been read.
    mark: i64,
    events: VecDeque<Event>,
    /// Actions for the store. Those of one turn share a commit, which is dear on a file server.
    writes: Vec<Action>,
}

impl<'a> EventLoop<'a> {
    /// From here on INT, TERM, HUP and TSTP are the loop's to handle.
    ///
    /// `mark` is the store's change mark from before the runs to be added were read.
    pub fn new(
        store: &'a Store,
        mark: i64,
        provenance: Provenance,
        report: &'a mut dyn FnMut(Report),
    ) -> Result<Self> {
        Ok(Self {
            launcher: Launcher::default(),
            store,
            report,
            backends: BTreeMap::new(),
            recovery: Recovery::impatient(),
            signals: Signals::catch(&[SIGINT, SIGTERM, SIGHUP, SIGTSTP])?,
            code_thread: Background::new()?,
            makers: BTreeMap::new(),
            making_thread: Background::new()?,
            provenance: Arc::new(provenance.into()),
            mark,
            events: VecDeque::new(),
            writes: Vec::new(),
        })
    }

    /// `backend` must have admitted the runs.
    pub fn add(
        &mut self,
        Launch { key, options, .. }: Launch,
        mut backend: AnyBackend,
        mut runs: Vec<StoredRun>,
    ) -> Result<()> {
        let owns_attempts = matches!(backend, AnyBackend::Executor(_));
        self.events.push_back(Event::Opened { launch: key, options, owns_attempts });
        // Some may have ended since the command looked for results that are out of date.
        let settled = self.settle_overtaken(runs.iter().filter(|own| may_be_overtaken(own)))?;
        for own in &mut runs {
            if let Some(now) = settled.iter().find(|now| now.key == own.key) {
                own.status = now.status.clone();
            }
        }
        let mut batch = batch(self.store, runs, self.store.unmade_by(key)?)?;
        if !batch.unmade.is_empty() || !self.store.studies(key)?.is_empty() {
            let maker = RunMaker::new(self.store.layout(), key)?;
            for reader in maker.studies().filter(|reader| reader.design.makes_runs()) {
                batch.slots.insert(
                    reader.study.position,
                    backend.slots_for_search(reader.design.recipe())?,
                );
            }
            self.makers.insert(key, MakerSchedule::new(maker));
        }
        self.backends.insert(key, backend);
        self.events.push_back(Event::Added(key, batch));
        Ok(())
    }

    /// Runs the queue to its end. After an error, running attempts go on as after `kill -9`.
    pub fn run(mut self) -> Result<Ending> {
        self.handle_events()?;
        let mut next_tick = Instant::now();
        loop {
            self.store.check_in_place()?;
            self.gather()?;
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                self.events.push_back(Event::Tick);
                self.handle_events()?;
                self.follow_store()?;
            }
            self.events.push_back(Event::Idle);
            let has_acted = self.handle_events()?;
            let has_written = self.commit()?;
            if has_written {
                self.follow_store()?;
            }
            let is_idle = self.launcher.is_finished();
            let unready =
                self.makers.values_mut().map(|own| own.may_end(is_idle)).filter(|may| !may).count();
            if is_idle && (unready == 0 || self.launcher.interrupt().is_some()) {
                return self.close();
            }
            self.wait(if has_acted || has_written { Instant::now() } else { next_tick })?;
        }
    }

    /// Tells the launcher all that has happened outside it.
    fn gather(&mut self) -> Result<()> {
        for (&launch, backend) in &mut self.backends {
            self.events.extend(
                backend.poll(self.store)?.into_iter().map(|update| Event::Backend(launch, update)),
            );
        }
        for (run, code) in self.code_thread.finished() {
            self.identified(run, code)?;
        }
        self.follow_makers()?;
        self.follow_store()
    }

    fn follow_store(&mut self) -> Result<()> {
        // Runs that are about to be added must be among the watched ones.
        self.handle_events()?;
        let changes = self.store.changes_since(&mut self.mark, self.launcher.watched())?;
        let mut amended = Vec::new();
        for run in changes.into_iter().filter(|&run| self.launcher.watches(run)) {
            match self.store.status(run)? {
                Some(status) if status.revision() > 0 => amended.push(run),
                status => self.events.push_back(Event::Changed(run, status)),
            }
        }
        if !amended.is_empty() {
            self.follow_amended(&amended)?;
        }
        self.handle_events().map(drop)
    }

    /// The launcher never hears of a result that an edit has overtaken, so no run starts from it.
    fn follow_amended(&mut self, keys: &[RunKey]) -> Result<()> {
        let mut runs = self.store.runs_with_keys(keys)?;
        let settled = self.settle_overtaken(&runs)?;
        runs.retain(|own| settled.iter().all(|now| now.key != own.key));
        // A run can be queued again only once its job has left, which is a further change.
        runs.extend(settled.into_iter().filter(|own| own.status.task().is_none()));
        self.events.extend(runs.into_iter().map(|own| Event::Changed(own.key, Some(own.status))));
        Ok(())
    }

    /// Returns those of the runs that an edit has overtaken, as they are afterwards.
    fn settle_overtaken<'r>(
        &mut self,
        runs: impl IntoIterator<Item = &'r StoredRun>,
    ) -> Result<Vec<StoredRun>> {
        let overtaken = Overtaken::among(self.store, runs)?;
        let keys = overtaken.keys();
        if let Some(note) = overtaken.settle(self.store, &self.recovery)? {
            (self.report)(Report::Note(note));
        }
        Ok(self.store.runs_with_keys(&keys)?)
    }

    /// Handles events until none is left. Tells whether they led to any action.
    fn handle_events(&mut self) -> Result<bool> {
        let mut has_acted = false;
        while let Some(event) = self.events.pop_front() {
            log("saw", &event, event.is_routine());
            for action in self.launcher.handle(event) {
                log("decided", &action, action.is_routine());
                has_acted = true;
                self.act(action)?;
            }
        }
        Ok(has_acted)
    }

    fn wait(&mut self, mut until: Instant) -> Result<()> {
        let mut descriptors = Vec::from_iter(self.code_thread.descriptor());
        descriptors.extend(self.making_thread.descriptor());
        until = self.makers.values().filter_map(MakerSchedule::deadline).fold(until, Instant::min);
        for wakeups in self.backends.values().map(|backend| backend.wakeups()) {
            descriptors.extend(wakeups.descriptors);
            until = wakeups.deadline.map_or(until, |deadline| deadline.min(until));
        }
        for signal in
            self.signals.wait(&descriptors, until.saturating_duration_since(Instant::now()))?
        {
            match signal {
                SIGINT => self.events.push_back(Event::Interrupted(Interrupt::CtrlC)),
                SIGTERM => self.events.push_back(Event::Interrupted(Interrupt::Terminate)),
                SIGHUP => self.events.push_back(Event::Interrupted(Interrupt::HangUp)),
                // Ctrl-Z takes effect here, where no lock is held that others would wait for.
                _ => signal_hook::low_level::emulate_default_handler(signal)
                    .doing("suspend the launcher")?,
            }
        }
        Ok(())
    }

    fn close(self) -> Result<Ending> {
        let Self { launcher, store, mut backends, .. } = self;
        store.write_each(backends.keys(), |store, &key| {
            store.close_launch(key, &launcher.undone(key))
        })?;
        let mut unmade = Vec::new();
        for (&launch, backend) in &mut backends {
            if let AnyBackend::Cluster(cluster) = backend {
                cluster.leave(store)?;
            }
            unmade.extend(store.unmade_by(launch)?);
        }
        let signal = launcher.interrupt().map(|interrupt| match interrupt {
            Interrupt::CtrlC => SIGINT,
            Interrupt::Terminate => SIGTERM,
            Interrupt::HangUp => SIGHUP,
        });
        Ok(Ending { runs: launcher.into_runs(), unmade, signal, has_timed_out: false })
    }
}

/// Looks up the parents of the runs that have yet to end, and those of the follow-ups.
fn batch(store: &Store, runs: Vec<StoredRun>, unmade: Vec<Unmade>) -> Result<Batch> {
    let unended = runs.iter().filter(|stored| !stored.status.state().has_ended());
    let ids = unended.filter_map(|stored| Some(stored.run.parent.as_ref()?.id));
    let mut ids =
        HashSet::<RunId>::from_iter(ids.chain(unmade.iter().filter_map(|own| own.parent)));
    // A newer status may be that of a result which has yet to be checked for edits.
    let known = runs.iter().filter(|own| ids.remove(&own.run.id));
    let mut parents =
        HashMap::from_iter(known.map(|own| (own.run.id, (own.key, own.status.clone()))));
    for id in ids {
        parents.extend(store.find(id)?.map(|parent| (id, parent)));
    }
    Ok(Batch { runs, unmade, parents, slots: HashMap::new() })
}

fn log(verb: &str, what: &impl fmt::Display, is_routine: bool) {
    if is_routine {
        tracing::trace!(target: "launcher", "{verb}: {what}")
    } else {
        tracing::debug!(target: "launcher", "{verb}: {what}")
    }
}
