//! Which of the files that were found are sources.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use stoker_host::{Context, is_host_limit, modified_ms};

use crate::Result;
use crate::globs::Globs;
use crate::index::Index;
use crate::links::Links;
use crate::manifest::{Entry, Mode, Omission, Role, Snapshot};
use crate::names::{self, Kind};
use crate::walk::{Candidate, MANY_FILES, Walk, parent};
use crate::watch::Watch;

const MOST_CODE_BYTES: u64 = 16 << 20;
const MOST_OTHER_BYTES: u64 = 1 << 20;
/// For a file that the `code` key matches. It is read whole.
pub const MOST_WANTED_BYTES: u64 = 256 << 20;
const MOST_FILES: usize = 50_000;
const MOST_BYTES: u64 = 512 << 20;

pub struct Choice<'a> {
    pub root: &'a Path,
    pub store: &'a Path,
    pub globs: &'a Globs,
    pub index: &'a mut Index,
    /// Whether a file that was last written at this time may be a run's.
    pub was_run_active: &'a dyn Fn(u64) -> bool,
}

impl Choice<'_> {
    /// Leaves the index with the chosen files.
    pub fn make(self, walk: Walk) -> Result<(Snapshot, Watch)> {
        let Walk { mut found, mut left_out, mut watch, large_folders, .. } = walk;
        self.index.large_folders = large_folders;
        leave_out_data_sets(&mut found, &mut left_out);
        found.retain(|name, _| self.globs.allows(name));
        left_out.retain(|name, _| self.globs.allows(name));
        let mut wanted = self.globs.matched_files(self.root, self.store);
        let mut links = Links::of(self.root);
        for names in [&mut wanted, &mut self.index.named, &mut self.index.sweeps] {
            let mut more = Vec::new();
            for name in names.iter() {
                let real = links.real_name(name);
                if let Some(real) = real.filter(|own| !self.root.join(own).starts_with(self.store))
                {
                    // The link decides which file that is, so it is a source even if git ignores it.
                    more.extend(links.on_the_way(name).into_iter().chain([real]));
                }
            }
            names.extend(more);
        }
        let only_named: HashSet<String> =
            self.index.named.iter().filter(|name| !found.contains_key(*name)).cloned().collect();
        for name in wanted.iter().chain(&self.index.named) {
            let candidate = Candidate {
                kind: names::kind(name),
                is_tracked: false,
                matches_any_outputs: false,
            };
            found.entry(name.clone()).or_insert(candidate);
        }

        let outputs = own_output_files();
        let source_folders = self.source_folders(&found);
        let mut snapshot = Snapshot { left_out, ..Snapshot::default() };
        let mut files = BTreeMap::new();
        let mut bytes = 0;
        let mut open_folders = HashMap::new();
        // Code first, in case the snapshot fills up.
        let mut found = Vec::from_iter(found);
        found.sort_by_key(|(_, candidate)| candidate.kind);
        for (name, candidate) in found {
            let path = self.root.join(&name);
            let Some(metadata) =
                path.symlink_metadata().ok().filter(|own| own.is_file() || own.is_symlink())
            else {
                continue;
            };
            let is_wanted = wanted.contains(&name);
            if let Some(link) = links.above(&name) {
                let is_script = candidate.kind == Kind::Code && self.index.named.contains(&name);
                if (is_wanted || is_script) && links.real_name(&name).is_none() {
                    snapshot.left_out.insert(link.to_owned(), Omission::LinkedCode);
                }
                continue;
            }
            if outputs.contains(&(metadata.dev(), metadata.ino())) && candidate.kind > Kind::Config
            {
                self.index.logs.insert(name.clone());
            }
            if !is_wanted && self.is_output(&name, candidate, &metadata, &source_folders) {
                continue;
            }
            let looked = if metadata.len() > most_bytes(candidate.kind, is_wanted) {
                Err(Omission::TooLarge)
            } else if files.len() >= MOST_FILES || bytes + metadata.len() > MOST_BYTES {
                Err(Omission::SnapshotFull)
            } else {
                match self.index.look(&name, &path, &metadata) {
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    Err(error) if is_host_limit(&error) => return Err(error).at(&path),
                    looked => looked.map_err(|_| Omission::Unreadable),
                }
            };
            // A mask may miss a part of a file of credentials, so only what is surely a source is kept with one.
            let is_source = is_wanted
                || candidate.is_tracked
                || candidate.kind <= Kind::Config
                || self.index.named.contains(&name);
            match looked {
                Ok(seen) if seen.has_secrets == Some(true) && !is_source => {
                    _ = snapshot.left_out.insert(name, Omission::Secret)
                }
                Ok(seen) => {
                    let mode = Mode::of(&metadata);
                    let role =
                        match self.role(&name, candidate.kind, mode, seen.is_sweep, is_wanted) {
                            // It was there before a command named it, so the runs before had no other code.
                            Role::Code if !is_wanted && only_named.contains(&name) => Role::Text,
                            role => role,
                        };
                    if mode == Mode::Link && self.leads_to_other_code(&path) {
                        snapshot.left_out.insert(name.clone(), Omission::LinkedCode);
                    }
                    let permissions = Some(self.permissions(&name, &metadata, &mut open_folders));
                    let is_masked = seen.has_secrets == Some(true);
                    bytes += metadata.len();
                    watch.add_file(path, seen.stamp);
                    snapshot.files.insert(
                        name.clone(),
                        Entry { digest: seen.digest.clone(), mode, role, permissions, is_masked },
                    );
                    files.insert(name, seen);
                }
                Err(Omission::SnapshotFull) => {
                    _ = snapshot.left_out.insert(top_folder(&name), Omission::SnapshotFull)
                }
                Err(Omission::TooLarge)
                    if only_named.contains(&name) && candidate.kind > Kind::Config => {}
                Err(why) => _ = snapshot.left_out.insert(name, why),
            }
        }
        self.index.files = files;
        Ok((snapshot, watch))
    }

    /// What not everybody can read is for its owner alone, since a copy may have another group.
    /// `open_folders` remembers which folders everybody may enter.
    fn permissions(
        &self,
        name: &str,
        file: &Metadata,
        open_folders: &mut HashMap<String, bool>,
    ) -> u32 {
        let is_open = |(end, _)| {
            let look =
                || self.root.join(&name[..end]).metadata().is_ok_and(|own| own.mode() & 0o001 != 0);
            *open_folders.entry(name[..end].to_owned()).or_insert_with(look)
        };
        let is_public = file.mode() & 0o004 != 0 && name.match_indices('/').all(is_open);
        file.mode() & if is_public { 0o777 } else { 0o700 }
    }

    /// Whether a link's target is a script, or a folder of them, outside the project.
    fn leads_to_other_code(&self, link: &Path) -> bool {
        let Some(target) = link.canonicalize().ok().filter(|target| !target.starts_with(self.root))
        else {
            return false;
        };
        let is_code = |path: &Path| names::by_extension(&path.to_string_lossy()) <= Kind::Config;
        let is_module = |path: &Path| path.extension().is_some_and(|extension| extension == "py");
        let mut entries = target.read_dir().into_iter().flatten().flatten().take(MANY_FILES);
        is_code(&target) || entries.any(|entry| is_module(&entry.path()))
    }

    /// The folders that hold a file which is surely a source.
    fn source_folders(&self, found: &BTreeMap<String, Candidate>) -> HashSet<String> {
        let sure = found.iter().filter(|(_, own)| {
            own.is_tracked || own.kind == Kind::Code && !own.matches_any_outputs
        });
        let names = sure.map(|(name, _)| name).chain(self.index.files.keys());
        let folders: BTreeSet<&str> = names.map(|name| parent(name)).collect();
        folders.into_iter().map(Into::into).collect()
    }

    /// Nothing says who wrote a file, so this goes by where it is, what it is, and when it came.
    fn is_output(
        &self,
        name: &str,
        candidate: Candidate,
        metadata: &Metadata,
        source_folders: &HashSet<String>,
    ) -> bool {
        let Candidate { kind, is_tracked, matches_any_outputs } = candidate;
        let is_named = self.index.named.contains(name);
        if self.index.logs.contains(name) {
            return true;
        }
        if is_tracked || self.index.files.contains_key(name) || is_named {
            return false;
        }
        let may_be_output = match kind {
            // Some trainers copy their code beside their results.
            Kind::Code => matches_any_outputs,
            _ if matches_any_outputs => return true,
            Kind::Config => {
                !source_folders.contains(parent(name)) && !names::is_config_folder(parent(name))
            }
            _ => Mode::of(metadata) != Mode::Executable,
        };
        may_be_output && (self.was_run_active)(modified_ms(metadata))
    }

    fn role(
        &self,
        name: &str,
        kind: Kind,
        mode: Mode,
        reads_as_sweep: bool,
        is_wanted: bool,
    ) -> Role {
        let is_sweep = reads_as_sweep || self.index.sweeps.contains(name);
        match (kind, mode) {
            _ if is_sweep && !self.index.named.contains(name) => Role::Other,
            _ if is_wanted => Role::Code,
            (Kind::Code | Kind::Config, _) => Role::Code,
            (Kind::Text, _) | (_, Mode::Link) => Role::Text,
            _ if self.index.named.contains(name) => Role::Text,
            // Some file systems mark every file as executable.
            (Kind::Other, Mode::Executable) if Path::new(name).extension().is_none() => Role::Text,
            _ => Role::Other,
        }
    }
}

