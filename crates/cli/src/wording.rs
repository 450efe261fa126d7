//! The words that a user gives for the names in a table or a figure.

use stoker_model::Problem;

#[derive(clap::Args, Default)]
pub struct LabelArgs {
    /// Write a parameter, a value or a metric in other words: val_acc='Validation accuracy'
    #[arg(long = "label", value_name = "NAME=TEXT", value_parser = parse_label)]
    labels: Vec<(String, String)>,
}

impl LabelArgs {
    /// What a reader is to see for a name. Of several labels the last counts.
    pub fn of(&self, name: &str) -> String {
        let label = self.labels.iter().rfind(|(own, _)| own == name);
        label.map_or(name, |(_, text)| text).to_owned()
    }
}

/// The name may be such as `dropout=0`, so the last sign divides it from the text.
fn parse_label(text: &str) -> Result<(String, String), Problem> {
    let (name, label) = text.rsplit_once('=').ok_or_else(|| {
        Problem::new(format!("`{text}` is not a name with a text"), "write it like `sgd=SGD`")
    })?;
    Ok((name.to_owned(), label.to_owned()))
}
