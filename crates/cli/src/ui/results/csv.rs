//! All experiments in one table, unrounded.

use itertools::Itertools;
use stoker_model::{Number, Value};
use stoker_results::Results;

use crate::ui::text::clean;

pub fn render(all: &[Results]) -> String {
    let keys = all.iter().flat_map(|results| &results.keys).unique().collect_vec();
    let metrics = all.iter().flat_map(|results| &results.metrics).unique().collect_vec();
    let is_compared = all.iter().flat_map(|results| &results.rows).any(|row| row.is_baseline);
    let parts = ["mean", "std", "n", "diff", "diff_low", "diff_high"];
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
        let mut record = vec![inert(&results.experiment)];
        record.extend(keys.iter().map(
            |key| match row.params.get(*key).or(results.fixed.get(*key)) {
                Some(number @ Value::Number(_)) => number.to_string(),
                other => other.map(|value| inert(&value.to_string())).unwrap_or_default(),
            },
        ));
        let spell =
            |value: Option<Number>| value.map(|value| format!("{:?}", value.0)).unwrap_or_default();
        for name in &metrics {
            let statistic = row.metrics.get(*name).map(|measure| measure.statistic);
            record.extend(
                [statistic.map(|own| own.mean), statistic.and_then(|own| own.std)].map(spell),
            );
            record.push(statistic.map_or(0, |own| own.n).to_string());
            if is_compared {
                let difference = row.differences.get(*name);
                let ends = difference
                    .and_then(|own| own.interval)
                    .map_or([None; 2], |ends| ends.map(Some));
                record.extend([difference.map(|own| own.mean), ends[0], ends[1]].map(spell));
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
