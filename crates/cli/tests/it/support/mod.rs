//! A folder, a ledger and a simulated machine for each test.

mod cluster;
mod process;
mod pty;

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use cluster::Cluster;
pub use process::{Background, Finished, signal};
pub use pty::Terminal;
use serde_json::Value;

/// Only a failing test ever waits this long.
const DEADLINE: Duration = Duration::from_secs(120);

/// A run that writes `started-<i>` and ends once `go` or `go-<i>` exists.
pub const GATED: &str = "command: echo $$ > started-{i}; until [ -e go -o -e go-{i} ]; do sleep 0.02; done; echo {i} >> done\n\
                         shell: true\nstyle: none\n";

/// `sh curve.sh LEVEL` prints a loss for each of 20 epochs. From level 5 on it never gets past the
/// eighth unless the file `go` exists, so that only stoker can end it, and then says that it got TERM.
pub const CURVE: &str = "trap 'echo saved; exit 0' TERM
    for epoch in $(seq 20); do
        echo epoch $epoch loss $1.$((300 - epoch))
        while [ $1 -ge 5 -a $epoch = 8 -a ! -e go ]; do sleep 0.02; done
    done";

#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(15));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Whether a test that needs root can run. In CI it must.
pub fn is_root(test: &str) -> bool {
    rustix::process::geteuid().is_root() || skip(&format!("{test} needs root"))
}

/// Says why a test cannot run here, and returns false. In CI it fails.
pub fn skip(reason: &str) -> bool {
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    tell(&format!("skipped: {reason}\n"));
    false
}

