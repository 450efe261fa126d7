//! Choosing the way by which one parameter gets into a program.

mod overruled;
mod refusal;

use itertools::Itertools;
use ruff_text_size::Ranged;
use stoker_model::{Dialect, Key, ListForm, Problem, Route, Shape, Truth};

use crate::address::Address;
use crate::names::{has_word, is_alike};
use crate::parser::{Arity, Opt, Others};
use crate::places::{Place, Rank, settings};
use crate::program::Program;
use crate::python::syntax::last_name;
use crate::python::{Call, Form, Node};
use crate::trace::Origin;
use crate::wirer::Wirer;

/// `warmup_lr` may be given as `lr` for a while, and is still another setting.
const RELATED_WORDS: &str = "warmup warm min max final end decay scheduler schedule factor gamma";

type Result<T = ()> = std::result::Result<T, Problem>;

pub fn wire<'p>(program: &'p Program<'p>, key: &Key, wirer: &mut Wirer) -> Result {
    let mut router = Router { program, key, name: meant_name(program, key), wirer };
    match Address::of(key) {
        Some(address) => router.by_address(&address),
        None if program.inquiry.has_style || key.starts_with('-') || !program.has_entry => Ok(()),
        None => router.by_name(),
    }
}

/// `lr` and `learning_rate` are one name to everybody, unless the program has both.
fn meant_name<'p, 'k>(program: &'p Program<'p>, key: &'k str) -> &'k str {
    const RATE: [&str; 2] = ["lr", "learning_rate"];
    let has = |name| {
        program.parser.option(name).is_some()
            || program.places_named(name).iter().any(|own| own.rank < Rank::Default)
    };
    match RATE.iter().position(|own| is_alike(own, key)) {
        Some(at)
            if !has(key)
                && (has(RATE[1 - at])
                    || program.parser.others == Others::HuggingFace && at == 0) =>
        {
            RATE[1 - at]
        }
        _ => key,
    }
}

struct Router<'r, 'p, 'w> {
    program: &'p Program<'p>,
    key: &'r Key,
    /// What the program calls it.
    name: &'r str,
    wirer: &'r mut Wirer<'w>,
}

impl<'p> Router<'_, 'p, '_> {
    fn by_address(&mut self, &Address { file, line, name }: &Address) -> Result {
        let Self { program, key, .. } = *self;
        let path = program.files.real(&program.cwd.join(file));
        let is_there = |place: &Place| {
            let own = &place.source.path;
            path.as_ref().map_or(own.ends_with(file), |path| path == own)
                && line.is_none_or(|line| line == place.line())
        };
        let places =
            program.places_named(name).into_iter().filter(|place| file == "*" || is_there(place));
        let mut places = Vec::from_iter(places.map(|place| Place { key: None, ..place }));
        let is_spelt_so = |place: &Place| name.ends_with(place.name());
        if file != "*" && places.iter().any(is_spelt_so) {
            places.retain(is_spelt_so);
        }
        match &settings(places, name)[..] {
            [] => Err(refusal::nowhere(program, key, name)),
            several @ [_, _, ..] if file != "*" => {
                Err(refusal::several(key, &[], several, self.wirer))
            }
            all => self.by_edits(&all.concat()),
        }
    }

    fn by_name(&mut self) -> Result {
        let Self { program, key, name, .. } = *self;
        let mut places = program.places_named(name);
        places.retain(|place| place.rank != Rank::Unused);
        if let Some(option) = program.parser.option(name) {
            return self.by_option(option, name, places);
        }
        let is_a_known_key = places.iter().any(|place| place.key.is_some());
        if let Some(dialect) =
            program.parser.dialect().filter(|_| self.is_for_overrides(is_a_known_key))
        {
            self.wirer.add_override(key, key, dialect, None);
            return Ok(());
        }
        if is_a_known_key {
            return self.by_places(&[], places);
        }
        if program.parser.others.is_open() {
            // Only a program that is seen to take its constants from the command line has the other name there.
            let is_seen =
                matches!(program.parser.others, Others::Assignments { .. } | Others::HuggingFace);
            // A file of settings that the command names takes the place of the program's constants.
            let is_named = |place: &Place| {
                program.arguments.iter().any(|word| place.source.path.ends_with(word))
            };
            if places.iter().any(is_named) {
                places.retain(is_named);
            }
            if let [setting] = &settings(places, name)[..] {
                self.wirer.note_own_value(key, setting);
            }
            self.wirer.add_undeclared(key, if is_seen { name } else { key }, program);
            return Ok(());
        }
        if program.inquiry.passed_on.contains(key) {
            self.wirer.routes(key);
            return Ok(());
        }
        let (options, given) = self.what_it_is_given();
        places.extend(given);
        match options[..] {
            [] if places.is_empty() => self.by_last_resort(),
            [option] if places.iter().all(|place| place.rank >= Rank::Default) => {
                self.by_option(option, &option.dest, Vec::new())
            }
            _ => self.by_places(&options, places),
        }
    }

