use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use stoker_data::corpus::{Corpus, Totals};
use stoker_model::count;

use crate::args::Threads;
use crate::failure::Result;
use crate::ui;

/// Between lines of progress, where there is no terminal to draw on.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

const EXAMPLES: &str = "\
The output is little-endian uint16, with end-of-text (50256) after each document, as nanoGPT reads.

Examples:
  stoker tokenize books/*.txt -o train.bin
  stoker tokenize web.jsonl --field content -o train.bin
  zcat web.jsonl.gz | stoker tokenize - --field text -o train.bin";

/// Turn text files or JSON Lines into one file of GPT-2 tokens
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Text files of one document each, or .jsonl files of one a line; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "OUT.bin")]
    output: PathBuf,
    /// Read every file as JSON Lines, with the text under this key [default: text]
    #[arg(long, value_name = "KEY")]
    field: Option<String>,
    #[command(flatten)]
    threads: Threads,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let bar = self.bar();
        let mut logged = Instant::now();
        let (field, threads) = (self.field.as_deref(), self.threads.count());
        let corpus = Corpus { files: &self.files, field, threads };
        let totals = corpus.tokenize(&self.output, |totals| {
            bar.set_position(totals.bytes);
            if bar.is_hidden() && logged.elapsed() > LOG_INTERVAL {
                ui::tell(&format!("{} so far", describe(totals)));
                logged = Instant::now();
            }
        });
        bar.finish_and_clear();
        let output = self.output.display().to_string();
        let took = ui::duration(bar.elapsed());
        ui::tell(&format!("wrote {} to {} in {took}", describe(totals?), ui::clean(&output)));
        Ok(ExitCode::SUCCESS)
    }

    fn bar(&self) -> ProgressBar {
        let length = |path: &PathBuf| Some(path.metadata().ok().filter(|own| own.is_file())?.len());
        let (bar, template) = match self.files.iter().map(length).sum() {
            Some(bytes) => {
                (ProgressBar::new(bytes), "{wide_bar} {bytes}/{total_bytes}, {eta} left")
            }
            None => (ProgressBar::no_length(), "{bytes} read, {bytes_per_sec}"),
        };
        bar.with_style(ProgressStyle::with_template(template).expect("the template is valid"))
    }
}

fn describe(Totals { documents, tokens, .. }: Totals) -> String {
    format!("{} tokens of {}", HumanCount(tokens), count(documents as usize, "document"))
}
