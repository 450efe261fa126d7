//! Filling in a run's placeholders, and appending its parameters to its command.

use std::borrow::Cow;
use std::sync::Arc;

use stoker_model::{
    Arguments, CODE, Command, Params, Problem, Route, Run, Style, Value, WORKING, placeholder,
};

use crate::scope::{self, Scope};
use crate::setting::Setting;
use crate::{rank_launcher, route, script, shell, style, wandb};

/// One rank's process, with every placeholder filled.
#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
    pub params: Params,
    /// Globs, in which filled values match only themselves.
    pub expect: Vec<String>,
    /// For a run of a W&B sweep, the content of the file that `wandb.config` reads.
    pub wandb_config: Option<String>,
}

/// What a run becomes once its placeholders are filled.
pub trait Render {
    fn render(&self, setting: &Setting) -> Result<Invocation, Problem>;

    fn filled_params(&self, setting: &Setting) -> Result<Params, Problem>;

    /// The values for its edits: its own parameters, and those of the runs that it comes after.
    fn edited_params(&self, setting: &Setting) -> Result<Params, Problem>;

    /// The value that a selector sees: of the seed, of a key of [`Run::all_params`], or of `parent.KEY`.
    fn parameter(&self, key: &str, setting: &Setting) -> Option<Value>;

    /// Whether the run needs a port even without ranks or GPUs.
    fn wants_port(&self) -> bool;

    /// Renders every way that an attempt might, so that no attempt can fail on a placeholder.
    fn check(&self, setting: &Setting) -> Result<(), Problem>;

    /// Whether the run must render if `other` does, being the same but for short and harmless
    /// values. That spares most runs of a large grid their check.
    fn renders_like(&self, other: &Self) -> bool;

    /// Fills a glob, in which the values then match only themselves.
    fn fill_glob(&self, template: &str, setting: &Setting) -> Result<String, Problem>;

    fn fill(&self, template: &str, setting: &Setting) -> Result<String, Problem>;
}

impl Render for Run {
    fn render(&self, setting: &Setting) -> Result<Invocation, Problem> {
        let recipe = &self.recipe;
        let mut scope = Scope::new(self, setting);
        let params = scope.params()?;
        let unwired = Arguments::default();
        let arguments = recipe.wiring.as_ref().map_or(&unwired, |wiring| &wiring.arguments);
        let [mut options, mut overrides] = added_words(self, arguments, &params, &mut scope)?;
        let params = match &recipe.wandb {
            Some(sweep) => wandb::nest(sweep, params),
            None => params,
        };
        let mut argv = match &recipe.command {
            Command::Shell(script) => {
                let appended = [options, overrides].concat();
                vec!["sh".into(), "-c".into(), script::fill(script, &appended, &mut scope)?]
            }
            Command::Words(words) => {
                let mut argv = Vec::with_capacity(words.len() + options.len());
                for (at, word) in words.iter().enumerate() {
                    for (position, added) in [
                        (arguments.overrides_at, &mut overrides),
                        (arguments.options_at, &mut options),
                    ] {
                        if position == Some(at) {
                            argv.append(added);
                        }
                    }
                    if let Some((_, new)) = arguments.replaced.iter().find(|(own, _)| *own == at) {
                        argv.push(new.clone());
                        continue;
                    }
                    match word {
                        // A placeholder alone after `sh -c` is meant to be the script.
                        Value::Template(script)
                            if shell::wants_script(&argv)
                                && placeholder::alone(script).is_none() =>
                        {
                            argv.push(script::fill(script, &[], &mut scope)?);
                        }
                        Value::Text(word) if recipe.wandb.is_some() => {
                            argv.extend(wandb::expand(word, &params, setting)?)
                        }
                        _ => argv.extend(style::words(&scope.resolve(word)?)),
                    }
                }
                argv.extend(options.into_iter().chain(overrides));
                argv
            }
        };
        match setting.port {
            Some(port) => rank_launcher::pass_port(&mut argv, &port),
            None => rank_launcher::pass_port(&mut argv, &"{port}"),
        }
        let mut env = Vec::new();
        for (name, value) in &recipe.env {
            env.push((name.to_string(), scope.resolve(value)?.to_string()));
        }
        if argv.iter().chain(env.iter().map(|(_, value)| value)).any(|word| word.contains('\0')) {
            return Err(Problem::new(
                "a value holds a NUL character",
                "no process can be given one",
            ));
        }
        let expect = recipe.expect.iter().map(|glob| scope.fill(glob, glob::Pattern::escape));
        let wandb_config = recipe.wandb.as_ref().map(|_| wandb::config_file(&params));
        let expect = expect.collect::<Result<_, _>>()?;
        Ok(Invocation { argv, env, params, wandb_config, expect })
    }

    fn filled_params(&self, setting: &Setting) -> Result<Params, Problem> {
        Scope::new(self, setting).params()
    }

