//! A file's text, decoded however it was saved.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use stoker_model::{Place, Problem};

const MAX_BYTES: u64 = 16 << 20;

/// The text of one input, with `\n` line ends and no byte order mark.
#[derive(Debug)]
pub struct Source {
    name: String,
    text: String,
}

/// A line and a column, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    /// The position of byte `offset` in `text`, which is line number `line`.
    pub fn within(line: usize, text: &str, offset: usize) -> Self {
        Self { line, column: text[..offset].chars().count() + 1 }
    }
}

impl Source {
    /// Reads a file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        let read = if name == "-" {
            io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes)
        } else {
            File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        };
        if let Err(error) = read {
            let hint = "check the path; a command goes after `--`, as in `-- python train.py`";
            return Err(Problem::new(format!("cannot read `{name}`: {error}"), hint));
        }
        Self::decode(name, &bytes)
    }

    pub fn decode(name: impl Into<String>, bytes: &[u8]) -> Result<Self, Problem> {
        let name = name.into();
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Problem::new(
                format!("`{name}` is larger than the limit of 16 MiB"),
                "split it, or describe the runs with a `grid`",
            ));
        }
        let (text, damaged) = stoker_host::decode(bytes);
        let source = Self { name, text };
        source.refuse_unreadable(damaged)?;
        Ok(source)
    }

    /// Undecodable bytes could be in any of many encodings, so only comments may hold them.
    fn refuse_unreadable(&self, damaged: bool) -> Result<(), Problem> {
        for (line, text) in self.lines() {
            let comment = text.find(['#', '\'', '"']).filter(|&at| starts_comment(text, at));
            let undecoded = text[..comment.unwrap_or(text.len())].find('\u{fffd}');
            if let Some(offset) = text.find('\0').or(undecoded.filter(|_| damaged)) {
                let problem =
                    Problem::new(format!("`{}` is not UTF-8 text", self.name), "save it as UTF-8");
                return Err(problem.at(self.place(Position::within(line, text, offset))));
            }
        }
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file's name without folders or extension.
    pub(crate) fn stem(&self) -> &str {
        match Path::new(&self.name).file_stem().and_then(|stem| stem.to_str()) {
            Some("-") | None => "stdin",
            Some(stem) => stem,
        }
    }

    /// Each line with its number.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.text.lines())
    }

    pub(crate) fn place(&self, Position { line, column }: Position) -> Place {
        let text = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default().to_owned();
        Place { file: self.name.clone(), line, column, text }
    }

    /// Where `needle` first stands at or after `from`, or else before it.
    pub(crate) fn find(&self, needle: &str, from: Position) -> Option<Position> {
        let after = self.lines().skip(from.line.saturating_sub(1));
        after
            .chain(self.lines())
            .find_map(|(line, text)| Some(Position::within(line, text, text.find(needle)?)))
    }
}

/// Whether a `#` at byte `at` opens a comment: it starts the line or follows white space.
pub(crate) fn starts_comment(line: &str, at: usize) -> bool {
    line[at..].starts_with('#') && line[..at].chars().next_back().is_none_or(char::is_whitespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(bytes: &[u8]) -> String {
        Source::decode("f", bytes).unwrap().text
    }

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let clean = "name: 学习\nlr: 1\n";
        let windows = clean.replace('\n', "\r\n");
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(order).collect()
        };
        assert_eq!(text(format!("\u{feff}{windows}\u{1a}").as_bytes()), clean);
        assert_eq!(text(clean.replace('\n', "\r").as_bytes()), clean);
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let unmarked = Source::decode("f", &utf16(&windows, order)).unwrap_err();
            assert_eq!(unmarked.hint, "save it as UTF-8");
            assert_eq!(text(&utf16(&format!("\u{feff}{windows}"), order)), clean);
        }
    }

    #[test]
    fn a_legacy_encoding_is_refused_unless_only_comments_use_it() {
        assert!(text(b"lr: 1 # caf\xe9\n").starts_with("lr: 1 #"));
        for bytes in [&b"lr: 1\nname: caf\xe9\n"[..], b"lr: 1\nname: ' #\xe9'\n"] {
            let place = Source::decode("f", bytes).unwrap_err().place.unwrap();
            assert_eq!((place.line, place.column), (2, 10));
        }
    }

    #[test]
    fn an_endless_file_is_refused() {
        let problem = Source::open(Path::new("/dev/zero")).unwrap_err();
        assert!(problem.message.contains("16 MiB"), "{problem}");
    }
}
