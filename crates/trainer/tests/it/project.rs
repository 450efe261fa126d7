//! A project in memory, and what a run of it would get.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stoker_command::{Render, Setting};
use stoker_model::{Command, Inquiry, Params, Problem, Recipe, Run, Value, resolve, rough_words};
use stoker_trainer::Files;

const TOP: &str = "/project";

pub struct Project {
    files: BTreeMap<PathBuf, Vec<u8>>,
    pub gpus: u32,
    pub python_path: Vec<PathBuf>,
}

/// What one run gets.
#[derive(Debug)]
pub struct Got {
    /// The words after the script.
    pub arguments: String,
    /// The lines that differ from the project's, each as `FILE: LINE`, without their indent.
    pub lines: Vec<String>,
    pub copies: BTreeMap<String, Vec<u8>>,
}

impl Files for Project {
    fn real(&self, path: &Path) -> Option<PathBuf> {
        let path = resolve(PathBuf::new(), path);
        self.files.keys().any(|own| own.starts_with(&path)).then_some(path)
    }

    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        self.files.get(path).cloned()
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let folder = resolve(PathBuf::new(), folder);
        let names = self
            .files
            .keys()
            .filter_map(|own| own.strip_prefix(&folder).ok()?.iter().next()?.to_str());
        let mut names = Vec::from_iter(names.map(str::to_owned));
        names.dedup();
        names
    }
}

impl Project {
    /// The text is `train.py`, up to the first line such as `--- model.py`, which begins another file.
    pub fn of(text: &str) -> Self {
        let whole = format!("train.py\n{text}");
        let files = whole.split("\n--- ").filter_map(|file| file.split_once('\n'));
        let files = files.map(|(name, content)| (Path::new(TOP).join(name), content.into()));
        Self { files: files.collect(), gpus: 1, python_path: Vec::new() }
    }

    pub fn with(mut self, name: &str, content: &[u8]) -> Self {
        self.files.insert(Path::new(TOP).join(name), content.into());
        self
    }

    /// `params` is such as `lr=0.1 seed=7`.
    pub fn try_run(&self, command: &str, params: &str) -> Result<Got, Problem> {
        let value = |text: &str| match text.strip_prefix('[').and_then(|own| own.strip_suffix(']'))
        {
            Some(items) => Value::List(items.split(',').map(Value::unquoted).collect()),
            None => Value::unquoted(text),
        };
        let pairs = rough_words(params);
        let params = Params::from_iter(
            pairs
                .iter()
                .map(|own| own.split_once('=').unwrap())
                .map(|(key, text)| (key.into(), value(text))),
        );
        let texts = |value: &Value| {
            Vec::from_iter(matches!(value, Value::Text(_)).then(|| value.to_string()))
        };
        let command = Command::from_words(rough_words(command));
        let inquiry = Inquiry {
            command: command.clone(),
            texts: params.iter().map(|(key, value)| (key.clone(), texts(value))).collect(),
            wanted: params.keys().filter(|key| &***key != "seed").cloned().collect(),
            seed: params.contains_key("seed").then(|| "seed".into()),
            is_compared: true,
            gpus: self.gpus,
            python_path: self.python_path.clone(),
            ..Inquiry::default()
        };
        let wiring = Arc::new(stoker_trainer::wire(&inquiry, Path::new(TOP), self)?.wiring);
        let (edited, _) = stoker_trainer::edit(&wiring, &params, Path::new(TOP), self)?;
        let name = |path: &Path| path.strip_prefix(TOP).unwrap().display().to_string();
        let mut lines = Vec::new();
        for copy in &edited {
            let [old, new] =
                [&self.files[&copy.path], &copy.content].map(|own| String::from_utf8_lossy(own));
            let changed = new.lines().filter(|line| !old.lines().any(|own| own == *line));
            lines.extend(changed.map(|line| format!("{}: {}", name(&copy.path), line.trim())));
        }
        let recipe = Recipe { command, wiring: Some(wiring), ..Recipe::default() };
        let argv = Run { recipe: recipe.into(), params, ..Run::default() }
            .render(&Setting::preview("", 1))?
            .argv;
        let copies = edited.into_iter().map(|own| (name(&own.path), own.content)).collect();
        Ok(Got { arguments: argv[2..].join(" "), lines, copies })
    }

    #[track_caller]
    pub fn run(&self, arguments: &str, params: &str) -> Got {
        self.try_run(&format!("python train.py {arguments}"), params)
            .unwrap_or_else(|problem| panic!("{problem}"))
    }

    /// The run's arguments. No file may be edited.
    #[track_caller]
    pub fn arguments(&self, arguments: &str, params: &str) -> String {
        let got = self.run(arguments, params);
        assert_eq!(got.lines, [""; 0]);
        got.arguments
    }

    /// The edited lines. The command may get nothing.
    #[track_caller]
    pub fn lines(&self, arguments: &str, params: &str) -> Vec<String> {
        let got = self.run(arguments, params);
        assert_eq!(got.arguments, arguments);
        got.lines
    }

    #[track_caller]
    pub fn refusal(&self, arguments: &str, params: &str) -> String {
        self.try_run(&format!("python train.py {arguments}"), params).unwrap_err().to_string()
    }
}

/// A program that declares these with argparse, each being the arguments of `add_argument`, and then does the rest.
pub fn argparse(options: &[&str], rest: &str) -> Project {
    let options =
        String::from_iter(options.iter().map(|own| format!("parser.add_argument({own})\n")));
    Project::of(&format!(
        "import argparse\nparser = argparse.ArgumentParser()\n{options}args = parser.parse_args()\n{rest}"
    ))
}
