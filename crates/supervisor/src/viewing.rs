//! Following an attempt's view, and what that adds to its outcome.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use stoker_model::{Evidence, Outcome, Verdict, Version};
use stoker_store::AttemptFolder;
use stoker_version::{Digests, Recording, Shelf, has_seen_all, variable_digest};
use stoker_view::{Appends, Event, Events, Kind, Layer, OwnFile};

use crate::copies::Copies;
use crate::spec::AttemptSpec;

const INTERVAL: Duration = Duration::from_millis(200);
/// An error with one of these in it may be for want of a file that it does not name.
const WORDS_OF_LACK: [&str; 6] =
    ["no such", "not found", "notfound", "not exist", "no checkpoint", "not find"];

pub struct Viewing<'a> {
    spec: &'a AttemptSpec,
    events: Events,
    appends: Appends,
    began: Instant,
    looked: Instant,
}

impl<'a> Viewing<'a> {
    pub fn begin(spec: &'a AttemptSpec) -> io::Result<Self> {
        spec.view.layer.open();
        let (events, began) = (Events::create(&spec.folder.events())?, Instant::now());
        Ok(Self { spec, events, appends: Appends::default(), began, looked: began })
    }

    /// Call it often while the attempt runs.
    pub fn follow(&mut self) {
        if self.looked.elapsed() >= INTERVAL {
            if self.looked == self.began {
                self.events.reserve_space();
            }
            self.appends.hear(self.events.read_on().unwrap_or_default());
            self.appends.put_in_place(&self.spec.view, false);
            self.looked = Instant::now();
        }
    }

    /// Ends the view. `spec` has the paths of now, if the store has been moved.
    pub fn end(&mut self, spec: &AttemptSpec, copies: &Copies, outcome: &mut Outcome) {
        if self.events.finish(&spec.folder.events()).is_err() && outcome.verdict.is_finish() {
            outcome.verdict = Verdict::Unwritten(
                "its files, or the record of what it read, to the store: is the disk full?".into(),
            );
        }
        self.appends.hear(self.events.all());
        self.appends.put_in_place(&spec.view, true);
        let layer = &spec.view.layer;
        _ = layer.close();
        let near = |path: &Path| path.strip_prefix(&spec.cwd).unwrap_or(path).display().to_string();
        // SQLite opens a file for changes that it only reads.
        let is_changed = |file: &OwnFile| time(&layer.path_of(&file.path)) != time(&file.kept);
        let replaced = layer.replaced().files().into_iter().find(is_changed);
        outcome.replaced = replaced.map(|file| [near(&file.path), near(&file.kept)].into());
        if let Some(path) = self.damaged(spec).filter(|_| outcome.verdict.is_finish()) {
            outcome.verdict = Verdict::Damaged(near(path));
        }
        if let Some(why) =
            copies.unread(self.events.all(), &spec.cwd).filter(|_| outcome.verdict.is_finish())
        {
            outcome.verdict = Verdict::NotArrived(why);
        }
        if let Some(name) = spec.revision.as_ref().filter(|_| outcome.verdict.is_finish())
            && !has_seen_all(self.events.all(), &self.spec.view)
        {
            outcome.verdict = Verdict::NotArrived(format!(
                "the sources of `{name}` cannot be shown to a container, a static program or another host"
            ));
        }
    }

    /// A file that it has read, and that is newer than the end of the ancestor that made it.
    fn damaged(&self, spec: &AttemptSpec) -> Option<&Path> {
        let mut inherited = self.events.all().iter().filter(|event| event.kind == Kind::Inherited);
        let is_newer = |event: &&Event| {
            let layer =
                spec.view.inherited.iter().find(|layer| event.detail.starts_with(layer.folder()));
            layer.and_then(Layer::end).is_some_and(|end| time(&event.detail) > Some(end))
        };
        inherited.find(is_newer).map(|event| event.path.as_path())
    }

    /// With all that the earlier attempts in its folder have read, since it may have gone on from them.
    pub fn version(&self, spec: &AttemptSpec, digests: &mut Digests) -> Version {
        let mut variables = spec.variables.clone();
        // A job's `setup` lines may set others than the next `stoker run` will find.
        if spec.in_job.is_none() {
            variables.iter_mut().for_each(|(name, digest)| *digest = variable_digest(name));
        }
        let is_moved = spec.store != self.spec.store;
        let recording = Recording {
            view: &spec.view,
            events: if is_moved { &[] } else { self.events.all() },
            code: spec.code.as_ref().or(spec.in_job.as_ref().map(|(_, code)| code)),
            variables: &variables,
            took: self.began.elapsed(),
        };
        let mut version = recording.version(digests);
        let read = |folder: &'_ AttemptFolder| {
            Shelf::of(digests.layout()).read(&folder.outcome().ok()??.version?)
        };
        let since_keep = spec.earlier.iter().take_while(|folder| !folder.kept_mark().exists());
        for (name, then) in since_keep.filter_map(read).take(1).flat_map(|earlier| earlier.0) {
            let both = version.0.get(&name).map_or(then.clone(), |now| then.and(now));
            version.0.insert(name, both);
        }
        version
    }

    /// The hidden file for want of which an attempt may have ended with these words.
    pub fn missed(&self, last_words: &str) -> Option<&Path> {
        let missed = self.events.all().iter().rev().filter(|event| event.kind == Kind::Missed);
        let mut missed = missed.map(|Event { path, .. }| path.as_path());
        let is_lacking =
            |path: &&Path| self.spec.view.layer.path_of(path).symlink_metadata().is_err();
        let words = Vec::from_iter(
            last_words.split(|c: char| c.is_whitespace() || "/'\"`:,()[]".contains(c)),
        );
        let is_named = |path: &&Path| {
            path.file_name().is_some_and(|name| words.iter().any(|word| name == *word))
        };
        let lower = last_words.to_lowercase();
        let tells_of_lack = WORDS_OF_LACK.iter().any(|words| lower.contains(words));
        let named = missed.clone().filter(is_lacking).find(is_named);
        let path = named.or_else(|| missed.find(is_lacking).filter(|_| tells_of_lack))?;
        Some(path.strip_prefix(&self.spec.cwd).unwrap_or(path))
    }
}

fn time(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}
