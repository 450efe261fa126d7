//! What is said when a parameter has no way in, or more than one.

use itertools::Itertools;
use stoker_model::{Key, Problem, nearest};

use crate::names::is_alike;
use crate::parser::Opt;
use crate::places::{Place, Rank};
use crate::program::Program;
use crate::wirer::Wirer;

const MOST_PLACES: usize = 12;
const MOST_NAMES: usize = 4;

pub fn several(key: &Key, options: &[&Opt], settings: &[Vec<Place>], wirer: &Wirer) -> Problem {
    let places = Vec::from_iter(settings.iter().filter_map(|own| own.first()));
    let of_place = |place: &&Place| {
        let within =
            place.context.iter().chain(&place.path[..place.path.len().saturating_sub(1)]).join(".");
        let within = if within.is_empty() { within } else { format!(", in {within}") };
        (
            shortest_name(key, place, &places, wirer),
            wirer.location(place.source, place.range.start) + &within,
        )
    };
    let of_option = |option: &&Opt| {
        (option.dest.clone(), wirer.location(option.source, option.offset) + ", an option")
    };
    let all = Vec::from_iter(options.iter().map(of_option).chain(places.iter().map(of_place)));
    let shown = all.iter().take(MOST_PLACES);
    let width = shown.clone().map(|(name, _)| name.chars().count()).max().unwrap_or(0);

    let last = key.rsplit(':').next().unwrap_or(key);
    let mut hint = format!("name the one that you mean, as in `{}`", all[0].0);
    if options.is_empty() && places.iter().all(|own| is_alike(own.name(), last)) {
        hint += &format!("; `*:{last}` sets them all");
    }
    Problem::new(format!("`{key}` could be any of {} places", all.len()), hint)
        .with_details(shown.map(|(name, location)| format!("{name:width$}  {location}")))
        .about(&**key)
}

/// A name for one place that none of the others has.
fn shortest_name(key: &str, place: &Place, all: &[&Place], wirer: &Wirer) -> String {
    if let Some(key) = &place.key {
        return key.clone();
    }
    let file = wirer.near(&place.source.path).display().to_string();
    let others = all
        .iter()
        .filter(|own| own.source.path == place.source.path && !std::ptr::eq(**own, place));
    let (name, path) = (place.name(), place.path.join("."));
    let is_own_path =
        place.path.len() > 1 && others.clone().all(|own| !own.path.ends_with(&place.path));
    // A dotted name has already left out places that its last part alone would mean.
    let typed = key.rsplit(':').next().filter(|own| own.contains('.'));
    match () {
        () if let Some(typed) = typed.filter(|_| others.clone().next().is_none()) => {
            format!("{file}:{typed}")
        }
        () if typed.is_none() && others.clone().all(|own| own.name() != name) => {
            format!("{file}:{name}")
        }
        () if is_own_path || place.found.is_some() => format!("{file}:{path}"),
        () => format!("{file}:{}:{name}", place.line()),
    }
}

pub fn nowhere<'p>(program: &'p Program<'p>, key: &Key, name: &str) -> Problem {
    let options = program.parser.options.iter().flat_map(Opt::names).map(str::to_owned);
    let constants = program.index.bindings.iter().filter_map(|own| program.place_of(own));
    let places = program.config_places().chain(constants).filter(|own| own.rank != Rank::Unused);
    let spelt = |own: Place| {
        own.key.clone().unwrap_or_else(|| {
            if own.found.is_some() && name.contains('.') {
                own.path.join(".")
            } else {
                own.name().to_owned()
            }
        })
    };
    let mut known =
        Vec::from_iter(options.chain(places.map(spelt)).filter(|own| own != name).unique());

    let mut near = Vec::from_iter(
        known
            .extract_if(.., |own| is_short_for(name, own) || is_short_for(own, name))
            .take(MOST_NAMES),
    );
    while let Some(next) = nearest(name, known.iter().map(String::as_str))
        .filter(|_| near.len() < MOST_NAMES)
        .map(str::to_owned)
    {
        known.retain(|own| *own != next);
        near.push(next);
    }
    let what = match key.split_once(':') {
        Some((file, _)) if file != "*" => format!("`{file}` sets no `{name}` to a plain value"),
        _ => format!(
            "`{}` has no option, key or constant `{name}`",
            program.modules.all.first().map_or("the program", |own| own.source.file_name())
        ),
    };
    let hint = match &near[..] {
        [] => format!(
            "name its place, as in `model.py:{name}`; `style: flags` passes it as an option all the same, and `hidden: [{key}]` keeps it from the program"
        ),
        _ => format!(
            "did you mean {}? To name a place, write it like `model.py:{name}`",
            near.iter().map(|own| format!("`{own}`")).join(" or ")
        ),
    };
    Problem::new(what, hint).about(&**key)
}

/// As `lr` is for `learning_rate` and for `base_lr`.
fn is_short_for(short: &str, long: &str) -> bool {
    let words = || long.split(['_', '-', '.']).filter(|word| !word.is_empty());
    let initials = String::from_iter(words().filter_map(|word| word.chars().next()));
    short.len() > 1 && (is_alike(short, &initials) || words().any(|word| is_alike(word, short)))
}

pub fn unsettable(key: &Key, option: &Opt) -> Problem {
    let message = format!(
        "`{key}` cannot be set: the program does not read `{}` from its command line",
        option.flag()
    );
    Problem::new(message, "give that option a plain `default`, which stoker can then change")
        .about(&**key)
}

pub fn already_given(key: &Key, option: &Opt) -> Problem {
    let message =
        format!("the command has `{}` already, so `{key}` could not turn it off", option.flag());
    Problem::new(message, "leave it out of the command").about(&**key)
}

pub fn taken(key: &Key, place: &Place, wirer: &Wirer) -> Problem {
    let message = format!(
        "`{key}` and another parameter both mean the value at {}",
        wirer.location(place.source, place.range.start)
    );
    Problem::new(message, "keep one of them").about(&**key)
}

pub fn shared(key: &Key, place: &Place, other: &str, wirer: &Wirer) -> Problem {
    let location = wirer.location(place.source, place.range.start);
    let message = format!("`{key}` and `{other}` are given one value at {location}");
    Problem::new(message, "give each an assignment of its own").about(&**key)
}
