//! What about a run could decide its memory.

use std::hash::{DefaultHasher, Hash, Hasher};

use stoker_model::{Key, Run, Value};

/// Words in a parameter's name that suggest it changes memory.
const SIZE_WORDS: &str = "accum accumulation amp arch architecture attention backbone batch batchsize \
    beam beams bf16 bits block blocks bs bsz channels checkpointing config context crop data dataset \
    decoder depth dim dims dtype embd embed embedding encoder experts fp16 frames head heads hidden \
    layer layers len length mem memory mib model net network optim optimizer patch precision \
    proposals quant quantization rank res resolution seq size sizes tokens vocab width";

/// Words that say it does not, whatever else is in the name, as in `encoder_lr`.
const HARMLESS_WORDS: &str = "beta beta1 beta2 betas decay drop dropout epoch epochs eps epsilon \
    gamma learning log lr momentum patience save seed smoothing temperature threshold warmup wd";

/// Words that say so unless a size word follows: `model_output`, but `out_channels`.
const HARMLESS_LAST_WORDS: &str = "clip out output";

/// Words that say so unless a size word comes before: `step_size`, but `tokens_per_step`.
const HARMLESS_FIRST_WORDS: &str = "step";

/// The last word of a name that says how long a run trains, and the words that may come before it.
const LENGTH_WORDS: &str = "epoch epochs iter iters iterations steps timesteps updates";
const BEFORE_LENGTH_WORDS: &str = "max n num of total train trainer training";

/// Runs of one family differ only in their features.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub family: u64,
    pub declared_mib: Option<u64>,
    /// Sorted by key. Parameters known to be harmless are left out.
    pub features: Vec<Feature>,
    /// Its epochs or steps, to which its duration is taken to be proportional.
    pub length: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Feature {
    pub key: Key,
    /// A hash of the value.
    pub value: u64,
    pub number: Option<f64>,
    pub suggests_size: bool,
}

impl Profile {
    pub fn of(run: &Run) -> Self {
        let recipe = &run.recipe;
        let mut family = DefaultHasher::new();
        (recipe.command.words(), &recipe.cwd, recipe.ranks, recipe.gpu_count(true).max(1))
            .hash(&mut family);
        let mut features = Vec::new();
        match run.shell_line() {
            Some(line) => split_line(line, &mut features).hash(&mut family),
            None => run
                .all_params()
                .iter()
                .for_each(|(key, value)| add_feature(key, value, &mut features)),
        }
        recipe.env.iter().for_each(|(name, value)| add_feature(name, value, &mut features));
        features.sort_by(|a, b| a.key.cmp(&b.key));
        let length = run.params.iter().find_map(|(key, value)| length(key, value));
        Self { family: family.finish(), declared_mib: recipe.memory_mib, features, length }
    }

    pub fn get(&self, key: &str) -> Option<&Feature> {
        self.features.iter().find(|own| *own.key == *key)
    }

    /// The keys in which two profiles differ.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Key> {
        let changed = self.features.iter().filter(|own| other.get(&own.key) != Some(own));
        let added = other.features.iter().filter(|theirs| self.get(&theirs.key).is_none());
        changed.chain(added).map(|differing| &differing.key)
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

/// `trainer.max_epochs` is a length, and `warmup_steps` is not.
fn length(key: &str, value: &Value) -> Option<f64> {
    let number = value.as_f64().filter(|&number| number > 0.0 && number.is_finite())?;
    let words = words(key);
    let (last, before) = words.split_last()?;
    let fits = |word: &String| word.is_empty() || is_in(BEFORE_LENGTH_WORDS, word);
    (is_in(LENGTH_WORDS, last) && before.iter().all(fits)).then_some(number)
}

fn add_feature(key: &Key, value: &Value, features: &mut Vec<Feature>) {
    if let Value::Map(entries) = value {
        return entries.iter().for_each(|(inner, value)| {
            add_feature(&format!("{key}.{inner}").into(), value, features)
        });
    }
    let words = words(key);
    let suggest_size = |words: &[String]| words.iter().any(|word| is_in(SIZE_WORDS, word));
    let is_harmless = |(at, word): (usize, &String)| {
        is_in(HARMLESS_WORDS, word)
            || is_in(HARMLESS_LAST_WORDS, word) && !suggest_size(&words[at..])
            || is_in(HARMLESS_FIRST_WORDS, word) && !suggest_size(&words[..at])
    };
    if !words.iter().enumerate().any(is_harmless) {
        let mut hasher = DefaultHasher::new();
        value.canonical().hash(&mut hasher);
        features.push(Feature {
            key: key.clone(),
            value: hasher.finish(),
            number: value.as_f64(),
            suggests_size: suggest_size(&words),
        });
    }
}

/// `model.hiddenSize` is `model`, `hidden` and `size`.
fn words(key: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut after_lower = false;
    for c in key.chars() {
        if !c.is_alphanumeric() || after_lower && c.is_uppercase() {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| c.is_alphanumeric()) {
            word.extend(c.to_lowercase());
        }
        after_lower = c.is_lowercase();
    }
    words
}

/// Reads a command list's line as if its options were parameters, and returns its other words.
fn split_line(line: &str, features: &mut Vec<Feature>) -> Vec<String> {
    let is_flag = |word: &String| word.starts_with('-') && word.parse::<f64>().is_err();
    let mut words = stoker_model::rough_words(line).into_iter().peekable();
    let mut rest = Vec::new();
    while let Some(word) = words.next() {
        if word.contains('>') {
            words.next_if(|_| word.ends_with('>'));
        } else if let Some((key, value)) = word.split_once('=') {
            add_feature(&key.into(), &Value::literal(value), features);
        } else if word.starts_with("--") {
            let value = words.next_if(|next| {
                !is_flag(next) && !next.ends_with(".py") && !next.contains(['>', '='])
            });
            add_feature(
                &word.into(),
                &value.map_or(Value::Bool(true), |value| Value::literal(&value)),
                features,
            );
        } else {
            rest.push(word);
        }
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_suggest_size_by_whole_words() {
        let kind = |key: &str| {
            let mut features = Vec::new();
            add_feature(&key.into(), &Value::Null, &mut features);
            features.pop().map(|found| found.suggests_size)
        };
        for key in [
            "per_device_train_batch_size",
            "model.hiddenDim",
            "--n-layers",
            "MAX_LEN",
            "out_channels",
            "clip_model",
            "batch_size_per_step",
            "grad_accum_step",
        ] {
            assert_eq!(kind(key), Some(true), "{key}");
        }
        assert_eq!(
            ["lr_encoder", "model_seed", "model_output", "step_size", "alpha", "resume"].map(kind),
            [None, None, None, None, Some(false), Some(false)]
        );
    }

    #[test]
    fn a_listed_command_is_split_into_family_and_features() {
        let mut features = Vec::new();
        let rest =
            split_line("A=1 python -m pkg --bs 8 --lr -1 --amp x=2 > a.log 2>&1", &mut features);
        assert_eq!(rest, ["python", "-m", "pkg"]);
        assert_eq!(
            features.iter().map(|found| &*found.key).collect::<Vec<_>>(),
            ["A", "--bs", "--amp", "x"]
        );
    }
}
