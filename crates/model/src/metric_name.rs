//! What a metric is called, and what its name says of it.

use compact_str::CompactString;
use derive_more::Display;
use serde::Deserialize;
use serde_with::SerializeDisplay;

/// The name of one of a run's numbers. It is shown and stored as `NAME` or `NAME (last)`.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Display, SerializeDisplay,
)]
#[serde(from = "CompactString")]
#[display("{name}{}", if *is_last { LAST } else { "" })]
pub struct MetricName {
    pub name: CompactString,
    /// The value is from the run's end, where `select` has taken the others from the best step.
    pub is_last: bool,
}

const LAST: &str = " (last)";

impl MetricName {
    pub fn plain(name: &str) -> Self {
        Self { name: name.into(), is_last: false }
    }

    pub fn parse(text: &str) -> Self {
        CompactString::from(text).into()
    }

    /// Of the `known` metrics, the one that a user means by `typed`.
    pub fn meant<'a>(
        typed: &str,
        known: impl Iterator<Item = &'a Self> + Clone,
    ) -> Option<&'a Self> {
        let wanted = Self::parse(typed);
        known.clone().find(|known| **known == wanted).or_else(|| {
            let mut alike = known.filter(|known| is_same_name(&known.name, typed));
            alike.next().filter(|_| alike.next().is_none())
        })
    }
}

impl From<CompactString> for MetricName {
    fn from(text: CompactString) -> Self {
        match text.strip_suffix(LAST) {
            Some(name) => Self { name: name.into(), is_last: true },
            None => Self { name: text, is_last: false },
        }
    }
}

/// What may stand between the words of a metric's name.
pub const NAME_JOINERS: [char; 5] = [' ', '_', '/', '.', '-'];

/// Whether two spellings, such as `val loss` and `Val/loss`, mean one metric.
pub fn is_same_name(one: &str, other: &str) -> bool {
    let plain = |name: &str| name.to_lowercase().replace(NAME_JOINERS, " ");
    plain(one) == plain(other)
}

/// Whether a metric is of data that the model has not been trained on.
pub fn is_held_out(name: &str) -> bool {
    let name = name.to_lowercase();
    name.split(NAME_JOINERS)
        .any(|word| ["val", "valid", "validation", "dev", "eval", "test"].contains(&word))
}

/// The words of a name, less those that say which data it is of.
pub(crate) fn without_split(name: &str) -> Vec<String> {
    let words = name.split(NAME_JOINERS).map(str::to_lowercase);
    words.filter(|word| word != "train" && !is_held_out(word)).collect()
}

/// Whether a metric tells of the training's course or pace, rather than of its result.
pub fn is_counter(name: &str) -> bool {
    const COUNTED: &str = "epoch epochs step steps iter iteration flos flops runtime time second \
        seconds samples tokens lr learning grad hp mfu memory elapsed duration throughput timestamp \
        speed num sec";
    const QUALIFIERS: &str = "train trainer val validation eval test predict total global per rate norm metric input seen data";
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let name = name.to_lowercase();
    let words = name.split(NAME_JOINERS).filter(|word| !word.is_empty());
    let mut words = words.filter(|word| !is_in(QUALIFIERS, word)).peekable();
    // Lightning adds the optimiser's name: `lr-Adam`.
    words
        .peek()
        .copied()
        .is_some_and(|first| first == "lr" || words.all(|word| is_in(COUNTED, word)))
}

/// Whether a metric is a time or a speed, which other runs on the same GPU would change.
pub fn is_timing(name: &str) -> bool {
    const TIMINGS: &str = "duration elapsed flops fps latency mfu minutes ms qps runtime sec second \
        seconds secs speed sps tflops throughput time timestamp walltime";
    /// With one of these, a name such as `time_series_loss` is of a result.
    const RESULTS: &str = "acc accuracy auc error f1 loss mae mse return reward rmse score";
    let name = name.to_lowercase();
    let has = |list: &str| {
        name.split(|c: char| !c.is_alphanumeric())
            .any(|word| list.split(' ').any(|own| own == word))
    };
    (has(TIMINGS) || name.ends_with("/s") || name.ends_with("per_s")) && !has(RESULTS)
}

/// Whether a metric with these values is a share of a whole, such as an accuracy or an error rate.
pub fn is_share(name: &str, mut values: impl Iterator<Item = f64>) -> bool {
    let is_loss = name.to_lowercase().split(NAME_JOINERS).any(|word| word == "loss");
    !is_loss && !is_counter(name) && !is_timing(name) && !values.any(|own| own.abs() > 1.0)
}

/// Whether more of a metric is better. `None` if its name does not tell, or tells both.
pub fn is_maximised(name: &str) -> Option<bool> {
    const MORE: &str = "acc acc1 acc5 accuracy ap auc auprc auroc bleu dice f1 iou map miou mrr ndcg \
        precision psnr r2 recall return reward roc rouge ssim success";
    const LESS: &str = "bpb bpc bpd cer ece err error fid latency loss lpips mae mse nll perplexity \
        ppl regret rmse wer";
    let name = name.to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric());
    let has = |list: &str| words.clone().any(|word| list.split(' ').any(|own| own == word));
    (has(MORE) != has(LESS)).then(|| has(MORE))
}

#[test]
fn a_direction_is_told_only_by_a_plain_name() {
    let directions = ["Test/acc", "val_loss", "reward_loss", "entropy"].map(is_maximised);
    assert_eq!(directions, [Some(true), Some(false), None, None]);
}

#[test]
fn times_and_speeds_are_told_by_their_names() {
    for name in ["time", "Epoch time", "tok/s", "train_samples_per_second", "latency_ms", "MFU"] {
        assert!(is_timing(name), "{name}");
    }
    for name in ["val loss", "time_series_loss", "speed_mae", "timesteps", "wins/seeds"] {
        assert!(!is_timing(name), "{name}");
    }
}
