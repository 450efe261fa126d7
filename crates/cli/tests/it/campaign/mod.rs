//! The fault campaign: two launchers share a store while one kind of fault strikes at random, and
//! then the promises are audited.
//!
//! It is short unless `STOKER_CAMPAIGN=long`. `STOKER_CAMPAIGN_SEED` picks other faults and pauses;
//! the scheduler of the machine has its say too.

mod audit;
mod disk;
mod faults;
mod features;
mod workers;

use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::support::{Background, Finished, Sandbox, tell, wait_until};

/// Each GPU has room for two runs.
const GPUS: &str = "2x8000";
const SWEEP: &str = "command: sh run.sh\nshared: [.]\nmemory: 3000\ntimeout: 1h\nfail_on: never printed\n\
                     metrics: {score: 'score (\\d+)'}\n";
/// Locks outlast nothing but their holders, so they show a second live attempt, or a third run on a
/// GPU, from the inside. The child holds them too, and tries to escape.
const RUN: &str = r#"
exec 9> locks/$STOKER_RUN_ID; flock -n 9 || echo $STOKER_RUN_ID >> doubled
exec 8> locks/$CUDA_VISIBLE_DEVICES.a; flock -n 8 || { exec 8> locks/$CUDA_VISIBLE_DEVICES.b; flock -n 8; } ||
    echo $STOKER_RUN_ID >> overbooked
(setsid sleep 0.1 &)
[ ! -e extra.sh ] || . ./extra.sh
sleep 0.03; echo score $2 || exit; echo $STOKER_RUN_ID >> done
"#;
/// After this many with no run ended, faults wait until one has. On a slow machine they would
/// otherwise strike every new launcher before it could start anything.
const MAX_FRUITLESS_FAULTS: usize = 10;

struct Campaign {
    sandbox: Sandbox,
    random: Rng,
    name: &'static str,
    runs: usize,
    launchers: Vec<Background>,
    faults: usize,
    began: Instant,
}

/// The first of these in a short campaign, and the second in a long one.
fn size<T>(short: T, long: T) -> T {
    if std::env::var_os("STOKER_CAMPAIGN").is_some_and(|length| length == "long") {
        long
    } else {
        short
    }
}

fn random() -> Rng {
    Rng::with_seed(std::env::var("STOKER_CAMPAIGN_SEED").map_or(1, |seed| seed.parse().unwrap()))
}

impl Campaign {
    fn new(name: &'static str, runs: usize) -> Self {
        let sandbox = Sandbox::with_gpus(GPUS);
        sandbox.write("run.sh", RUN);
        sandbox.write("locks/.keep", "");
        sandbox.write("sweep.yaml", format!("{SWEEP}grid: {{i: {{from: 1, to: {runs}}}}}"));
        let (random, launchers) = (random(), Vec::new());
        Self { sandbox, random, name, runs, launchers, faults: 0, began: Instant::now() }
    }

    /// Strikes at random moments, until most runs are done.
    fn strike(&mut self, mut fault: impl FnMut(&mut Self)) {
        while self.done() < self.runs * 9 / 10 {
            let before = self.done();
            let has_progressed = (0..MAX_FRUITLESS_FAULTS).any(|_| {
                self.replace_launchers();
                self.pause(40);
                fault(self);
                self.faults += 1;
                self.done() > before
            });
            if !has_progressed {
                wait_until("a run ends, with the faults held off", || {
                    self.replace_launchers();
                    self.done() > before
                });
            }
        }
    }

    /// How many times a run has reached its last line.
    fn done(&self) -> usize {
        self.sandbox.read("done").lines().count()
    }

    fn reap_launchers(&mut self) {
        for launcher in std::mem::take(&mut self.launchers) {
            match launcher.try_wait() {
                Ok(ended) => check_ending(&ended),
                Err(running) => self.launchers.push(running),
            }
        }
    }

    /// Launchers that have ended are started again, as their users would.
    fn replace_launchers(&mut self) {
        self.reap_launchers();
        while self.launchers.len() < 2 {
            self.launchers.push(self.sandbox.spawn("run sweep.yaml --keep-going"));
        }
    }

    /// Not a wait for anything: this is what makes the moment random.
    fn pause(&mut self, most_ms: u64) {
        std::thread::sleep(Duration::from_micros(self.random.u64(..most_ms * 1000)));
    }

    /// For as long as runs end, since an edit can leave most of a long sweep to be done again.
    fn wait_for_launchers(&mut self) {
        while !self.launchers.is_empty() {
            let before = self.done();
            wait_until("a run ends, or the launchers do", || {
                self.reap_launchers();
                self.launchers.is_empty() || self.done() > before
            });
        }
    }

    /// With the fault gone, one more `run` must finish the sweep.
    fn finish(&mut self) {
        self.wait_for_launchers();
        self.sandbox.stoker("run sweep.yaml").exits(0);
        let attempts = audit::audit(&self.sandbox, self.runs);
        let Self { name, faults, runs, began, .. } = self;
        let figures = format!(
            "{name}: {faults} faults, {runs} runs, {attempts} attempts, {:.0?}\n",
            began.elapsed()
        );
        tell(size("", &figures));
    }
}

/// Whatever happens, a command ends with one of its codes, and explains a refusal.
#[track_caller]
fn check_ending(ended: &Finished) {
    assert!(
        matches!(ended.code, 0 | 1 | 2 | -9) && !ended.stderr.contains("panicked"),
        "{ended:?}"
    );
    assert!(ended.code != 2 || ended.stderr.contains("hint: "), "{ended:?}");
}
