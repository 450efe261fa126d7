//! The macros of a W&B sweep's command, and the file that `wandb.config` reads.

use std::sync::Arc;

use stoker_model::{Key, Params, Problem, Value, Wandb, is_integer};

use crate::setting::Setting;

pub const ARGS: &str = "${args}";
const VARIABLE: &str = "${envvar:";

pub fn is_args_macro(word: &str) -> bool {
    arguments(word, &Params::new(), &Setting::preview("", 0)).is_some()
}

/// The words that one word of the command stands for.
pub fn expand(word: &str, params: &Params, setting: &Setting) -> Result<Vec<String>, Problem> {
    if let Some(words) = arguments(word, params, setting) {
        return Ok(words);
    }
    let mut text = String::new();
    let mut rest = word;
    while let Some((before, (name, after))) = rest
        .split_once(VARIABLE)
        .and_then(|(before, open)| Some((before, open.split_once('}')?)))
        .filter(|_| !setting.for_record)
    {
        let value = std::env::var(name).map_err(|_| {
            let written = format!("{VARIABLE}{name}}}");
            let message = format!("`{written}` names a variable that is not set");
            Problem::new(message, format!("export {name} first")).about(written)
        })?;
        text = text + before + &value;
        rest = after;
    }
    Ok(vec![text + rest])
}

fn arguments(word: &str, params: &Params, setting: &Setting) -> Option<Vec<String>> {
    let joined = |prefix: &str| {
        params.iter().map(|(key, value)| format!("{prefix}{key}={}", python(value))).collect()
    };
    Some(match word.strip_prefix("${args")?.strip_suffix('}')? {
        "" => joined("--"),
        "_no_hyphens" => joined(""),
        "_append_hydra" => joined("+"),
        "_override_hydra" => joined("++"),
        "_no_equals" => {
            params.iter().flat_map(|(key, value)| [format!("--{key}"), python(value)]).collect()
        }
        "_no_boolean_flags" => {
            let word = |(key, value): (&Key, &Value)| match value {
                Value::Bool(flag) => flag.then(|| format!("--{key}")),
                _ => Some(format!("--{key}={}", python(value))),
            };
            params.iter().filter_map(word).collect()
        }
        "_json" => vec![Value::object(params).to_string()],
        "_json_file" => vec![setting.params_file.to_owned()],
        _ => return None,
    })
}

/// Spells a value as Python's `str` does.
fn python(value: &Value) -> String {
    let inner = |value: &Value| match value {
        Value::Text(text) => {
            format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n"))
        }
        other => python(other),
    };
    match value {
        Value::Null => "None".into(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.into(),
        Value::List(items) => {
            format!("[{}]", items.iter().map(inner).collect::<Vec<_>>().join(", "))
        }
        Value::Map(entries) => {
            let entries = entries.iter().map(|(key, value)| {
                format!("{}: {}", inner(&Value::Text(key.clone())), inner(value))
            });
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// Puts nested parameters, which are swept under dotted names, back into their maps.
pub(crate) fn nest(sweep: &Wandb, params: Params) -> Params {
    let mut nested = Params::new();
    for (key, value) in params {
        match sweep.nested.iter().find(|path| path.join(".") == *key) {
            Some(path) => insert(&mut nested, path, value),
            None => _ = nested.insert(key, value),
        }
    }
    nested
}

fn insert(params: &mut Params, path: &[Key], value: Value) {
    match path {
        [] => {}
        [last] => _ = params.insert(last.clone(), value),
        [first, rest @ ..] => {
            if let Value::Map(inner) =
                params.entry(first.clone()).or_insert_with(|| Value::Map(Arc::default()))
            {
                insert(Arc::make_mut(inner), rest, value);
            }
        }
    }
}

/// The file that `WANDB_SWEEP_PARAM_PATH` names.
pub fn config_file(params: &Params) -> String {
    let entries = params
        .iter()
        .map(|(key, value)| format!("{}:\n  value: {}\n", serde_json::json!(key), yaml(value)));
    format!("wandb_version: 1\n{}", entries.collect::<String>())
}

fn yaml(value: &Value) -> String {
    match value {
        // YAML 1.1, which wandb reads, takes `1e-5` for text: a float needs a point, and its
        // exponent a sign.
        Value::Number(text) if !is_integer(text) => {
            let shortest = format!("{:?}", value.as_f64().unwrap_or_default());
            let Some((digits, exponent)) = shortest.split_once('e') else { return shortest };
            let point = if digits.contains('.') { "" } else { ".0" };
            format!("{digits}{point}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
        }
        Value::List(items) => {
            format!("[{}]", items.iter().map(yaml).collect::<Vec<_>>().join(", "))
        }
        Value::Map(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| format!("{}: {}", serde_json::json!(key), yaml(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_json().to_string(),
    }
}
