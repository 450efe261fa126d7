//! What a figure shows, whatever it is drawn on.

use plotters::style::RGBColor;
use plotters::style::colors::colormaps::ViridisRGB;

use crate::axis::Axis;

/// Okabe and Ito's colours, which colour-blind readers can tell apart. Their yellow is too pale for a line.
const PALETTE: [RGBColor; 7] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0x33, 0x33, 0x33),
];
/// Each colour comes solid and dashed.
pub const MOST_LINES: usize = 2 * PALETTE.len();
pub const MOST_PANELS: usize = 60;
/// The end of viridis is too pale for a line.
const VIRIDIS_USED: f32 = 0.88;

#[derive(Debug)]
pub struct Figure {
    pub kind: Kind,
    pub x_title: String,
    /// If there are any, an `x` is a position among these names.
    pub categories: Vec<String>,
    pub is_x_log: bool,
    pub legend_title: String,
    /// The label of each line.
    pub lines: Vec<String>,
    /// The lines stand for rising numbers, and so get shades in place of distinct colours.
    pub is_ordered: bool,
    pub panels: Vec<Panel>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Lines with a band.
    Curves,
    /// Markers with error bars, which a line joins.
    Profile,
    /// Markers with error bars.
    Scatter,
}

#[derive(Debug)]
pub struct Panel {
    pub title: String,
    pub y_title: String,
    pub is_y_log: bool,
    pub series: Vec<Series>,
}

#[derive(Debug)]
pub struct Series {
    /// Its position among the figure's lines.
    pub line: usize,
    /// Finite, and in the order of `x`.
    pub samples: Vec<Sample>,
}

/// A mean, with the ends of its band or bar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub x: f64,
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Figure {
    pub(crate) fn colour(&self, line: usize) -> RGBColor {
        match self.is_ordered && self.lines.len() > 2 {
            true => {
                ViridisRGB::get_color(VIRIDIS_USED * line as f32 / (self.lines.len() - 1) as f32)
            }
            false => PALETTE[line % PALETTE.len()],
        }
    }

    pub(crate) fn is_dashed(&self, line: usize) -> bool {
        line >= PALETTE.len() && !self.is_ordered
    }

    pub(crate) fn has_legend(&self) -> bool {
        self.lines.iter().any(|label| !label.is_empty())
    }

    /// The lines stand side by side over a name, where they would hide each other.
    pub(crate) fn shift(&self, line: usize) -> f64 {
        let is_crowded = self.kind == Kind::Scatter && !self.categories.is_empty();
        if is_crowded { 0.6 * ((line as f64 + 0.5) / self.lines.len() as f64 - 0.5) } else { 0.0 }
    }

    /// Panels share the values of a parameter, while each training has its own length.
    pub(crate) fn x_axis(&self, panel: &Panel) -> Axis {
        let xs = |panel: &Panel| Vec::from_iter(panel.samples().map(|own| own.x));
        match self.kind {
            _ if !self.categories.is_empty() => Axis::of_names(&self.categories),
            Kind::Curves => Axis::of_steps(&xs(panel), self.is_x_log),
            _ => Axis::at_values(&Vec::from_iter(self.panels.iter().flat_map(xs)), self.is_x_log),
        }
    }
}

impl Panel {
    pub fn samples(&self) -> impl Iterator<Item = &Sample> + Clone {
        self.series.iter().flat_map(|own| &own.samples)
    }

    pub(crate) fn y_axis(&self) -> Axis {
        let values = self.samples().flat_map(|own| [own.low, own.mean, own.high]);
        Axis::around(&Vec::from_iter(values), self.is_y_log)
    }
}
