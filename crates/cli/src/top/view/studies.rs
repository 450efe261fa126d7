//! The searches, and the sweeps that stop early.

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use stoker_query::Overview;

use super::parts::{section, sparkline};
use crate::top::board::Board;
use crate::ui::{self, clean, overview};

const COURSE: u32 = 20;

pub fn height(board: &Board) -> u16 {
    let lines = board.studies.iter().map(|own| lines(own).len() as u16).sum::<u16>();
    lines + u16::from(lines > 0)
}

pub fn draw(frame: &mut Frame, area: Rect, board: &Board) {
    let all = Vec::from_iter(board.studies.iter().flat_map(|own| lines(own)));
    frame.render_widget(Paragraph::new(all).block(section(["Progress".bold()])), area);
}

fn lines(own: &Overview) -> Vec<Line<'static>> {
    let cleaned = |text: String| clean(&text).into_owned();
    let mut first = vec![cleaned(format!("{}  ", overview::title(own))).bold()];
    if let Some((_, best)) = own.best.last() {
        first.push(cleaned(format!("best {} {} ", own.goal.metric, ui::figure(*best))).into());
        first.push(format!("{}  ", course(own)).green());
    }
    first.push(overview::cost(own).into());
    let importance = overview::importance(own).map(|text| cleaned(format!("  {text}")).dim());
    let edge = own.edges().next().map(|edge| edge.message(&own.experiment));
    let edge = edge.map(|message| cleaned(format!("  {message}")).yellow());
    let later = importance.into_iter().chain(edge).map(Line::from);
    [Line::from(first)].into_iter().chain(later).collect()
}

/// The best value over the GPU time spent.
fn course(own: &Overview) -> String {
    let by = |time: Duration| {
        own.best.iter().rfind(|(then, _)| *then <= time).map_or(f64::NAN, |best| best.1)
    };
    let values = (1..=COURSE).map(|part| by(own.spent * part / COURSE));
    sparkline(
        values.clone(),
        values.clone().fold(f64::MAX, f64::min),
        values.fold(f64::MIN, f64::max),
    )
}
