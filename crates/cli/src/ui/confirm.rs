//! Asking before something is deleted.

use std::io::{self, Write};

use stoker_host::Context;

use super::text::tell;
use crate::failure::{Result, refuse};

pub fn confirm_deletion(what: &str) -> Result<bool> {
    _ = write!(io::stderr(), "delete {what}? [y/N] ");
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer).doing("read the answer")? == 0 {
        tell("");
        return refuse("nobody answered, so nothing was deleted", "add `--yes` in a script");
    }
    let is_yes = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    if !is_yes {
        note!("nothing was deleted");
    }
    Ok(is_yes)
}
