//! A figure as a file that needs no font of its reader's.

use std::path::Path;

use krilla::configure::{ConfigurationBuilder, PdfVersion};
use krilla::geom::Size;
use krilla::page::PageSettings;
use krilla::{Document, SerializeSettings};
use krilla_svg::{SurfaceExt, SvgSettings};
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Options, Tree, WriteOptions};

use crate::drawing;
use crate::figure::Figure;
use crate::font::{fonts_for, missing_letter};
use crate::layout::Point;

/// What journals ask of line art.
const DOTS_AN_INCH: f64 = 600.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Pdf,
    /// Its letters are outlines, since few programs read a font inside an SVG.
    Svg,
    Png,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no font on this machine has the letter `{0}`")]
    MissingLetter(char),
    #[error("the figure cannot be drawn: {0}")]
    Drawing(String),
}

impl Format {
    /// By the file's ending.
    pub fn of(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_str()?.to_lowercase() {
            "pdf" => Some(Self::Pdf),
            "svg" => Some(Self::Svg),
            "png" => Some(Self::Png),
            _ => None,
        }
    }
}

impl Figure {
    /// `width` is in points.
    pub fn file(&self, format: Format, width: f64) -> Result<Vec<u8>, Error> {
        let (svg, size) = drawing::svg(self, width).map_err(failure)?;
        let fonts = fonts_for(&svg);
        if let Some(letter) = missing_letter(&svg, &fonts) {
            return Err(Error::MissingLetter(letter));
        }
        let options = Options { fontdb: fonts.into(), ..Options::default() };
        let tree = Tree::from_str(&svg, &options).map_err(failure)?;
        match format {
            Format::Pdf => pdf(&tree, size),
            Format::Svg => Ok(tree.to_string(&WriteOptions::default()).into_bytes()),
            Format::Png => png(&tree, size),
        }
    }
}

fn pdf(tree: &Tree, (width, height): Point) -> Result<Vec<u8>, Error> {
    let size =
        Size::from_wh(width as f32, height as f32).ok_or_else(|| failure("it has no size"))?;
    // pdfLaTeX warns of a figure in any later version.
    let configuration = ConfigurationBuilder::new().with_version(PdfVersion::Pdf15).finish();
    let configuration = configuration.map_err(|error| failure(format!("{error:?}")))?;
    let settings = SerializeSettings { configuration, ..SerializeSettings::default() };
    let mut document = Document::new_with(settings);
    let mut page = document.start_page_with(PageSettings::new(size));
    let mut surface = page.surface();
    surface.draw_svg(tree, size, SvgSettings::default());
    surface.finish();
    page.finish();
    document.finish().map_err(|error| failure(format!("{error:?}")))
}

fn png(tree: &Tree, (width, height): Point) -> Result<Vec<u8>, Error> {
    let [width, height] = [width, height].map(|points| (points / 72.0 * DOTS_AN_INCH) as u32);
    let mut pixels = Pixmap::new(width, height).ok_or_else(|| failure("it is too large"))?;
    pixels.fill(resvg::tiny_skia::Color::WHITE);
    let scale = width as f32 / tree.size().width();
    resvg::render(tree, Transform::from_scale(scale, scale), &mut pixels.as_mut());

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgba);
    // With this, a document shows the picture at its true width.
    let dots = (DOTS_AN_INCH / 0.0254).round() as u32;
    encoder.set_pixel_dims(Some(png::PixelDimensions {
        xppu: dots,
        yppu: dots,
        unit: png::Unit::Meter,
    }));
    let mut writer = encoder.write_header().map_err(failure)?;
    writer.write_image_data(pixels.data()).and_then(|()| writer.finish()).map_err(failure)?;
    Ok(file)
}

fn failure(cause: impl ToString) -> Error {
    Error::Drawing(cause.to_string())
}
