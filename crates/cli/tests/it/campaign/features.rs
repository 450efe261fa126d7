//! Views, versions, `compare`, `seeds: auto` and edited parameters, all at once and under faults.

use std::fs;

use serde_json::Value;

use super::disk::Disk;
use super::faults::kill_something;
use super::{Campaign, check_ending, size};
use crate::support::{is_root, wait_until};

/// Its rate and its seed are constants, and it resumes from a checkpoint that all runs write to one path.
/// `mark` spells out all that its result is made from. The scores are noise, so no seed settles anything.
const TRAINER: &str = "import fcntl, os, random, time, model
LR = 0
random.seed(0)
lock = open('locks/' + os.environ['STOKER_RUN_ID'], 'w')
try: fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError: print(os.environ['STOKER_RUN_ID'], file=open('doubled', 'a'))
while os.path.exists('locks/hold'): open(lock.name + '.held', 'w'); time.sleep(0.01)
mark = model.VERSION * 10 + LR
state = f'{mark} {random.random()}'
os.makedirs('out', exist_ok=True)
if os.path.exists('out/model.pt'): state = open('out/model.pt').read() or state
with open('out/model.pt', 'w') as file: file.write(state)
time.sleep(0.03)
print('mark', state.split()[0], 'draw', state.split()[1], 'score', random.Random(state).random(), flush=True)
print(os.environ['STOKER_RUN_ID'], file=open('done', 'a'))
";
const SWEEP: &str = "command: python3 -S train.py\nshared: [locks, done, doubled]\nmemory: 3000\n\
    grid: {lr: [1, 2, 3]}\ncompare: HEAD\nseeds: auto\ngoal: min score\nmetrics: [mark, draw]\n";

struct Study {
    campaign: Campaign,
    /// That of the working tree. The commit has 1.
    version: usize,
}

impl Study {
    fn new(name: &'static str) -> Self {
        let campaign = Campaign::new(name, size(40, 400));
        let sandbox = &campaign.sandbox;
        sandbox.write("train.py", TRAINER);
        sandbox.write("model.py", "VERSION = 1");
        sandbox.write("sweep.yaml", format!("{SWEEP}budget: {} runs", campaign.runs));
        sandbox.write(".gitignore", "/done\n/doubled\n/locks\n");
        sandbox.commit();
        sandbox.write("model.py", "VERSION = 2");
        Self { campaign, version: 2 }
    }

    /// Each result must be what that run gives alone, with the code that its row names.
    fn finish(mut self) {
        self.campaign.wait_for_launchers();
        let sandbox = &self.campaign.sandbox;
        sandbox.stoker("run sweep.yaml").exits(0);
        assert_eq!(sandbox.read("doubled"), "", "these had two live attempts");
        let runs = sandbox.json("ls --state succeeded");
        assert!(runs.len() >= self.campaign.runs * 9 / 10, "only {} runs are left", runs.len());
        let draws = sandbox.shell(&format!(
            "python3 -S -c 'import random, sys; [print(random.Random(int(own)).random()) for own in sys.argv[1:]]' {}",
            String::from_iter(runs.iter().map(|run| format!("{} ", run["seed"])))
        ));
        let stale = sandbox.json("ls --stale");
        for (run, draw) in runs.iter().zip(draws.lines()).filter(|(run, _)| !stale.contains(run)) {
            let version = if run["params"]["code"] == "HEAD" { 1 } else { self.version };
            let mark = (version * 10) as f64 + run["params"]["lr"].as_f64().unwrap();
            let numbers = ["mark", "draw"].map(|name| run["metrics"][name].as_f64());
            assert_eq!(numbers, [Some(mark), draw.parse().ok()], "{run}");
        }
        let rows = sandbox.json("results");
        let ranked = Vec::from_iter(rows.iter().filter(|row| !row["rank"].is_null()));
        assert_eq!(ranked.len(), 6, "{rows:#?}");
        for row in ranked {
            let version = if row["params"]["code"] == "HEAD" { 1 } else { self.version };
            let mark = (version * 10) as f64 + row["params"]["lr"].as_f64().unwrap();
            assert_eq!(row["metrics"]["mark"]["mean"], mark, "a row mixes versions: {row}");
        }
        sandbox.stoker("run sweep.yaml").exits(0).omits("started");
        wait_until("no process is left", || sandbox.processes().is_empty());
    }
}

#[test]
fn kills_pauses_removals_and_edits() {
    let mut study = Study::new("features under faults");
    let Study { campaign, version } = &mut study;
    campaign.strike(|campaign| {
        let lines: &[&str] = match campaign.faults % 6 {
            0 => &["pause --now", "resume --detach"],
            1 => &["clean --all --yes"],
            2 if campaign.faults % 4 == 0 => &["rm --where lr=2 --where seed=704 --yes"],
            3 if campaign.faults % 4 == 1 => {
                *version += 1;
                campaign.sandbox.write("model.py", format!("VERSION = {version}"));
                &["results"]
            }
            _ => return kill_something(campaign),
        };
        lines.iter().for_each(|line| check_ending(&campaign.sandbox.stoker(line)));
        campaign.pause(300);
    });
    study.finish();
}

#[test]
fn a_project_that_is_moved() {
    let mut study = Study::new("moved project");
    study.campaign.strike(|campaign| {
        let goal = (campaign.done() + 4).min(campaign.runs * 9 / 10);
        wait_until("more runs are done", || campaign.done() >= goal);
        // No view can follow a program that the kernel is loading in the very moment of the move.
        campaign.sandbox.shell("rm -f locks/*.held; touch locks/hold");
        campaign.launchers.drain(..).for_each(|launcher| check_ending(&launcher.kill()));
        wait_until("the running runs have begun", || {
            let is_held = |run: &Value| {
                let id = run["id"].as_str().unwrap();
                campaign.sandbox.work.join(format!("locks/{id}.held")).exists()
            };
            campaign.sandbox.json("ls --state running").iter().all(is_held)
        });
        let place = campaign.sandbox.root.join(format!("work-{}", campaign.faults));
        fs::rename(&campaign.sandbox.work, &place).unwrap();
        campaign.sandbox.work = place;
        campaign.sandbox.shell("rm locks/hold");
    });
    study.finish();
}

#[test]
fn a_full_disk() {
    if is_root("mounting a file system") {
        let mut study = Study::new("features on a full disk");
        let disk = Disk::mount(&study.campaign, ".stoker");
        study.campaign.strike(|campaign| disk.fill(campaign));
        study.finish();
    }
}
