//! A figure as SVG, drawn by plotters.

use std::f64::consts::TAU;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::figure::{Figure, Kind, Panel, Sample, Series};
use crate::font::{FAMILY, shortened, width as text_width};
use crate::layout::{GAP, LINE_HEIGHT, Layout, Plot, Point, SAMPLE, SMALL_TEXT, TEXT, TICK};

/// plotters counts in whole pixels, so a pixel has to be far smaller than what print shows.
const PIXELS_A_POINT: f64 = 20.0;
/// plotters takes a font's size for the height of a line, and writes this much less into the SVG.
const LINE_OVER_FONT: f64 = 1.24;
/// A long title shrinks to this before it is cut.
const SMALLEST_TEXT: f64 = 5.5;
const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
const GRID: RGBColor = RGBColor(0xe6, 0xe6, 0xe6);
/// Each marker's corners, and the part of a turn at which the first lies. They tell lines apart in grey too.
const MARKERS: [(u32, f64); 5] = [(24, 0.0), (4, 0.125), (3, 0.75), (4, 0.0), (3, 0.25)];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Pixel = (i32, i32);
pub type Error = DrawingAreaErrorKind<std::io::Error>;

/// Returns the SVG and its size in points.
pub fn svg(figure: &Figure, width: f64) -> Result<(String, Point), Error> {
    let layout = Layout::of(figure, width);
    let (mut inner, (right, bottom)) = (String::new(), pixel(layout.size));
    {
        let page = SVGBackend::with_string(&mut inner, (right as u32, bottom as u32));
        let page = page.into_drawing_area();
        page.fill(&WHITE)?;
        let painter = Painter { figure, layout: &layout, page: &page };
        figure
            .panels
            .iter()
            .zip(&layout.plots)
            .try_for_each(|(own, plot)| painter.panel(own, plot))?;
        painter.legend()?;
        page.present()?;
    }
    let (width, height) = layout.size;
    let svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" viewBox="0 0 {right} {bottom}" stroke-linejoin="round">{inner}</svg>"#
    );
    Ok((svg, layout.size))
}

struct Painter<'a, 'p> {
    figure: &'a Figure,
    layout: &'a Layout,
    page: &'a Area<'p>,
}

impl Painter<'_, '_> {
    fn panel(&self, panel: &Panel, plot: &Plot) -> Result<(), Error> {
        let Plot { corner: (left, top), size: (width, height), x, y, .. } = plot;
        let (corner, size, outside) = (pixel(plot.corner), pixel(plot.size), length(LINE_HEIGHT));
        let area = self.page.clone();
        let area =
            area.shrink((corner.0 - outside, corner.1), (size.0 + outside, size.1 + outside));
        let mut chart = ChartBuilder::on(&area)
            .x_label_area_size(outside)
            .y_label_area_size(outside)
            .build_cartesian_2d(x.clone(), y.clone())?;
        let no_label = |_: &f64| String::new();
        let mut mesh = chart.configure_mesh();
        if self.layout.has_upright_labels {
            mesh.x_label_formatter(&no_label);
        }
        mesh.disable_x_mesh()
            .light_line_style(TRANSPARENT)
            .bold_line_style(stroke(GRID, 0.4))
            .axis_style(stroke(INK, 0.5))
            .set_all_tick_mark_size(length(TICK * 0.8))
            .label_style(font(SMALL_TEXT))
            .draw()?;

        let place = |line, x: f64, y: f64| chart.backend_coord(&(x + self.figure.shift(line), y));
        // No band may cover another's line.
        for layer in [Self::spread, Self::means] {
            for series in &panel.series {
                layer(self, series, &|x, y| place(series.line, x, y))?;
            }
        }
        for (value, label) in x.ticks.iter().filter(|_| self.layout.has_upright_labels) {
            let end = (left + x.share(*value) * width, top + height + 2.0 * TICK);
            self.write(label, end, upright(SMALL_TEXT), HPos::Right)?;
        }
        let room = width + 2.0 * GAP;
        let size = (TEXT * room / text_width(&panel.title, TEXT)).clamp(SMALLEST_TEXT, TEXT);
        let middle = (left + width / 2.0, top - LINE_HEIGHT / 2.0);
        self.write(&shortened(&panel.title, size, room + 0.1), middle, font(size), HPos::Center)?;
        if let Some(middle) = plot.x_title {
            self.write(
                &shortened(&self.figure.x_title, TEXT, *width),
                middle,
                font(TEXT),
                HPos::Center,
            )?;
        }
        if let Some(middle) = plot.y_title {
            let title = shortened(&panel.y_title, TEXT, height + 2.0 * LINE_HEIGHT);
            self.write(&title, middle, upright(TEXT), HPos::Center)?;
        }
        Ok(())
    }

