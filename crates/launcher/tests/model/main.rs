//! The real launcher, `Status::apply` and `fate`, in a made-up world whose events come in any order.
//!
//! After every step it checks that a run never has two live attempts, that a finished run is never
//! lost or repeated, that an unknown fate is no success, and that a sweep with work left is not
//! reported as done. At the end, with no more faults, one launcher must finish the sweep.

mod host;
mod orders;
mod process;
mod store;
mod sweep;
mod workers;

use stoker_launcher::{Event, Interrupt};
use stoker_model::{
    AttemptEnd, Circumstances, Hold, Liveness, RunEvent, RunKey, State, StoredRun, Verdict,
};

use self::host::Host;
use self::orders::{Seen, try_orders};
use self::process::LauncherProcess;
use self::store::Store;
use self::sweep::Sweep;

#[derive(Default)]
pub struct World {
    store: Store,
    host: Host,
    /// How often the user has asked for held runs.
    releases: usize,
    seen: Seen,
}

#[derive(Clone, Copy, Debug, Hash)]
enum Step {
    /// A launcher goes this many small steps further, and so can be caught between any two.
    Work(usize, usize),
    Tick(usize),
    Interrupt(usize),
    KillLauncher(usize),
    /// The same `stoker run` again, or else `stoker resume`, if fewer than two launchers live.
    Launch {
        is_run: bool,
    },
    /// Supervisors try to win the attempts that they were sent.
    Begin,
    Exit(RunKey, bool),
    KillSupervisor(RunKey),
    Cancel(RunKey),
    /// With `--now`, or without.
    Pause(RunKey, bool),
    /// `stoker resume` beside a live launcher.
    Release,
    Set(RunKey),
    /// `stoker rm`, of a run that has no children.
    Remove(RunKey),
    /// An edit, or a branch that moves, makes the result of a run without children out of date.
    Edit(RunKey),
    /// Ctrl-Z, or `fg`.
    Suspend(usize, bool),
    /// Any other command, such as `stoker ls`.
    CatchUp,
}

impl Step {
    fn random(sweep: Sweep, random: &mut fastrand::Rng) -> Self {
        let launcher = random.usize(..2);
        let run = random.i64(1..=sweep.size());
        match random.u32(..118) {
            ..42 => Self::Work(launcher, random.usize(1..12)),
            42..48 => Self::Tick(launcher),
            48..60 => Self::Begin,
            60..80 if sweep == Sweep::Broken => {
                Self::Exit(run.min(random.i64(1..=sweep.size())), random.u32(..20) == 0)
            }
            60..80 => Self::Exit(run, random.u32(..4) > 0),
            80..88 => Self::Launch { is_run: random.bool() },
            88..91 => Self::KillLauncher(launcher),
            91..94 => Self::KillSupervisor(run),
            94..96 => Self::Cancel(run),
            96..97 => Self::Interrupt(launcher),
            97..100 => Self::Pause(run, random.bool()),
            100..103 => Self::Release,
            103..105 => Self::Set(run),
            105..107 => Self::Remove(random.i64(3..=sweep.size())),
            107..109 => Self::Suspend(launcher, random.bool()),
            109..115 => Self::Edit(random.i64(3..=sweep.size())),
            _ => Self::CatchUp,
        }
    }
}

#[derive(Default)]
struct Trial {
    world: World,
    launchers: Vec<LauncherProcess>,
}

impl Trial {
    fn take(&mut self, step: Step) {
        let Self { world, launchers } = self;
        let sweep = world.store.sweep;
        let mut tell =
            |launcher: usize, event| launchers.get_mut(launcher).map(|own| own.tell(event));
        match step {
            Step::Tick(launcher) => _ = tell(launcher, Event::Tick),
            Step::Interrupt(launcher) => _ = tell(launcher, Event::Interrupted(Interrupt::CtrlC)),
            Step::Work(launcher, steps)
                if launchers
                    .get(launcher)
                    .is_some_and(|own| !world.store.suspended.contains(&own.launch)) =>
            {
                for _ in 0..steps {
                    let is_alive = launchers[launcher].work(world);
                    world.check();
                    if !is_alive {
                        world.store.living.remove(&launchers.remove(launcher).launch);
                        break;
                    }
                }
            }
            Step::KillLauncher(launcher) if launcher < launchers.len() => {
                world.store.living.remove(&launchers.remove(launcher).launch);
            }
            Step::Launch { is_run } if launchers.len() < 2 => {
                world.catch_up();
                world.releases += 1;
                launchers.push(LauncherProcess::start(&mut world.store, is_run, world.releases));
                for run in world.store.replaced.drain(..) {
                    world.seen.insert("a run done again after an edit");
                    world.host.forget(run);
                }
            }
            Step::Begin => world.host.begin_all(),
            Step::Exit(run, has_succeeded) => world.host.exit(
                run,
                has_succeeded,
                (sweep == Sweep::Broken).then_some("ImportError"),
            ),
            Step::KillSupervisor(run) => world.host.kill_supervisor(run),
            Step::Cancel(run) => world.cancel(run),
            Step::Pause(run, now) => world.pause(run, now),
            Step::Release => {
                world.releases += 1;
                (1..=sweep.size()).for_each(|run| _ = world.store.apply(run, RunEvent::Released))
            }
            Step::Set(run) => world.store.raise_priority(run),
            Step::Remove(run) => world.remove(run),
            Step::Edit(run) => {
                let has_result = world.store.get(run).is_some_and(|own| own.status.has_finished());
                world.store.outdated.extend(has_result.then_some(run));
            }
            Step::Suspend(launcher, true) => {
                world.store.suspended.extend(launchers.get(launcher).map(|own| own.launch))
            }
            Step::Suspend(_, false) => world.store.suspended.clear(),
            Step::CatchUp => world.catch_up(),
            _ => {}
        }
        world.check();
    }

