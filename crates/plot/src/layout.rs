//! Where the panels and the legend go on the page. All lengths are in points.

use crate::axis::Axis;
use crate::figure::Figure;
use crate::font::{shortened, width};

/// A little smaller than a paper's text, since this font is wide and has tall letters.
pub const TEXT: f64 = 7.5;
pub const SMALL_TEXT: f64 = 6.5;
pub const LINE_HEIGHT: f64 = 10.5;
/// The length of a line's sample in the legend, with the gap after it.
pub const SAMPLE: f64 = 16.0;
pub const TICK: f64 = 2.5;
pub const GAP: f64 = 7.0;
const MARGIN: f64 = 2.0;
const NARROWEST_PANEL: f64 = 105.0;
/// A panel's height over its width, and the most that its plot may be high.
const ASPECT: f64 = 0.72;
const TALLEST_PLOT: f64 = 125.0;
const LONGEST_UPRIGHT_LABEL: f64 = 80.0;

pub type Point = (f64, f64);

pub struct Layout {
    pub size: Point,
    pub plots: Vec<Plot>,
    /// The left end of each line's sample, and its label.
    pub legend: Vec<(Point, String)>,
    pub legend_title: (Point, String),
    /// The names along the horizontal axis do not fit side by side.
    pub has_upright_labels: bool,
}

/// The part of a panel that is inside its axes.
pub struct Plot {
    pub corner: Point,
    pub size: Point,
    pub x: Axis,
    pub y: Axis,
    /// The middles of the titles of its axes, if it is the one of its neighbours that shows them.
    pub x_title: Option<Point>,
    pub y_title: Option<Point>,
}

impl Layout {
    pub fn of(figure: &Figure, page: f64) -> Self {
        let count = figure.panels.len();
        let rows = count.div_ceil(((page / NARROWEST_PANEL) as usize).max(1));
        let columns = count.div_ceil(rows);
        let ys = Vec::from_iter(figure.panels.iter().map(|panel| panel.y_axis()));
        let has_own_titles =
            figure.panels.iter().any(|own| own.y_title != figure.panels[0].y_title);
        let labels = widest(ys.iter().flat_map(|own| &own.ticks).map(|own| &*own.1), SMALL_TEXT);
        // One title serves a whole row, unless the panels show different metrics.
        let (outer, inner) = if has_own_titles { (0.0, LINE_HEIGHT) } else { (LINE_HEIGHT, 0.0) };
        let cell_width = (page - outer - MARGIN) / columns as f64;
        let labels = labels + 2.0 * TICK + 1.0;
        let indent = inner + labels;
        let plot_width = (cell_width - indent - GAP).max(GAP);
        let plot_height = (ASPECT * plot_width).clamp(55.0, TALLEST_PLOT);

        let room = |label: &str| width(label, SMALL_TEXT) + 3.0;
        let names = Axis::of_names(&figure.categories);
        let has_upright_labels = !names.fits(plot_width, room);
        let below = match has_upright_labels {
            true => widest(figure.categories.iter().map(|own| &**own), SMALL_TEXT)
                .min(LONGEST_UPRIGHT_LABEL),
            false => SMALL_TEXT,
        } + 2.0 * TICK;
        let has_titles = figure.panels.iter().any(|own| !own.title.is_empty());
        let above = if has_titles { LINE_HEIGHT + 2.0 } else { 4.0 };
        let cell_height = above + plot_height + below + 2.0;
        let corner = |at: usize, top: f64| {
            let (row, column) = ((at / columns) as f64, (at % columns) as f64);
            (MARGIN + outer + column * cell_width + indent, top + row * cell_height + above)
        };

        let mut layout = Self {
            size: (page, 0.0),
            plots: Vec::new(),
            legend: Vec::new(),
            legend_title: Default::default(),
            has_upright_labels,
        };
        let stacked = (figure.lines.len() + 1) as f64 * LINE_HEIGHT;
        let fits_in_gap = count < rows * columns
            && stacked <= plot_height + below
            && widest(figure.lines.iter().map(|own| &**own), TEXT) + SAMPLE <= plot_width + GAP;
        let top = match figure.has_legend() {
            false => MARGIN,
            true if fits_in_gap => {
                layout.stack_legend(figure, corner(count, MARGIN), plot_width);
                MARGIN
            }
            true => layout.spread_legend(figure),
        };
        for (at, (panel, y)) in figure.panels.iter().zip(ys).enumerate() {
            let (left, top) = corner(at, top);
            let mut x = figure.x_axis(panel);
            if has_upright_labels {
                let cut = |label: &str| shortened(label, SMALL_TEXT, LONGEST_UPRIGHT_LABEL);
                x.ticks.iter_mut().for_each(|(_, label)| *label = cut(label));
            }
            let x_title = (left + plot_width / 2.0, top + plot_height + below + LINE_HEIGHT / 2.0);
            let y_title = (left - labels - LINE_HEIGHT / 2.0, top + plot_height / 2.0);
            layout.plots.push(Plot {
                corner: (left, top),
                size: (plot_width, plot_height),
                x: x.thinned(
                    plot_width,
                    |own| if has_upright_labels { SMALL_TEXT } else { room(own) },
                ),
                y: y.thinned(plot_height, |_| SMALL_TEXT + 3.0),
                x_title: (at + columns >= count).then_some(x_title),
                y_title: (has_own_titles || at % columns == 0).then_some(y_title),
            });
        }
        layout.size.1 = top + rows as f64 * cell_height + LINE_HEIGHT;
        layout
    }

    /// One line under the other, where the last row has no panel.
    fn stack_legend(&mut self, figure: &Figure, (left, top): Point, room: f64) {
        let place = |at: usize| (left, top + (at as f64 + 1.0) * LINE_HEIGHT);
        self.legend_title = (place(0), shortened(&figure.legend_title, TEXT, room));
        self.legend = (1..).map(place).zip(figure.lines.iter().cloned()).collect();
    }

    /// In centred rows above the panels. Returns how far down it reaches.
    fn spread_legend(&mut self, figure: &Figure) -> f64 {
        let room = self.size.0 - 2.0 * MARGIN;
        let item = |text: &str, sample: f64| {
            let text = shortened(text, TEXT, room - sample - GAP);
            (if text.is_empty() { sample } else { sample + width(&text, TEXT) + GAP }, text)
        };
        let lines = figure.lines.iter().map(|label| item(label, SAMPLE));
        let mut rows = vec![(0.0, Vec::new())];
        for (length, text) in [item(&figure.legend_title, 0.0)].into_iter().chain(lines) {
            if rows[rows.len() - 1].0 + length > room + GAP {
                rows.push((0.0, Vec::new()));
            }
            let (used, items) = rows.last_mut().expect("there is one");
            items.push((*used, text));
            *used += length;
        }
        let height = MARGIN + rows.len() as f64 * LINE_HEIGHT;
        for (row, (used, items)) in rows.into_iter().enumerate() {
            let start = (self.size.0 - used + GAP) / 2.0;
            let y = MARGIN + (row as f64 + 0.5) * LINE_HEIGHT;
            self.legend.extend(items.into_iter().map(|(x, text)| ((start + x, y), text)));
        }
        self.legend_title = self.legend.remove(0);
        height
    }
}

fn widest<'a>(texts: impl Iterator<Item = &'a str>, size: f64) -> f64 {
    texts.map(|own| width(own, size)).fold(0.0, f64::max)
}
