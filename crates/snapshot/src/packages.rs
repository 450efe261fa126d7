//! The version of a Python interpreter, and of each package that it would import.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stoker_host::{Context, Stamp, is_host_limit};
use wait_timeout::ChildExt;

use crate::Result;
use crate::archive::Archive;

/// A cold file server can be this slow.
const PATIENCE: Duration = Duration::from_secs(30);
/// It imports nothing that a file of the project could stand in for. The first NUL ends whatever
/// the site's start-up code has printed.
const QUESTION: &str = "import sys; sys.stdout.write('\\0'.join(['', sys.executable, sys.version.split()[0]] + sys.path))";

/// Stored as JSON: new fields need a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Packages {
    pub python: String,
    pub version: String,
    /// The command does not name it, and may use another.
    pub is_guess: bool,
    pub versions: BTreeMap<String, String>,
    /// The folders of packages that are installed with `pip install -e`.
    pub editable: BTreeMap<String, PathBuf>,
}

/// A way to start Python.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Interpreter {
    pub program: PathBuf,
    pub cwd: PathBuf,
    pub python_path: Option<String>,
    pub is_guess: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Answer {
    /// None if the interpreter gave none.
    packages: Option<Packages>,
    /// It holds until one of these changes.
    watched: Vec<(PathBuf, Option<Stamp>)>,
}

impl Answer {
    fn holds(&self) -> bool {
        self.watched.iter().all(|(path, then)| stamp(path) == *then)
    }
}

/// Starts an interpreter only when a package has been installed or removed since it last did.
#[derive(Default)]
pub struct Interpreters(HashMap<Interpreter, (Answer, Option<String>)>);

impl Interpreters {
    /// Whether [`Interpreters::record`] has its answer at hand.
    pub fn knows(&self, interpreter: &Interpreter) -> bool {
        self.0.get(interpreter).is_some_and(|(answer, _)| answer.holds())
    }

    /// The name of the record of its [`Packages`], unless it cannot be asked.
    pub fn record(
        &mut self,
        interpreter: &Interpreter,
        archive: &mut Archive,
    ) -> Result<Option<String>> {
        if !self.knows(interpreter) {
            let answer = match archive.read_cache(interpreter).filter(Answer::holds) {
                Some(answer) => answer,
                None => interpreter.ask()?,
            };
            // A script, such as pyenv's, may choose another interpreter next time.
            if answer.packages.is_some() && !is_script(&interpreter.program) {
                archive.write_cache(interpreter, &answer)?;
            }
            let json =
                answer.packages.as_ref().map(|packages| serde_json::json!(packages).to_string());
            let name = json.map(|json| archive.keep(json.as_bytes(), "packages")).transpose()?;
            self.0.insert(interpreter.clone(), (answer, name));
        }
        Ok(self.0[interpreter].1.clone())
    }
}

impl Interpreter {
    /// Starts it. `None` if it does not answer as Python would.
    pub fn packages(&self) -> Result<Option<Packages>> {
        Ok(self.ask()?.packages)
    }

    fn ask(&self) -> Result<Answer> {
        let mut watched = vec![(self.program.clone(), stamp(&self.program))];
        let said = self.output()?;
        let mut words = said.split('\0').skip(1);
        let Some((python, version)) = words.next().zip(words.next()) else {
            return Ok(Answer { packages: None, watched });
        };
        let (python, version, is_guess) = (python.into(), version.into(), self.is_guess);
        let mut packages = Packages { python, version, is_guess, ..Packages::default() };
        for folder in words.filter(|folder| !folder.is_empty()).map(|folder| self.cwd.join(folder))
        {
            if folder.ends_with("site-packages") || folder.ends_with("dist-packages") {
                watched.push((folder.clone(), stamp(&folder)));
            }
            packages.add_installed(&folder);
        }
        Ok(Answer { packages: Some(packages), watched })
    }

    fn output(&self) -> Result<String> {
        const ACTION: &str = "ask Python for its packages";
        let memory = rustix::fs::memfd_create("python", rustix::fs::MemfdFlags::CLOEXEC);
        let mut file = File::from(memory.doing(ACTION)?);
        let mut command = Command::new(&self.program);
        command
            .args(["-c", QUESTION])
            .current_dir(&self.cwd)
            .envs(self.python_path.iter().map(|path| ("PYTHONPATH", path)));
        match command
            .stdin(Stdio::null())
            .stdout(file.try_clone().doing(ACTION)?)
            .stderr(Stdio::null())
            .spawn()
        {
            Ok(mut child) => {
                if child.wait_timeout(PATIENCE).doing(ACTION)?.is_none() {
                    child.kill().and_then(|()| child.wait()).doing(ACTION)?;
                }
            }
            Err(error) if is_host_limit(&error) => return Err(error).doing(ACTION),
            Err(_) => {}
        }
        let mut said = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut said)).doing(ACTION)?;
        Ok(String::from_utf8_lossy(&said).into())
    }
}

impl Packages {
    /// The names whose versions differ, each with its version here and in `other`.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<(&'a str, [Option<&'a str>; 2])> {
        let python = ("python", [self, other].map(|own| Some(own.version.as_str())));
        let names: BTreeSet<&String> = self.versions.keys().chain(other.versions.keys()).collect();
        let packages = names.into_iter().map(|name| {
            (name.as_str(), [self, other].map(|own| own.versions.get(name).map(String::as_str)))
        });
        [python].into_iter().chain(packages).filter(|(_, [one, other])| one != other).collect()
    }

    /// Installers leave a folder such as `torch-2.4.0.dist-info`. One earlier on the path wins.
    fn add_installed(&mut self, folder: &Path) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
        paths.sort();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some(stem) = name.strip_suffix(".dist-info").or(name.strip_suffix(".egg-info"))
            else {
                continue;
            };
            let mut parts = stem.split('-');
            let package = parts.next().unwrap_or(stem).to_lowercase().replace(['_', '.'], "-");
            if !self.versions.contains_key(&package) {
                let origin: serde_json::Value = serde_json::from_slice(
                    &fs::read(path.join("direct_url.json")).unwrap_or_default(),
                )
                .unwrap_or_default();
                let commit =
                    origin["vcs_info"]["commit_id"].as_str().map(|commit| format!(" at {commit}"));
                let version =
                    format!("{}{}", parts.next().unwrap_or("unknown"), commit.unwrap_or_default());
                if origin["dir_info"]["editable"] == true {
                    self.editable.extend(
                        local_folder(&origin["url"]).map(|folder| (package.clone(), folder)),
                    );
                }
                self.versions.insert(package, version);
            }
        }
    }
}

fn local_folder(url: &serde_json::Value) -> Option<PathBuf> {
    let path = percent_encoding::percent_decode_str(url.as_str()?.strip_prefix("file://")?);
    Path::new(&*path.decode_utf8_lossy()).canonicalize().ok()
}

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().as_ref().map(Stamp::of)
}

fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    File::open(program).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}