    /// `others` are the other places of its name.
    fn by_option(&mut self, option: &'p Opt<'p>, name: &str, others: Vec<Place<'p>>) -> Result {
        let Self { program, key, .. } = *self;
        let default = option.default.and_then(|own| program.place_at(own));
        let is_given = program.given.values(option, program.arguments).is_some();
        let is_converted = |call: &Call| call.values().any(|own| last_name(own) == option.dest);
        let is_garbled = option.garbles
            && default.is_some()
            && !is_given
            && !program.index.calls_of("int float eval").any(is_converted);
        match program.parser.route(option, name).filter(|_| !program.parser.is_deaf && !is_garbled)
        {
            None => self
                .by_edits(&[default.clone().ok_or_else(|| refusal::unsettable(key, option))?])?,
            Some(_) if option.arity == Arity::None && is_given => {
                return Err(refusal::already_given(key, option));
            }
            Some(route) => self.wirer.add_option(key, option, route),
        }
        // A file of settings may take the place of the default, in ways that cannot all be seen.
        let in_files =
            others.iter().filter(|own| own.found.is_some() && own.rank <= Rank::Possible);
        match option.implicit_default().filter(|_| in_files.clone().next().is_none()) {
            Some(text) => self.wirer.note_own_text(key, text),
            None => self.wirer.note_own_value(key, default.iter().chain(in_files)),
        }
        if let Some([(_, text)]) = program.given.values(option, program.arguments).as_deref() {
            self.wirer.note_own_text(key, text);
        }
        let overruling = overruled::places(program, option, others);
        self.wirer.note_own_value(key, &overruling);
        for place in &overruling {
            self.wirer.add_value(key, place, false);
        }
        Ok(())
    }

    /// Whether the key is an override as it stands, although no value that was read has this name.
    fn is_for_overrides(&self, is_a_known_key: bool) -> bool {
        let Self { program, key, .. } = *self;
        let (index, is_dotted) = (&program.index, key.contains('.'));
        let last = key.rsplit('.').next().unwrap_or(key);
        let is_bound = index.bindings_of(last).next().is_some();
        let is_section =
            |place: Place| place.key.is_some_and(|own| own.starts_with(&format!("{key}.")));
        match &program.hydra {
            _ if key.starts_with(['+', '~']) => true,
            Some(hydra) if hydra.is_group(key) || key.starts_with("hydra.") => true,
            _ if is_a_known_key => false,
            Some(hydra) if hydra.is_partial => is_dotted || is_bound || hydra.configs.is_empty(),
            Some(_) => program.config_places().any(is_section),
            // detectron2 has the defaults, and refuses what they lack.
            None if program.parser.dialect() == Some(Dialect::Pairs) => {
                is_dotted && index.mentions("get_cfg") && index.definitions("get_cfg").is_empty()
            }
            // These take any key, and the program may read one that no file has.
            None => index.mentions(last) || is_bound && is_dotted,
        }
    }

