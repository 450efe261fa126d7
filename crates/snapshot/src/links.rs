//! The links to folders in a project.
//!
//! No name in a snapshot passes through one. A frozen folder of the link's name would hide all else
//! that is behind the link, such as a data set.

use std::collections::HashMap;
use std::path::Path;

use stoker_model::resolve;

/// Linux follows no more for one path.
const MOST_LINKS: usize = 40;

pub struct Links<'a> {
    root: &'a Path,
    /// Whether each folder that has been looked at is a link.
    seen: HashMap<String, bool>,
}

impl<'a> Links<'a> {
    pub fn of(root: &'a Path) -> Self {
        Self { root, seen: HashMap::new() }
    }

    /// The outermost link among the folders of a name.
    pub fn above<'n>(&mut self, name: &'n str) -> Option<&'n str> {
        name.match_indices('/').map(|(end, _)| &name[..end]).find(|&folder| {
            let look = || self.root.join(folder).is_symlink();
            *self.seen.entry(folder.to_owned()).or_insert_with(look)
        })
    }

    /// The links in the project that a name passes through, where one may lead to another.
    pub fn on_the_way(&mut self, name: &str) -> Vec<String> {
        let (mut name, mut passed) = (name.to_owned(), Vec::new());
        while let Some(link) = self.above(&name).filter(|_| passed.len() < MOST_LINKS) {
            passed.push(link.to_owned());
            let Some(next) = self.behind(link, &name[link.len() + 1..]) else { break };
            name = next;
        }
        passed
    }

    fn behind(&self, link: &str, rest: &str) -> Option<String> {
        let link = self.root.join(link);
        let path = resolve(link.parent()?.to_owned(), &link.read_link().ok()?.join(rest));
        Some(path.strip_prefix(self.root).ok()?.to_str()?.to_owned())
    }

    /// For a name that passes through a link: the file's own name, if that is in the project.
    pub fn real_name(&mut self, name: &str) -> Option<String> {
        self.above(name)?;
        let real = self.root.join(name).canonicalize().ok()?;
        Some(real.strip_prefix(self.root).ok()?.to_str()?.to_owned())
    }
}