/// Prints past the test harness.
pub fn tell(text: &str) {
    _ = std::io::Write::write_all(&mut std::io::stderr(), text.as_bytes());
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

pub struct Sandbox {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    /// Where commands are typed.
    pub work: PathBuf,
    pub program: PathBuf,
    env: Vec<(&'static str, OsString)>,
}

impl Sandbox {
    /// A machine on which runs use the CPU, whatever GPUs the real one has.
    pub fn new() -> Self {
        let folder = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o755))
            .tempdir()
            .unwrap();
        let root = folder.path().canonicalize().unwrap();
        let work = root.join("work");
        fs::create_dir(&work).unwrap();
        let env = vec![
            ("PATH", std::env::var_os("PATH").unwrap()),
            ("HOME", root.clone().into()),
            ("STOKER_LEDGER", root.join("ledger").into()),
            ("CUDA_VISIBLE_DEVICES", "".into()),
        ];
        Self { _folder: folder, root, work, program: env!("CARGO_BIN_EXE_stoker").into(), env }
    }

    /// A machine with simulated GPUs, as `gpusim init` takes them.
    pub fn with_gpus(gpus: &str) -> Self {
        let mut sandbox = Self::new();
        let sim = sandbox.root.join("sim");
        let mut init = Command::new(repository().join("testing/gpusim/gpusim.py"));
        let output = init.arg("init").arg(&sim).args(gpus.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        sandbox.env.retain(|(name, _)| *name != "CUDA_VISIBLE_DEVICES");
        sandbox.set("PATH", format!("{}/bin:{}", sim.display(), std::env::var("PATH").unwrap()));
        sandbox.set("LD_LIBRARY_PATH", sim.join("lib"));
        if gpus.contains("amd") {
            sandbox.set("LD_PRELOAD", sim.join("lib/amd.so"));
        }
        sandbox.set("GPUSIM_DIR", sim);
        sandbox
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.env.push((name, value.into()));
    }

    /// Any program, in the sandbox's folder and environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.work).env_clear().envs(self.env.iter().cloned());
        command
    }

    /// `stoker`, with arguments as a shell would split them.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(&self.program);
        command.args(stoker_model::rough_words(line));
        command
    }

    pub fn spawn(&self, line: &str) -> Background {
        self.start(&mut self.command(line))
    }

    pub fn start(&self, command: &mut Command) -> Background {
        Background::start(command, &self.root)
    }

    pub fn stoker(&self, line: &str) -> Finished {
        self.spawn(line).wait()
    }

    /// Writes `sweep.yaml` and runs it.
    pub fn run(&self, sweep: &str, flags: &str) -> Finished {
        self.write("sweep.yaml", sweep);
        self.stoker(&format!("run sweep.yaml {flags}"))
    }

    /// Writes `sweep.yaml` and starts it.
    pub fn launch(&self, sweep: &str, flags: &str) -> Background {
        self.write("sweep.yaml", sweep);
        self.spawn(&format!("run sweep.yaml {flags}"))
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        self.start(self.program("sh").args(["-c", script]).env("STOKER", &self.program))
            .wait()
            .exits(0)
            .stdout
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Vec<Value> {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        serde_json::from_str(&self.stoker(&format!("{command} --json {rest}")).exits(0).stdout)
            .unwrap()
    }

    /// One field of each run, as text, with spaces between.
    #[track_caller]
    pub fn column(&self, field: &str) -> String {
        let cell =
            |run: &Value| run[field].as_str().map_or_else(|| run[field].to_string(), str::to_owned);
        self.json("ls").iter().map(cell).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn wait_for_states(&self, states: &str) {
        wait_until(&format!("the states are: {states}"), || self.column("state") == states);
    }

    /// Waits until some run's reason holds `text`, and returns that reason.
    #[track_caller]
    pub fn wait_for_reason(&self, text: &str) -> String {
        wait_for(&format!("a reason says: {text}"), || {
            let runs = self.json("ls");
            runs.iter()
                .filter_map(|run| run["reason"].as_str())
                .find(|reason| reason.contains(text))
                .map(Into::into)
        })
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.work.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// A file's text; none if it is not there.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.work.join(name)).unwrap_or_default()
    }

    /// Commits all that is in the folder, in a new repository if there is none.
    pub fn commit(&self) {
        self.shell(
            "git init -q; git add .; git -c user.name=t -c user.email=t@localhost commit -qm one",
        );
    }

    /// The id of the one run that a selection means.
    #[track_caller]
    pub fn id(&self, selection: &str) -> String {
        self.json(&format!("show {selection}"))[0]["id"].as_str().unwrap().into()
    }

    /// The names in a run's snapshot, with spaces between.
    #[track_caller]
    pub fn sources(&self, selection: &str) -> String {
        self.stoker(&format!("checkout {} ../copy", self.id(selection))).exits(0);
        self.shell("cd ../copy; find . ! -type d | cut -c3- | sort | xargs; rm -r ../copy")
            .trim()
            .into()
    }

    pub fn sorted_lines(&self, name: &str) -> Vec<String> {
        let mut lines: Vec<String> = self.read(name).lines().map(Into::into).collect();
        lines.sort();
        lines
    }

    /// Waits for a run to write its pid to a file.
    #[track_caller]
    pub fn pid_in(&self, name: &str) -> u32 {
        wait_for(&format!("{name} holds a pid"), || {
            self.read(name).strip_suffix('\n')?.parse().ok()
        })
    }

    /// The live processes that came from this sandbox, with their command lines.
    pub fn processes(&self) -> Vec<(u32, String)> {
        process::with_variable("HOME", &self.root)
    }

    pub fn supervisors(&self) -> Vec<u32> {
        self.processes()
            .into_iter()
            .filter(|(_, line)| line.contains("__supervise") || line.contains(" __job "))
            .map(|(pid, _)| pid)
            .collect()
    }

    /// The simulator's events of one kind, as (tag, GPU).
    pub fn events(&self, kind: &str) -> Vec<(String, u64)> {
        let text = self.read("../sim/events.jsonl");
        let events = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let own = events.filter(|event| event["event"] == kind);
        own.map(|event| (event["tag"].as_str().unwrap().into(), event["gpu"].as_u64().unwrap()))
            .collect()
    }

    /// Puts this test's own process on a GPU, until the returned file is removed.
    pub fn other_process(&self, gpu: usize, mib: u64, util: u32) -> PathBuf {
        let path = self.root.join(format!("sim/use/{gpu}/{}-{mib}-{util}", std::process::id()));
        fs::write(&path, "").unwrap();
        path
    }

    /// Changes the simulated GPUs under whoever is using them.
    pub fn replace_gpus(&self, lines: &str) {
        self.write("../sim/gpus.new", lines);
        fs::rename(self.root.join("sim/gpus.new"), self.root.join("sim/gpus")).unwrap();
    }

    /// Leaves only `nvidia-smi` to read the GPUs with.
    pub fn break_library(&self) {
        self.write("../sim/lib/libnvidia-ml.so.1", "not a library");
    }

    /// Copies the program to where any user can run it.
    pub fn publish_program(&mut self) {
        let copy = self.root.join("stoker");
        // By another process: a file that this one has open for writing cannot be run.
        assert!(Command::new("cp").arg(&self.program).arg(&copy).status().unwrap().success());
        self.program = copy;
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        for _ in 0..10 {
            let left = self.processes();
            if left.is_empty() {
                break;
            }
            left.into_iter().for_each(|(pid, _)| signal(pid, rustix::process::Signal::KILL));
        }
    }
}
