//! The links to folders in a project.
//!
//! No name in a snapshot passes through one. A frozen folder of the link's name would hide all else
//! that is behind the link, such as a data set.

use std::collections::HashMap;
use std::path::Path;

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

    /// For a name that passes through a link: the file's own name, if that is in the project.
    pub fn real_name(&mut self, name: &str) -> Option<String> {
        self.above(name)?;
        let real = self.root.join(name).canonicalize().ok()?;
        Some(real.strip_prefix(self.root).ok()?.to_str()?.to_owned())
    }
}
