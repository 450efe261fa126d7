//! Small pieces that several sections draw.

use console::{Alignment, pad_str};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders};
use stoker_model::State;

use crate::ui::clean;

pub fn section<'a>(title: impl IntoIterator<Item = Span<'a>>) -> Block<'a> {
    let title: Line =
        ["─ ".dim()].into_iter().chain(title).chain([" ".into()]).map(not_dim).collect();
    Block::new().borders(Borders::TOP).border_style(ratatui::style::Style::new().dim()).title(title)
}

/// A title takes its border's style, unless it says otherwise.
fn not_dim(span: Span) -> Span {
    if span.style.add_modifier.contains(ratatui::style::Modifier::DIM) {
        span
    } else {
        span.not_dim()
    }
}

pub fn colour(state: State) -> Color {
    match state {
        State::Running => Color::Cyan,
        State::Succeeded => Color::Green,
        State::Stopped => Color::Blue,
        State::Failed => Color::Red,
        State::Queued => Color::Reset,
        State::Cancelled | State::Skipped => Color::Yellow,
    }
}

/// One block a value, between `low` and `high`. What is not a number is a gap.
pub fn sparkline(values: impl Iterator<Item = f64>, low: f64, high: f64) -> String {
    // Without the tallest, which would run into the line above.
    const BLOCKS: [char; 6] = ['▁', '▂', '▃', '▄', '▅', '▆'];
    let block = |value: f64| match (value - low) / (high - low) {
        _ if !value.is_finite() => ' ',
        part => BLOCKS[((part * 5.0).round() as usize).min(5)],
    };
    values.map(block).collect()
}

pub fn gib(mib: u64) -> String {
    format!("{:.1}", mib as f64 / 1024.0)
}

/// Padded or cut to `width`, which includes the gap after it.
pub fn cell(text: &str, width: usize) -> Span<'static> {
    let Some(room) = width.checked_sub(1) else { return Span::default() };
    let tail = (console::measure_text_width(text) > room).then_some("…");
    format!("{} ", pad_str(text, room, Alignment::Left, tail)).into()
}

/// Cleaned, and cut into lines of at most `width` columns.
pub fn wrap(text: &str, width: u16) -> Vec<String> {
    let mut lines = vec![String::new()];
    let mut used = 0;
    for character in clean(text).chars() {
        let columns = console::measure_text_width(character.encode_utf8(&mut [0; 4]));
        if used + columns > usize::from(width) {
            lines.push(String::new());
            used = 0;
        }
        lines.last_mut().expect("there is one").push(character);
        used += columns;
    }
    lines
}
