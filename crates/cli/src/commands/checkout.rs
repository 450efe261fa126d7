use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use stoker_command::{Invocation, Render};
use stoker_host::Context;
use stoker_model::{StoredRun, count, listed};
use stoker_operations::rerun::snapshot_of;
use stoker_secrets::MASK;
use stoker_snapshot::{Archive, Packages, Snapshot, check_out};
use stoker_store::Layout;
use stoker_trainer::Edited;
use stoker_view::Seen;

use crate::args::{SelectArgs, open_store};
use crate::failure::{Result, refuse};
use crate::record::Recorder;
use crate::ui;

const EXAMPLES: &str = "\
Examples:
  stoker checkout 4k7q ../paper-table-2";

/// Write out the sources that a run had, and print its command
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An id, or a unique prefix of one
    run: String,
    /// A new or empty folder
    folder: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let store = open_store()?;
        let stored = SelectArgs::by_name(&self.run).one(&store)?;
        let Some(code) = snapshot_of(&store, &stored)? else {
            return refuse(
                format!("run {} has not started, so it has no code yet", stored.run.id),
                "`stoker ls` says why",
            );
        };
        let archive = Archive::at(store.layout().code_dir());
        let snapshot: Snapshot = archive.read(code.snapshot.as_deref().unwrap_or_default())?;
        let root = code.root(&store.layout().cwd(&stored.run)).to_owned();
        let masked = self.write(&archive, &snapshot, &root)?;

        let folder = self.folder.display();
        note!("wrote {} to {folder}; data is not among them", count(snapshot.files.len(), "file"));
        if !snapshot.left_out.is_empty() {
            note!("the snapshot left out {}", listed(snapshot.omissions()));
        }
        if !masked.is_empty() {
            note!("{MASK} stands for a secret in {}", listed(&masked));
        }
        let cwd = self.folder.join(&code.folder);
        fs::create_dir_all(&cwd).at(&cwd)?;
        let copy = self.folder.canonicalize().at(&self.folder)?;
        let edited =
            put_parameters_in(&stored, store.layout(), &cwd.canonicalize().at(&cwd)?, &copy)?;
        if !edited.is_empty() {
            note!("the run's parameters are edited into {}", listed(edited));
        }
        let packages = code.packages.and_then(|name| archive.read::<Packages>(&name).ok());
        let editable = packages.unwrap_or_default().editable.into_values();
        // What `pip install -e` has installed would still come from the project.
        let imports =
            editable.filter_map(|folder| Some(copy.join(folder.strip_prefix(&root).ok()?)));
        let imports =
            imports.flat_map(|folder| [folder.join("src"), folder]).filter(|own| own.is_dir());
        let imports = Vec::from_iter(
            imports.map(|folder| folder.components().as_path().display().to_string()),
        );
        let line =
            command(&stored, store.layout(), &cwd, imports, |word| relocate(word, &root, &copy))?;
        if line.contains(stored.run.id.as_str()) {
            note!(
                "the command names the run's own folder: change that, or it writes over the run's files"
            );
        }
        if let Some(ranks) = stored.run.recipe.ranks {
            note!("it is the command of the first of {}", count(ranks as usize, "rank"));
        }
        ui::print(line + "\n")?;
        Ok(ExitCode::SUCCESS)
    }

    /// Leaves no part of a checkout, which could pass for the whole. Returns the files that are masked.
    fn write(&self, archive: &Archive, snapshot: &Snapshot, root: &Path) -> Result<Vec<String>> {
        let existed = self.folder.exists();
        if existed && !fs::read_dir(&self.folder).is_ok_and(|mut entries| entries.next().is_none())
        {
            return refuse(
                format!("{} is not an empty folder", self.folder.display()),
                "name a new one",
            );
        }
        Ok(check_out(archive, snapshot, root, &self.folder).inspect_err(|_| {
            _ = fs::remove_dir_all(&self.folder);
            if existed {
                _ = fs::create_dir(&self.folder);
            }
        })?)
    }
}

/// Edits the checkout as the run saw its sources, and returns the names of those files.
fn put_parameters_in(
    stored: &StoredRun,
    layout: &Layout,
    cwd: &Path,
    top: &Path,
) -> Result<Vec<String>> {
    let Some(wiring) = stored.run.recipe.edits() else {
        return Ok(Vec::new());
    };
    let params = stored.run.edited_params(&Recorder::setting(layout, stored))?;
    let params = stoker_model::masked(&params, &ui::masker_of([&*stored.run].into_iter()));
    let (copies, _) = stoker_trainer::edit(wiring, &params, cwd, &Seen::default())?;
    let mut names = Vec::new();
    for Edited { path, content } in copies {
        match path.strip_prefix(top) {
            Ok(name) => names
                .push(fs::write(&path, content).at(&path).map(|()| name.display().to_string())?),
            Err(_) => ui::warn_that(
                format!("the run saw {} edited, which is outside the project", path.display()),
                "`stoker plan` shows the edit",
            ),
        }
    }
    Ok(names)
}

fn command(
    stored: &StoredRun,
    layout: &Layout,
    cwd: &Path,
    mut imports: Vec<String>,
    relocate: impl Fn(&str) -> String,
) -> Result<String> {
    let Invocation { argv, mut env, .. } =
        ui::masked_invocation(&stored.run, &Recorder::setting(layout, stored))?;
    if !imports.is_empty() {
        imports.extend(env.extract_if(.., |(name, _)| name == "PYTHONPATH").map(|(_, own)| own));
        env.push(("PYTHONPATH".to_owned(), imports.join(":")));
    }
    env.extend(stored.run.seed.map(|seed| ("STOKER_SEED".to_owned(), seed.to_string())));
    let settings = env
        .into_iter()
        .map(|(name, value)| format!("{name}={} ", ui::command_line(&[relocate(&value)])));
    let argv: Vec<String> = argv.iter().map(|word| relocate(word)).collect();
    let folder = cwd.components().as_path().to_string_lossy().into_owned();
    let [folder, argv] = [&[folder][..], &argv].map(ui::command_line);
    Ok(format!("cd {folder} && {}{argv}", String::from_iter(settings)))
}

/// Points each full path into the project at the copy, if that has it. Data stays where it is.
fn relocate(word: &str, root: &Path, copy: &Path) -> String {
    let part = |part: &str| {
        let path = part.trim_end_matches([' ', '=', ':']);
        match Path::new(path).strip_prefix(root).map(|name| copy.join(name)) {
            Ok(moved) if moved.exists() => {
                format!("{}{}", moved.components().as_path().display(), &part[path.len()..])
            }
            _ => part.to_owned(),
        }
    };
    let gaps: &[char] =
        if root.to_string_lossy().contains(' ') { &['=', ':'] } else { &[' ', '=', ':'] };
    word.split_inclusive(gaps).map(part).collect()
}
