//! Finding a command's program, and saying why it cannot start.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use stoker_model::Problem;

#[derive(PartialEq, Eq, Hash)]
pub struct Program {
    pub words: Vec<String>,
    pub cwd: PathBuf,
    /// The run's own `PATH`, if it has one.
    pub path: Option<OsString>,
}

impl Program {
    pub fn find(&self) -> Option<PathBuf> {
        self.candidates(&self.words[0]).into_iter().find(|path| is_executable(path))
    }

    pub fn check(&self) -> Result<(), Problem> {
        let name = &self.words[0];
        if self.find().is_none() {
            return Err(match self.candidates(name).iter().find(|path| path.is_file()) {
                Some(file) => Problem::new(
                    format!("`{name}` is not executable"),
                    format!("run `chmod +x {}`, or put its interpreter before it", file.display()),
                ),
                None => {
                    Problem::new(format!("the program `{name}` was not found"), self.hint(name))
                }
            });
        }
        match self.words.get(1).filter(|script| !self.cwd.join(script).exists()) {
            Some(script) => Err(Problem::new(
                format!("the script `{script}` was not found"),
                self.where_it_runs(),
            )),
            None => Ok(()),
        }
    }

    fn candidates(&self, name: &str) -> Vec<PathBuf> {
        if name.contains('/') {
            return vec![self.cwd.join(name)];
        }
        let path = self.path.clone().or_else(|| std::env::var_os("PATH"));
        let path = path.unwrap_or("/bin:/usr/bin".into());
        std::env::split_paths(&path).map(|folder| self.cwd.join(folder).join(name)).collect()
    }

    fn hint(&self, name: &str) -> String {
        if name.contains(' ') {
            "give the command as separate words, without quotes around the whole".to_owned()
        } else if name.starts_with(['~', '$']) {
            "no shell expands `~` or `$` here: write the path out, or add `shell: true`".to_owned()
        } else if name.contains('/') {
            self.where_it_runs()
        } else if self.cwd.join(name).is_file() {
            format!("write `./{name}`, or put its interpreter before it")
        } else if self.candidates(&format!("{name}3")).iter().any(|path| is_executable(path)) {
            format!("did you mean `{name}3`, or forget to activate an environment?")
        } else {
            "it is not on PATH: check its spelling, or activate its environment".to_owned()
        }
    }

    fn where_it_runs(&self) -> String {
        format!("the command runs in {}; `cwd` changes that", self.cwd.display())
    }
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}