    /// With no more faults, launchers end, and the same `stoker run` does all that is left.
    fn finish(&mut self) {
        let sweep = self.world.store.sweep;
        self.take(Step::Suspend(0, false));
        for _ in 0..200 {
            self.take(Step::Release);
            if self.launchers.is_empty() {
                if self.world.store.has_all_succeeded() {
                    return;
                }
                self.take(Step::Launch { is_run: true });
            }
            let work =
                [Step::Tick(0), Step::Work(0, 16), Step::Tick(1), Step::Work(1, 16), Step::Begin];
            work.into_iter().for_each(|step| self.take(step));
            (1..=sweep.size()).for_each(|run| self.world.host.exit(run, true, None));
        }
        panic!("the sweep never ends");
    }
}

impl World {
    fn catch_up(&mut self) {
        for attempt in self.store.open.clone() {
            if self.store.liveness(attempt.owner) != Liveness::Alive
                && let Some(outcome) = self.host.fate(attempt.run, attempt.number).outcome()
            {
                self.end(
                    attempt.run,
                    AttemptEnd {
                        number: attempt.number,
                        outcome,
                        circumstances: Circumstances::default(),
                        allowed_retries: self.store.sweep.retries(),
                    },
                );
            }
        }
    }

    fn cancel(&mut self, run: RunKey) {
        self.store.apply(run, RunEvent::Cancelled);
        self.stop(run);
    }

    fn pause(&mut self, run: RunKey, now: bool) {
        self.store.apply(run, RunEvent::Held(Hold::Paused));
        if now {
            self.stop(run);
        }
    }

    fn remove(&mut self, run: RunKey) {
        if self.store.apply(run, RunEvent::Removed).is_some() {
            self.seen.insert("a removed run");
            self.host.forget(run);
        }
    }

    fn stop(&mut self, run: RunKey) {
        if let Some(attempt) = self.store.open.iter().find(|attempt| attempt.run == run) {
            self.host.request_stop(run, attempt.number);
            // A command does not wait for a launcher that may be about to begin the attempt.
            self.host.fate(run, attempt.number);
        }
    }

    fn end(&mut self, run: RunKey, end: AttemptEnd) {
        match end.outcome.verdict {
            Verdict::Lost => _ = self.seen.insert("a lost attempt"),
            Verdict::Void => _ = self.seen.insert("a voided attempt"),
            _ => {}
        }
        self.store.end(run, end);
    }

    fn check(&self) {
        for StoredRun { key, status, .. } in &self.store.runs {
            let (live, finished) = self.host.census(*key);
            assert!(live <= 1, "run {key} has two live attempts");
            assert!(finished == 0 || live + finished == 1, "run {key} was repeated");
            match status.state() {
                State::Succeeded => {
                    assert!(finished == 1, "run {key} only seems to have succeeded")
                }
                State::Running => {}
                _ => assert!(live + finished == 0, "run {key} is lost: {status:?}"),
            }
            if live > 0 {
                assert!(self.store.has_parent_succeeded(*key), "run {key} is ahead of its parent");
            }
        }
    }

    /// For a launcher that would exit with 0 after `stoker run`.
    fn check_done(&mut self) {
        self.seen.insert("a sweep reported as done");
        assert!(
            self.store.has_all_succeeded()
                || ["a removed run", "a run done again after an edit"]
                    .iter()
                    .any(|own| self.seen.contains(own)),
            "work is left"
        );
    }
}

fn try_sweep(sweep: Sweep, orders: u64, rare: &[&str]) {
    let play = |steps: &[Step]| {
        let mut trial = Trial::default();
        trial.world.store.sweep = sweep;
        trial.take(Step::Launch { is_run: true });
        steps.iter().for_each(|&step| trial.take(step));
        let seen = trial.world.seen.clone();
        trial.finish();
        seen
    };
    try_orders(orders, |random| Step::random(sweep, random), play, rare);
}

#[test]
fn no_order_of_events_loses_repeats_or_doubles_a_run() {
    let rare = [
        "an adoption",
        "a refused start",
        "a lost attempt",
        "a voided attempt",
        "runs made, or waited for",
        "a start refused for a pause",
        "an amended run",
        "a removed run",
        "a run done again after an edit",
        "a sweep reported as done",
    ];
    try_sweep(Sweep::Family, 100_000, &rare);
}

#[test]
fn a_search_chooses_each_point_when_it_can_start_and_makes_them_all() {
    try_sweep(
        Sweep::Search,
        20_000,
        &["a new point", "runs made, or waited for", "an adoption", "a removed run"],
    );
}

#[test]
fn the_breaker_lets_no_further_run_start_and_loses_none() {
    try_sweep(Sweep::Broken, 20_000, &["runs held by the breaker", "an adoption"]);
}