fn most_bytes(kind: Kind, is_wanted: bool) -> u64 {
    match kind {
        _ if is_wanted => MOST_WANTED_BYTES,
        Kind::Code | Kind::Config => MOST_CODE_BYTES,
        _ => MOST_OTHER_BYTES,
    }
}

fn top_folder(name: &str) -> String {
    name.split_inclusive('/').next().unwrap_or(name).to_owned()
}

/// The device and inode of this process's standard output and error.
fn own_output_files() -> Vec<(u64, u64)> {
    let files = [rustix::fs::fstat(std::io::stdout()), rustix::fs::fstat(std::io::stderr())];
    files.into_iter().flatten().map(|file| (file.st_dev, file.st_ino)).collect()
}

/// Drops what is not code from each folder that has very much of that, and no code below it.
fn leave_out_data_sets(
    found: &mut BTreeMap<String, Candidate>,
    left_out: &mut BTreeMap<String, Omission>,
) {
    let mut counts: HashMap<&str, Option<usize>> = HashMap::new();
    for (name, candidate) in found.iter().filter(|(_, own)| !own.matches_any_outputs) {
        for (end, _) in name.match_indices('/') {
            let count = counts.entry(&name[..=end]).or_insert(Some(0));
            *count = count
                .filter(|_| candidate.kind != Kind::Code)
                .map(|so_far| so_far + usize::from(candidate.kind > Kind::Config));
        }
    }
    let large = counts.into_iter().filter(|(_, count)| *count > Some(MANY_FILES));
    let mut data_sets: BTreeSet<String> = large.map(|(folder, _)| folder.to_owned()).collect();
    data_sets.extend(
        left_out.extract_if(.., |_, why| *why == Omission::ManyFiles).map(|(folder, _)| folder),
    );
    let is_in_one = |name: &str| {
        name.match_indices('/')
            .any(|(end, _)| end + 1 < name.len() && data_sets.contains(&name[..=end]))
    };
    found.retain(|name, candidate| candidate.kind <= Kind::Config || !is_in_one(name));
    let outermost = data_sets.iter().filter(|folder| !is_in_one(folder));
    left_out.extend(outermost.map(|folder| (folder.clone(), Omission::ManyFiles)));
}
