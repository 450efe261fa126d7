//! All experiments in one table, unrounded.

use std::collections::HashMap;

use itertools::Itertools;
use stoker_model::{Number, Value};
use stoker_results::{Difference, EXPERIMENT, Results};

use crate::ui::text::clean;

pub const DIFFERENCE: [&str; 3] = ["diff", "diff_low", "diff_high"];

pub fn render(all: &[Results]) -> String {
    let is_joined =
        all.iter().any(|own| own.rows.iter().any(|row| row.experiment != own.experiment));
    let keys = all
        .iter()
        .flat_map(|own| own.keys.iter().chain(&own.chosen))
        .filter(|key| ***key != *EXPERIMENT || !is_joined)
        .unique()
        .collect_vec();
    let metrics = all.iter().flat_map(|results| &results.metrics).unique().collect_vec();
    let is_compared = all.iter().flat_map(|results| &results.rows).any(|row| row.is_baseline);
    let parts = [["mean", "std", "n"], DIFFERENCE].concat();
    let parts = &parts[..if is_compared { 6 } else { 3 }];
    let titles = metrics.iter().cartesian_product(parts);
    let mut later = Vec::from_iter(titles.map(|(name, part)| inert(&format!("{name}_{part}"))));
    later.extend(["runs", "failed", "mixed_code"].map(String::from));
    let has_versions =
        all.iter().any(|results| results.rows.iter().any(|row| !row.code.is_empty()));
    later.extend(has_versions.then(|| "code".to_owned()));
    let has_stopped =
        all.iter().flat_map(|results| &results.rows).any(|row| row.stopped + row.diverged > 0);
    later.extend(has_stopped.then(|| "stopped".to_owned()));
    let has_unranked =
        all.iter().flat_map(|results| &results.rows).any(|row| row.no_rank.is_some());
    later.extend(has_unranked.then(|| "rank".to_owned()));
    let mut header = vec!["experiment".to_owned()];
    for key in &keys {
        // A reader that goes by name would silently get only one of two.
        let mut title = inert(key);
        while header.contains(&title) || later.contains(&title) {
            title.insert_str(0, "params.");
        }
        header.push(title);
    }
    header.extend(later);
    let mut records = vec![header];
    for (results, row) in
        all.iter().flat_map(|results| results.rows.iter().map(move |row| (results, row)))
    {
        let mut record = vec![inert(&row.experiment)];
        let own = |key| row.params.get(key).or(row.chosen.get(key)).or(results.fixed.get(key));
        record.extend(keys.iter().map(|key| own(*key).map(value).unwrap_or_default()));
        for name in &metrics {
            let statistic = row.metrics.get(*name).map(|measure| measure.statistic);
            record.extend(
                [statistic.map(|own| own.mean), statistic.and_then(|own| own.std)].map(number),
            );
            record.push(statistic.map_or(0, |own| own.n).to_string());
            if is_compared {
                record.extend(difference(row.differences.get(*name)));
            }
        }
        record.extend([row.members.len(), row.failed].map(|count| count.to_string()));
        record.push(row.mixes_versions.to_string());
        record.extend(has_versions.then(|| row.code.join(" + ")));
        record.extend(has_stopped.then(|| (row.stopped + row.diverged).to_string()));
        record.extend(
            has_unranked.then(|| row.rank.map(|rank| rank.to_string()).unwrap_or_default()),
        );
        records.push(record);
    }
    write(&records)
}

/// Each record has its fields by name, and may lack some.
pub fn of_records(records: &[Vec<(String, String)>]) -> String {
    let header = records.iter().flatten().map(|(name, _)| name).unique().collect_vec();
    let line = |record: &Vec<(String, String)>| {
        let texts = HashMap::<_, _>::from_iter(record.iter().map(|(name, text)| (name, text)));
        header
            .iter()
            .map(|name| texts.get(name).map_or_else(String::new, |&own| own.clone()))
            .collect()
    };
    let titles = header.iter().map(|name| inert(name)).collect();
    write(&Vec::from_iter([titles].into_iter().chain(records.iter().map(line))))
}

pub fn value(value: &Value) -> String {
    match value {
        Value::Number(_) => value.to_string(),
        _ => inert(&value.to_string()),
    }
}

pub fn number(value: Option<Number>) -> String {
    value.map(|value| format!("{:?}", value.0)).unwrap_or_default()
}

/// The fields of [`DIFFERENCE`].
pub fn difference(difference: Option<&Difference>) -> [String; 3] {
    let [low, high] =
        difference.and_then(|own| own.interval).map_or([None; 2], |ends| ends.map(Some));
    [difference.map(|own| own.mean), low, high].map(number)
}

fn write(records: &[Vec<String>]) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    records.iter().for_each(|record| {
        writer.write_record(record).expect("records of one length go into memory")
    });
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// A spreadsheet runs text that starts like a formula, unless an apostrophe stands before it.
fn inert(text: &str) -> String {
    let text = clean(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.into_owned()
    }
}
