//! Where a command was typed, and the store that serves it.

use stoker_store::Layout;

use crate::failure::{Result, refuse};

/// The store that serves the current folder.
pub fn layout() -> Result<Layout> {
    Ok(Layout::locate(&here()?)?)
}

pub fn here() -> Result<std::path::PathBuf> {
    let hint = "`cd` to one that exists";
    std::env::current_dir()
        .or_else(|why| refuse(format!("cannot use the current folder: {why}"), hint))
}
