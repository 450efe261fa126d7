//! Turning a file that a person saved into text.

/// The text with `\n` line ends, and whether some bytes could not be decoded. It is UTF-8, unless a
/// byte order mark says UTF-16.
pub fn decode(bytes: &[u8]) -> (String, bool) {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    // Joined files carry a mark at each seam, and DOS ends a file with Ctrl-Z.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    (text.trim_end_matches('\u{1a}').to_owned(), is_damaged)
}
