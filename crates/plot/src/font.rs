//! The font that travels with the program, so that a figure looks the same on every machine.

use std::sync::LazyLock;

use resvg::usvg::fontdb::Database;
use ttf_parser::Face;

pub const FAMILY: &str = "DejaVu Sans";

static FACE: LazyLock<Face> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("it is a font"));

/// In the unit of `size`. A letter that the font lacks is taken to be square, as Chinese ones are.
pub fn width(text: &str, size: f64) -> f64 {
    let em = FACE.units_per_em();
    let advance = |c| FACE.glyph_index(c).and_then(|own| FACE.glyph_hor_advance(own)).unwrap_or(em);
    size * text.chars().map(|c| f64::from(advance(c))).sum::<f64>() / f64::from(em)
}

/// Cuts out the middle, since long names such as paths differ most at their ends.
pub fn shortened(text: &str, size: f64, room: f64) -> String {
    let letters = Vec::from_iter(text.chars());
    let cut = |kept: usize| {
        let (start, end) = (&letters[..kept / 2], &letters[letters.len() - kept.div_ceil(2)..]);
        String::from_iter(start.iter().chain(&['…']).chain(end))
    };
    let mut versions =
        [text.to_owned()].into_iter().chain((0..letters.len().min(200)).rev().map(cut));
    versions.find(|own| width(own, size) <= room).unwrap_or_default()
}

/// The machine's own fonts take long to list, so they are added only for letters that ours lacks.
pub fn fonts_for(text: &str) -> Database {
    let mut fonts = Database::new();
    fonts.load_font_data(dejavu::sans::regular().to_vec());
    if text.chars().any(|c| !c.is_control() && FACE.glyph_index(c).is_none()) {
        fonts.load_system_fonts();
    }
    fonts
}

/// A letter that none of the fonts has.
pub fn missing_letter(text: &str, fonts: &Database) -> Option<char> {
    let has = |c: char, id| {
        let test =
            |data: &[u8], at| Face::parse(data, at).is_ok_and(|own| own.glyph_index(c).is_some());
        fonts.with_face_data(id, test) == Some(true)
    };
    let mut foreign = text.chars().filter(|&c| !c.is_control() && FACE.glyph_index(c).is_none());
    foreign.find(|&c| !fonts.faces().any(|face| has(c, face.id)))
}
