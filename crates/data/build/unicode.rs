//! The class of every character, in pages of 256 of which equal ones are stored once.

use regex_syntax::hir::{Class, HirKind};

/// In the order of `text::tables::Class`, after `Other`.
const PATTERNS: [&str; 3] = [r"\p{L}", r"\p{N}", r"\s"];

/// Each page's number, and the distinct pages.
pub fn classes() -> (Vec<u8>, Vec<u8>) {
    let mut classes = vec![0; char::MAX as usize + 1];
    for (class, pattern) in (1..).zip(PATTERNS) {
        let parsed = regex_syntax::parse(pattern).expect("the pattern is valid");
        let HirKind::Class(Class::Unicode(set)) = parsed.kind() else {
            panic!("{pattern} is a class");
        };
        for range in set.ranges() {
            classes[range.start() as usize..=range.end() as usize].fill(class);
        }
    }
    let mut distinct: Vec<&[u8]> = Vec::new();
    let number = |page| {
        let found = distinct.iter().position(|&known| known == page).unwrap_or_else(|| {
            distinct.push(page);
            distinct.len() - 1
        });
        u8::try_from(found).expect("about 150 pages are distinct")
    };
    (classes.chunks(256).map(number).collect(), distinct.concat())
}
