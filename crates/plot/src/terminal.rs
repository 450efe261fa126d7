//! A figure in Braille dots. Each line has a symbol too, since a pipe has no colours.

use console::{measure_text_width, style, truncate_str};
use itertools::Itertools;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::Color;
use ratatui::widgets::Widget;
use ratatui::widgets::canvas::{Canvas, Context, Line};

use crate::axis::Axis;
use crate::figure::{Figure, Kind, MOST_LINES, Panel, Series};

const SYMBOLS: [char; MOST_LINES] =
    ['●', '■', '▲', '◆', '▼', '+', '×', '○', '□', '△', '◇', '▽', '*', '#'];
/// The nearest of a terminal's 256 colours to those of the files.
const COLOURS: [u8; 7] = [32, 214, 36, 166, 117, 175, 245];
const NARROWEST_PANEL: usize = 38;
const WIDEST_PANEL: usize = 90;
const PLOT_HEIGHT: u16 = 13;
const SYMBOLS_A_CURVE: usize = 3;

impl Figure {
    /// For a screen with so many columns.
    pub fn text(&self, screen: usize) -> String {
        let rows = self.panels.len().div_ceil((screen / NARROWEST_PANEL).max(1));
        let columns = self.panels.len().div_ceil(rows);
        let width = (screen / columns).clamp(NARROWEST_PANEL, WIDEST_PANEL) as u16;
        let mut text = String::new();
        for row in self.panels.chunks(columns) {
            let mut buffer =
                Buffer::empty(Rect::new(0, 0, width * row.len() as u16, PLOT_HEIGHT + 4));
            for (at, panel) in (0..).zip(row) {
                self.draw(panel, at * width, width - 2, &mut buffer);
            }
            text.extend(buffer.content.chunks(buffer.area.width.into()).map(line_of));
        }
        let entry =
            |(line, label)| format!("{} {label}", style(SYMBOLS[line]).color256(colour(line)));
        let title = Some(self.legend_title.clone()).filter(|own| !own.is_empty());
        let mut legend = title.into_iter().chain(self.lines.iter().enumerate().map(entry));
        text.extend(self.has_legend().then(|| legend.join("   ") + "\n"));
        text
    }

    fn draw(&self, panel: &Panel, left: u16, width: u16, buffer: &mut Buffer) {
        let means = panel.samples().map(|own| own.mean).collect_vec();
        let y = Axis::around(&means, panel.is_y_log).thinned(PLOT_HEIGHT.into(), |_| 1.5);
        let indent = y.ticks.iter().map(|own| columns(&own.1)).max().unwrap_or(0) + 1;
        let plot = Rect::new(left + indent + 1, 1, width - indent - 1, PLOT_HEIGHT);
        let mut x = self.x_axis(panel);
        let room = (usize::from(plot.width) / self.categories.len().max(1)).max(5) - 1;
        x.ticks.iter_mut().for_each(|own| own.1 = truncate_str(&own.1, room, "…").into());
        let x = x.thinned(plot.width.into(), |label| f64::from(columns(label)) + 1.0);
        let places = |Series { line, samples }: &Series| {
            let places =
                samples.iter().map(|own| (x.share(own.x + self.shift(*line)), y.share(own.mean)));
            places.map(|(x, y)| (x.clamp(0.0, 1.0), y.clamp(0.0, 1.0))).collect_vec()
        };
        let paint = |context: &mut Context| {
            for series in panel.series.iter().filter(|_| self.kind != Kind::Scatter) {
                let color = Color::Indexed(colour(series.line));
                for ((x1, y1), (x2, y2)) in places(series).into_iter().tuple_windows() {
                    context.draw(&Line { x1, y1, x2, y2, color });
                }
            }
        };
        Canvas::default()
            .x_bounds([0.0, 1.0])
            .y_bounds([0.0, 1.0])
            .paint(paint)
            .render(plot, buffer);
        let column_of = |share: f64| plot.x + cell(share, plot.width, 2);
        let row_of = |share: f64| plot.y + cell(1.0 - share, plot.height, 4);
        for series @ Series { line, samples } in &panel.series {
            // Each curve has its symbols at other steps, so that close ones do not hide each other's.
            let every =
                if self.kind == Kind::Curves { samples.len().div_ceil(SYMBOLS_A_CURVE) } else { 1 };
            let places = places(series).into_iter().rev().skip(line * every / self.lines.len());
            for (x, y) in places.step_by(every.max(1)) {
                buffer[(column_of(x), row_of(y))]
                    .set_char(SYMBOLS[*line])
                    .set_fg(Color::Indexed(colour(*line)));
            }
        }

        let mut write = |column: u16, row: u16, text: &str| {
            buffer.set_stringn(column, row, text, (left + width + 1 - column).into(), Color::Reset);
        };
        write(
            left,
            0,
            &[&panel.title, &panel.y_title].iter().filter(|own| !own.is_empty()).join(": "),
        );
        (plot.top()..plot.bottom()).for_each(|row| write(plot.x - 1, row, "│"));
        write(plot.x - 1, plot.bottom(), &format!("└{}", "─".repeat(plot.width.into())));
        for (value, label) in &y.ticks {
            write(plot.x - 2 - columns(label), row_of(y.share(*value)), &format!("{label} ┤"));
        }
        let centred = |middle: u16, text: &str| {
            middle
                .saturating_sub(columns(text) / 2)
                .min(plot.right().saturating_sub(columns(text)))
                .max(left)
        };
        for (value, label) in &x.ticks {
            let column = column_of(x.share(*value));
            write(column, plot.bottom(), "┬");
            write(centred(column, label), plot.bottom() + 1, label);
        }
        write(centred(plot.x + plot.width / 2, &self.x_title), plot.bottom() + 2, &self.x_title);
    }
}

/// Which of so many cells has the dot at this share of their length.
fn cell(share: f64, cells: u16, dots_a_cell: u16) -> u16 {
    (share.clamp(0.0, 1.0) * f64::from(cells * dots_a_cell - 1)).round() as u16 / dots_a_cell
}

fn colour(line: usize) -> u8 {
    COLOURS[line % COLOURS.len()]
}

fn columns(text: &str) -> u16 {
    measure_text_width(text).try_into().unwrap_or(u16::MAX)
}

fn line_of(cells: &[Cell]) -> String {
    let (mut line, mut covered) = (String::new(), 0);
    for cell in cells {
        // A wide letter takes the next cell too.
        if covered == 0 {
            covered = columns(cell.symbol()).max(1);
            line += &match cell.fg {
                Color::Indexed(colour) => style(cell.symbol()).color256(colour).to_string(),
                _ => cell.symbol().to_owned(),
            };
        }
        covered -= 1;
    }
    format!("{}\n", line.trim_end())
}