    fn edited_params(&self, setting: &Setting) -> Result<Params, Problem> {
        let mut params = self.filled_params(setting)?;
        let ancestors = std::iter::successors(self.parent.as_deref(), |own| own.parent.as_deref());
        // A placeholder stood for something of the ancestor's own, such as its folder.
        for (key, value) in ancestors.flat_map(|own| &own.params) {
            if !value.any_template(&|_| true) {
                params.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
        Ok(params)
    }

    fn wants_port(&self) -> bool {
        let preview = || self.render(&Setting::preview("", 1));
        names_port(self) || preview().is_ok_and(|own| rank_launcher::is_in(&own.argv))
    }

    fn check(&self, setting: &Setting) -> Result<(), Problem> {
        if !self.recipe.resume.is_empty() {
            self.render(&Setting { resuming: true, ..*setting })?;
        }
        if self.render(setting)?.argv.first().is_none_or(String::is_empty) {
            return Err(Problem::new("the command is empty", "name a program"));
        }
        Ok(())
    }

    fn renders_like(&self, other: &Self) -> bool {
        let is_harmless = |value: &Value| match value {
            Value::Number(text) | Value::Text(text) => {
                (1..64).contains(&text.len()) && !text.contains('\0')
            }
            _ => matches!(value, Value::Bool(_)),
        };
        let is_like = |((key, own), (their_key, theirs))| {
            key == their_key && (own == theirs || is_harmless(own) && is_harmless(theirs))
        };
        Arc::ptr_eq(&self.recipe, &other.recipe)
            && self.parent.as_ref().map(Arc::as_ptr) == other.parent.as_ref().map(Arc::as_ptr)
            && (self.seed.is_some(), self.params.len())
                == (other.seed.is_some(), other.params.len())
            && self.params.iter().zip(&other.params).all(is_like)
    }

    fn fill_glob(&self, template: &str, setting: &Setting) -> Result<String, Problem> {
        Scope::new(self, setting).fill(template, glob::Pattern::escape)
    }

    fn fill(&self, template: &str, setting: &Setting) -> Result<String, Problem> {
        Scope::new(self, setting).fill(template, str::to_owned)
    }

    fn parameter(&self, key: &str, setting: &Setting) -> Option<Value> {
        match self.all_params().get(key) {
            Some(Value::Template(_)) if self.params.contains_key(key) => {
                self.filled_params(setting).ok()?.swap_remove(key)
            }
            Some(value) => Some(value.clone()),
            None if key == "seed" => self.seed.map(Value::integer),
            None if key == CODE => Some(Value::Text(WORKING.into())),
            // Also where the parent's value is the run's own.
            None => self.parent.as_ref()?.as_run().parameter(key.strip_prefix("parent.")?, setting),
        }
    }
}

/// The parameters that a word of the command passes whole, as `{key}` or `--flag={key}`.
pub fn placed_keys(words: &[impl AsRef<str>]) -> Vec<&str> {
    let mut keys = Vec::new();
    for word in words.iter().map(AsRef::as_ref) {
        let flagged = word.split_once('=').filter(|(flag, _)| flag.starts_with('-'));
        keys.extend(placeholder::alone(flagged.map_or(word, |(_, value)| value)));
    }
    keys
}

fn names_port(run: &Run) -> bool {
    let recipe = &run.recipe;
    let names_it = |template: &str| placeholder::names(template).any(|name| name == "port");
    let mut values = run.params.values().chain(recipe.env.values()).chain(recipe.resume.values());
    values.any(|value| value.any_template(&names_it))
        || match &recipe.command {
            Command::Words(words) => words.iter().any(|word| word.any_template(&names_it)),
            Command::Shell(script) => names_it(script),
        }
}

/// The options and the overrides that the command gets.
fn added_words(
    run: &Run,
    arguments: &Arguments,
    params: &Params,
    scope: &mut Scope,
) -> Result<[Vec<String>; 2], Problem> {
    let recipe = &run.recipe;
    let command: Vec<Cow<str>> = match &recipe.command {
        Command::Words(words) => words.iter().map(Value::text).collect(),
        script => script.words().into_iter().map(Cow::from).collect(),
    };
    let placed = placed_keys(&command);
    let (mut words, mut overrides) = (Vec::new(), Vec::new());
    let wanted = params
        .iter()
        .filter(|(key, _)| !recipe.hidden.contains(key) && !placed.contains(&scope::bare(key)));
    for (key, value) in wanted {
        let leaves = Value::leaves(key, value);
        let is_routed = leaves.iter().any(|(key, _)| arguments.routes.contains_key(key));
        for (key, value) in if is_routed { leaves } else { vec![(key.clone(), value)] } {
            for route in arguments.routes.get(&key).into_iter().flatten() {
                let is_override = matches!(route, Route::Override { .. });
                route::append(route, value, if is_override { &mut overrides } else { &mut words });
            }
            if !arguments.routes.contains_key(&key) {
                // A Hydra config may or may not have the key already; `++` serves both.
                let is_seed = recipe.seed_as.as_ref() == Some(&key) && scope::bare(&key) == &*key;
                let sign = if is_seed && recipe.style == Style::Hydra { "++" } else { "" };
                style::append(recipe.style, &format!("{sign}{key}"), value, &mut words);
            }
        }
    }
    if !overrides.is_empty() {
        overrides.splice(..0, arguments.overrides_flag.clone());
    }

    let mut given = command.iter().map(AsRef::as_ref).chain(words.iter().map(String::as_str));
    if recipe.style == Style::Hydra && !given.any(|word: &str| word.contains("hydra.run.dir=")) {
        let folder = scope.resolve(&Value::quoted("{run_dir}"))?;
        style::append(Style::Hydra, "hydra.run.dir", &folder, &mut words);
    }
    Ok([words, overrides])
}
