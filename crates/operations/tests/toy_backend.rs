//! A third back end, written against the seam alone.

use std::collections::BTreeMap;
use std::fs;

use stoker_backend::{AnyBackend, Backend, Executor, Result, Wakeups};
use stoker_command::{Render, Setting};
use stoker_engine::EventLoop;
use stoker_host::process;
use stoker_launcher::{AttemptCommand, Finished, Update};
use stoker_model::{
    Circumstances, LaunchKey, Options, Outcome, Recipe, Run, RunKey, State, StoredRun, Verdict,
};
use stoker_operations::run::{Rerun, submit};
use stoker_plan::{Overrides, Request, Sweep};
use stoker_provenance::Provenance;
use stoker_store::{Layout, Store};

/// Runs one command at a time, to its end, in the launcher's own thread.
struct Toy {
    layout: Layout,
    offered: BTreeMap<usize, RunKey>,
    ended: Vec<Update>,
}

impl Backend for Toy {
    fn admit(&mut self, _runs: &[&Run]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn slots_for_search(&mut self, _recipe: &Recipe) -> Result<usize> {
        Ok(1)
    }

    fn offer(&mut self, position: usize, run: StoredRun) {
        self.offered.insert(position, run.key);
    }

    fn retract(&mut self, run: RunKey) {
        self.offered.retain(|_, own| *own != run);
    }

    fn poll(&mut self, _store: &Store) -> Result<Vec<Update>> {
        Ok(std::mem::take(&mut self.ended))
    }

    fn wakeups(&self) -> Wakeups<'_> {
        Wakeups::default()
    }
}

impl Executor for Toy {
    fn place(&mut self, _store: &Store, _launch: LaunchKey, _most: usize) -> Result<Vec<Update>> {
        Ok(Vec::from_iter(
            self.offered.pop_first().map(|(_, run)| Update::Placed(run, Box::default())),
        ))
    }

    fn may_begin(&self, _store: &Store, _run: RunKey) -> Result<bool> {
        Ok(true)
    }

    fn execute(&mut self, command: AttemptCommand) -> Result<()> {
        let AttemptCommand::Start(StoredRun { key, run, .. }, _) = command else { return Ok(()) };
        fs::create_dir_all(self.layout.run_dir(run.id)).unwrap();
        let argv = run.render(&Setting::preview(self.layout.runs_dir(), 0))?.argv;
        let status = std::process::Command::new(&argv[0])
            .args(&argv[1..])
            .current_dir(self.layout.cwd(&run))
            .status()
            .unwrap();
        let outcome =
            Outcome::bare(if status.success() { Verdict::Succeeded } else { Verdict::Exited });
        let finished = Finished { outcome, circumstances: Circumstances::default(), usage: None };
        self.ended.push(Update::Ended(key, finished.into()));
        Ok(())
    }
}

const SWEEP: &str = "
shell: true
style: none
experiments:
  - name: train
    command: echo train {x} >> seen; [ {x} = good ] && touch {run_dir}/a.pt
    grid: {x: [good, bad]}
    retries: 1
  - name: test
    after: train
    command: echo test $(basename {model}) >> seen
    checkpoints: {find: '{parent_dir}/*.pt', as: model}
";

#[test]
fn a_new_back_end_gets_retries_parents_and_checkpoints_from_the_engine() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path().canonicalize().unwrap();
    let files = [here.join("sweep.yaml")];
    fs::write(&files[0], SWEEP).unwrap();
    let layout = Layout::at(&here.join(".stoker")).unwrap();
    let request = Request {
        files: &files,
        overrides: &Overrides::default(),
        here: &here,
        store: layout.root(),
    };
    let sweep = Sweep::read(&request).unwrap();
    let plan = sweep.plan(layout.paths()).unwrap();

    let store = Store::create(&layout).unwrap();
    let me = process::identity(process::current().unwrap());
    let launch = submit(&store, &sweep, &plan, &Options::default(), Rerun::No, &me).unwrap();
    let mut report = |_| {};
    let mut event_loop = EventLoop::new(
        &store,
        store.change_mark().unwrap(),
        Provenance::new(store.layout()),
        &mut report,
    )
    .unwrap();
    let toy = Toy { layout, offered: BTreeMap::new(), ended: Vec::new() };
    event_loop
        .add(
            store.launch(launch).unwrap(),
            AnyBackend::Executor(Box::new(toy)),
            store.runs().unwrap(),
        )
        .unwrap();
    let ending = event_loop.run().unwrap();

    let states: Vec<State> = ending.runs.iter().map(|stored| stored.status.state()).collect();
    assert_eq!(states, [State::Succeeded, State::Failed, State::Succeeded]);
    assert_eq!(ending.runs, store.runs().unwrap());
    let seen = fs::read_to_string(here.join("seen")).unwrap();
    let mut lines: Vec<&str> = seen.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["test a.pt", "train bad", "train bad", "train good"]);
}