    /// A band, or a bar at each marker.
    fn spread(&self, series: &Series, place: &dyn Fn(f64, f64) -> Pixel) -> Result<(), Error> {
        let (samples, colour) = (series.samples.iter(), self.figure.colour(series.line));
        let ends = |own: &Sample| [place(own.x, own.low), place(own.x, own.high)];
        let mut spread = samples.clone().filter(|own| own.low < own.high);
        if self.figure.kind != Kind::Curves {
            return spread.try_for_each(|own| {
                self.page.draw(&PathElement::new(ends(own), stroke(colour, 0.6)))
            });
        }
        let outline =
            samples.clone().map(|own| ends(own)[0]).chain(samples.rev().map(|own| ends(own)[1]));
        let band = spread.next().map(|_| Polygon::new(Vec::from_iter(outline), colour.mix(0.18)));
        band.iter().try_for_each(|band| self.page.draw(band))
    }

    fn means(&self, series: &Series, place: &dyn Fn(f64, f64) -> Pixel) -> Result<(), Error> {
        let points = Vec::from_iter(series.samples.iter().map(|own| place(own.x, own.mean)));
        self.markers(series.line, &points)?;
        self.line(series.line, points)
    }

    fn line(&self, line: usize, points: Vec<Pixel>) -> Result<(), Error> {
        let style = stroke(self.figure.colour(line), 1.0);
        match self.figure.kind {
            Kind::Scatter => Ok(()),
            _ if self.figure.is_dashed(line) => {
                let dashes = DashedLineSeries::new(points, length(3.0), length(1.5), style);
                dashes.into_iter().try_for_each(|own| self.page.draw(&own))
            }
            _ => self.page.draw(&PathElement::new(points, style)),
        }
    }

    fn markers(&self, line: usize, points: &[Pixel]) -> Result<(), Error> {
        let (corners, start) = MARKERS[line % MARKERS.len()];
        // With fewer corners it must be wider, to look as large.
        let radius = 1.5 + 2.6 / f64::from(corners);
        for &(x, y) in points.iter().filter(|_| self.figure.kind != Kind::Curves) {
            let corner = |at: u32| {
                let (sin, cos) = (TAU * (start + f64::from(at) / f64::from(corners))).sin_cos();
                (x + length(radius * cos), y + length(radius * sin))
            };
            let outline = Vec::from_iter((0..corners).map(corner));
            self.page.draw(&Polygon::new(outline, self.figure.colour(line)))?;
        }
        Ok(())
    }

    fn legend(&self) -> Result<(), Error> {
        let (place, title) = &self.layout.legend_title;
        self.write(title, *place, font(TEXT), HPos::Left)?;
        for (line, ((x, y), label)) in self.layout.legend.iter().enumerate() {
            let [start, middle, end] = [0.0, 0.4, 0.8].map(|part| pixel((x + part * SAMPLE, *y)));
            self.markers(line, &[middle])?;
            self.line(line, vec![start, end])?;
            self.write(label, (x + SAMPLE, *y), font(TEXT), HPos::Left)?;
        }
        Ok(())
    }

    fn write(&self, text: &str, at: Point, style: TextStyle, anchor: HPos) -> Result<(), Error> {
        self.page.draw_text(text, &style.pos(Pos::new(anchor, VPos::Center)), pixel(at))
    }
}

fn length(points: f64) -> i32 {
    (points * PIXELS_A_POINT).round() as i32
}

fn pixel((x, y): Point) -> Pixel {
    (length(x), length(y))
}

fn stroke(colour: RGBColor, width: f64) -> ShapeStyle {
    colour.stroke_width(length(width) as u32)
}

fn font(size: f64) -> TextStyle<'static> {
    (FAMILY, size * PIXELS_A_POINT * LINE_OVER_FONT).into_font().color(&INK)
}

fn upright(size: f64) -> TextStyle<'static> {
    font(size).transform(FontTransform::Rotate270)
}