    /// `lr` also means what `Adam(lr=args.learning_rate)` is given: these options and these places.
    fn what_it_is_given(&self) -> (Vec<&'p Opt<'p>>, Vec<Place<'p>>) {
        let Self { program, key, .. } = *self;
        let keywords = program
            .index
            .bindings_of(key)
            .filter(|own| matches!(own.form, Form::Keyword(_) | Form::Entry));
        let second = |call: &'p Call<'p>| Some(call.inner(call.node.arguments.args.get(1)?));
        let of_optimisers = program.optimisers().filter(|_| &**key == "lr").filter_map(second);
        let nodes = keywords.map(|own| own.value).chain(of_optimisers);
        let nodes = nodes.filter(|&node: &Node| program.place_at(node).is_none());
        let (mut options, mut places) = (Vec::new(), Vec::new());
        for traced in nodes.flat_map(|node| program.origins(node)) {
            let is_related =
                |name: &str| has_word(name, RELATED_WORDS) && !has_word(key, RELATED_WORDS);
            match traced.origin {
                Origin::Option(option) if is_related(&option.dest) => {}
                Origin::Place(place) if is_related(place.name()) => {}
                Origin::Option(option) if !option.flags.is_empty() => options.push(option),
                Origin::Place(place)
                    if !place.path.is_empty() && !is_alike(place.name(), self.name) =>
                {
                    places.push(place)
                }
                _ => {}
            }
        }
        places.retain(|place| place.rank < Rank::Default || place.key.is_some());
        let places = places.into_iter().unique_by(|own| (&own.source.path, own.range.clone()));
        (options.into_iter().unique_by(|own| &own.dest).collect(), places.collect())
    }

    /// `rivals` are options that the name could mean as well.
    fn by_places(&mut self, rivals: &[&Opt], places: Vec<Place<'p>>) -> Result {
        match (rivals, &settings(places, self.name)[..]) {
            ([], [places]) => match places[0].key.as_ref().zip(self.program.parser.dialect()) {
                Some((name, dialect)) => {
                    self.wirer.add_override(self.key, name, dialect, places.first());
                    Ok(())
                }
                None => self.by_edits(places),
            },
            (_, several) => Err(refusal::several(self.key, rivals, several, self.wirer)),
        }
    }

    fn by_edits(&mut self, places: &[Place]) -> Result {
        if let Some((place, other)) =
            places.iter().find_map(|place| Some((place, self.other_name(place)?)))
        {
            return Err(refusal::shared(self.key, place, other, self.wirer));
        }
        self.wirer.routes(self.key);
        self.wirer.note_own_value(self.key, places);
        match places.iter().find(|place| !self.wirer.add_value(self.key, place, true)) {
            Some(taken) => Err(refusal::taken(self.key, taken, self.wirer)),
            None => Ok(()),
        }
    }

    /// The `b` of `a = b = 0.1`, which an edit for `a` would change too.
    fn other_name(&self, place: &Place) -> Option<&'p str> {
        let bindings = self.program.index.bindings.iter().filter(|own| {
            matches!(own.form, Form::Variable | Form::Member)
                && !is_alike(own.name(), place.name())
                && place.range.start == own.value.expr.start().to_usize()
        });
        let mut same =
            bindings.filter(|own| self.program.place_of(own).is_some_and(|own| own.is(place)));
        same.next().map(|own| own.name())
    }

    fn by_last_resort(&mut self) -> Result {
        let Self { program, key, .. } = *self;
        if let Some(opposite) =
            program.parser.option(&format!("no-{key}")).filter(|own| own.arity == Arity::None)
        {
            let flag = opposite.flag().to_owned();
            let truth = Truth::Switch { on: None, off: Some(flag.clone()) };
            self.wirer.add_option(
                key,
                opposite,
                Route::Option { flag, truth, list: ListForm::Spaced },
            );
            return Ok(());
        }
        // An optimiser that is given no rate has that of its library.
        let lacks_rate =
            |call: &&Call| call.node.arguments.find_argument("lr", 1).is_none() && !call.unpacks();
        let optimiser = program.optimisers().exactly_one().ok().filter(|call| {
            (is_alike(key, "lr") || is_alike(key, "learning_rate")) && lacks_rate(call)
        });
        if let Some(place) =
            optimiser.and_then(|call| program.new_keyword(call, "lr", Shape::Float))
        {
            return self.by_edits(&[place]);
        }
        let is_strict = program.index.mentions("parse_args");
        if let Some(option) = program.parser.abbreviated(key).filter(|_| is_strict) {
            return self.by_option(option, &option.dest, Vec::new());
        }
        // A module that was not found may add the option, and the parser would refuse an unknown one.
        if program.has_unknown_modules && is_strict || program.parser.others == Others::Perhaps {
            self.wirer.add_undeclared(key, key, program);
            return Ok(());
        }
        Err(refusal::nowhere(program, key, key))
    }
}
