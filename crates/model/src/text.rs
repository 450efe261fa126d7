//! Amounts and lists as messages spell them.

use std::fmt;

/// Shows an amount of memory: `300 MiB`, `5.9 GiB`.
pub struct Mib(pub u64);

impl fmt::Display for Mib {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gib = format!("{:.1}", self.0 as f64 / 1024.0);
        match self.0 {
            mib @ ..1024 => f.pad(&format!("{mib} MiB")),
            _ => f.pad(&format!("{} GiB", gib.trim_end_matches(".0"))),
        }
    }
}

/// `1 run`, `2 runs`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a GPU`, `2 GPUs`.
pub fn some_gpus(number: u32) -> String {
    if number == 1 { "a GPU".to_owned() } else { count(number as usize, "GPU") }
}

/// `a, b, c, d, e and 3 more`.
pub fn listed(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    const SHOWN: usize = 5;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| name.to_string()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Whether a word is in a list that has spaces between its words.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|own| own == word)
}
