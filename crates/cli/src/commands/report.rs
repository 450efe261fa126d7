use std::path::{Path, PathBuf};
use std::process::ExitCode;

use indicatif::HumanBytes;
use stoker_data::Draft;

use crate::args::{SelectArgs, open_store};
use crate::failure::{Result, refuse};
use crate::{report, ui};

const EXAMPLES: &str = "\
The page holds parameters, commands and the last lines of failed runs, with their secrets masked.

Examples:
  stoker report
  stoker report lr-search -o lr-search.html";

/// Write the results, curves and timeline as one HTML file that opens offline
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// The file to write; - is standard output [default: report.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let output = self.output.map_or_else(default_output, Ok)?;
        check_ending(&output)?;
        let store = open_store()?;
        let runs = self.select.whole_points(&store)?;
        if runs.is_empty() {
            return refuse(
                "there are no runs to report on",
                "`stoker ls` lists the runs of the nearest store",
            );
        }
        let query = self.select.query(&store)?;
        let page = report::page(&store, &runs, &|name| query.named.wants(name))?;
        let path = output.display();
        let mut draft = Draft::new(&output)?;
        draft.write_all(page.as_bytes())?;
        draft.publish()?;
        ui::tell(&ui::clean(&format!("wrote {path} ({})", HumanBytes(page.len() as u64))));
        Ok(ExitCode::SUCCESS)
    }
}

/// The user has not named this file, so it may replace only an earlier report.
fn default_output() -> Result<PathBuf> {
    let path = PathBuf::from("report.html");
    if path.symlink_metadata().is_ok() && !report::is_page(&path) {
        return refuse(
            "report.html is there already, and stoker did not write it",
            "name a file with `-o`; `-o report.html` replaces this one",
        );
    }
    Ok(path)
}

/// A page under such a name would open in no program.
fn check_ending(path: &Path) -> Result<()> {
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let hint = match &*ending {
        "pdf" | "svg" | "png" | "jpg" | "jpeg" | "eps" => {
            "`stoker plot -o figure.pdf` writes a figure"
        }
        "tex" | "md" | "csv" | "json" | "xlsx" | "docx" => {
            "`stoker results --format` writes a table"
        }
        _ => return Ok(()),
    };
    refuse(format!("a report is HTML, and not .{ending}"), format!("end its name in .html; {hint}"))
}
