//! Making a program's randomness follow the run's seed, apart from that which chooses its data.

mod origins;
mod sinks;
mod split;
mod statements;

use std::collections::BTreeSet;

use itertools::Itertools;
use ruff_python_ast::Expr;
use ruff_text_size::Ranged;
use stoker_model::{Edit, Key, Shape, is_among, listed};

use self::origins::{
    SLOT, is_chance, is_drawn, is_fixed, is_more_than_a_seed, is_repeated, origins, seed_argument,
};
use self::sinks::{Library, Sink};
use self::split::Purpose;
use crate::names::{has_word, is_alike};
use crate::parser::{Arity, Opt, Others};
use crate::places::{Place, Rank};
use crate::program::Program;
use crate::python::syntax::text;
use crate::python::{Call, Form, Node, ScopeId};
use crate::trace::{Origin, Traced};
use crate::wirer::Wirer;

/// Between the seeds of one run. Those of a sweep's runs are closer together.
const SPACING: usize = 1_000_003;
const DRAWN: &str = "__import__(\"random\").getrandbits(31)";

/// A call that seeds, with all that its seed may come from.
type Seeding<'p> = (Sink<'p>, Vec<Traced<'p>>);

pub fn wire<'p>(program: &'p Program<'p>, key: &Key, wirer: &mut Wirer) {
    let traces =
        |sink: &Sink<'p>| sink.seed.map(|node| origins(program, node, 0)).unwrap_or_default();
    let seedings =
        Vec::from_iter(sinks::find(program).into_iter().map(|sink| (sink, traces(&sink))));
    let option = program.parser.option(key).filter(|own| own.arity != Arity::None);
    let takes_option = |(_, traces): &&Seeding| {
        traces.iter().any(|traced| matches!(traced.origin, Origin::Option(own) if option.is_some_and(|option| option.dest == own.dest)))
    };
    let by_option = BTreeSet::from_iter(
        seedings.iter().filter(takes_option).flat_map(|(sink, _)| sink.libraries),
    );
    let follows_option = seedings.iter().any(|own| takes_option(&own));
    // With an option, another seed matters only if it takes a shared generator away from the option.
    // Those at the top of a module are set before the option's.
    let stays = |seeding @ (sink, _): &&Seeding| {
        let is_at_top = program.index.scopes[sink.call.scope].parent.is_none();
        follows_option
            && !takes_option(seeding)
            && sink.libraries.first().is_none_or(|own| is_at_top && by_option.contains(own))
    };
    let has_way = program.inquiry.is_seed_placed;
    let (seeded, fixed, kept) = Default::default();
    let mut seeder = Seeder { program, key, wirer, seeded, fixed, kept, follows_option, has_way };
    option.into_iter().for_each(|option| seeder.pass(option));
    seedings.iter().filter(|own| !stays(own)).for_each(|own| seeder.wire_sink(own));
    seeder.keep_the_data();
    seeder.wire_settings(&seedings);
    seeder.wire_trainer();
    seeder.wire_environments();
    seeder.seed_the_rest();
    seeder.decide_on_the_option();
}

struct Seeder<'s, 'p, 'w> {
    program: &'p Program<'p>,
    key: &'s Key,
    wirer: &'s mut Wirer<'w>,
    /// The libraries that surely get a seed which follows the run's.
    seeded: BTreeSet<Library>,
    /// The fixed seeds that have been replaced, each with the function that it is given to.
    fixed: Vec<(String, Place<'p>)>,
    /// The seeds of the data, each with the number that it is.
    kept: Vec<(Node<'p>, Place<'p>)>,
    /// The option that has the seed's own name is used for seeding.
    follows_option: bool,
    /// The seed gets in by an option or a setting that the program has itself.
    has_way: bool,
}

impl<'p> Seeder<'_, 'p, '_> {
    fn wire_sink(&mut self, (sink, traces): &Seeding<'p>) {
        let has_option = traces.iter().any(|own| matches!(own.origin, Origin::Option(_)));
        let mut follows = sink.seed.is_none() && sink.takes_runs_seed;
        let mut shifted = Vec::new();
        for traced in traces {
            let site = traced.call.unwrap_or(sink.call);
            match (&traced.origin, split::purpose(self.program, sink, site, &traced.names)) {
                (Origin::Option(_), _) if self.follows_option => follows = true,
                (Origin::Option(_), Purpose::Training) if self.program.inquiry.is_seed_placed => {
                    follows = true
                }
                (origin, Purpose::Training) if is_more_than_a_seed(origin, self.key) => {
                    shifted.push(seed_argument(&self.program.index, traced))
                }
                (Origin::Place(place), Purpose::Training) if is_fixed(place) => {
                    self.replace(sink, place);
                    follows = true;
                }
                (Origin::Computed(node), Purpose::Training) if is_chance(node.expr) => {
                    follows |= self.replace_chance(*node, [sink.call, site], has_option)
                }
                (origin, Purpose::Training) => follows |= self.wire_origin(origin),
                (Origin::Place(_), Purpose::Data(last_draw)) => {
                    self.note_data(site);
                    last_draw.into_iter().for_each(|last| self.seed_again(site, last));
                }
                _ => {}
            }
        }
        let is_shifted = !shifted.is_empty();
        // A function that seeds may have other callers, whose seeds are to stay as they are.
        let is_shared = shifted.len() < traces.len();
        let nodes = shifted.into_iter().filter_map(|argument| {
            argument.filter(|_| is_shared).or(sink.seed.filter(|_| !follows))
        });
        nodes.for_each(|node| self.shift(node));
        let source = |call: &Call| self.program.index.source(call.scope);
        let is_sure =
            |call: &Call| call.condition.is_none_or(|test| has_word(source(call).of(test), "seed"));
        if (follows || is_shifted)
            && is_sure(sink.call)
            && traces.iter().filter_map(|own| own.call).all(is_sure)
        {
            self.seeded.extend(sink.libraries);
        }
    }

    /// Seeds that differed, as those of a teacher and a student do, go on to differ.
    fn replace(&mut self, sink: &Sink, place: &Place<'p>) {
        let callee = self.program.index.callee(sink.call);
        self.fixed.push((callee.clone(), place.clone()));
        let same = self.fixed.iter().filter(|(own, _)| *own == callee);
        let mut numbers = same.map(|(_, own)| &own.texts).unique();
        let Some(position @ 1..) = numbers.position(|own| *own == place.texts) else {
            return self.set(place);
        };
        let edit = Edit {
            range: place.range.clone(),
            before: "((".to_owned(),
            value: Some((self.key.clone(), SLOT)),
            after: format!(" + {}) % 2**32)", position * SPACING),
            is_needed: !self.follows_option,
        };
        self.wirer.add_edit(self.key, place.source, edit, "moved, to stay another seed");
    }

    /// Tells whether the run's seed stands in for the clock now. `calls` hand it to a generator.
    fn replace_chance(&mut self, node: Node, calls: [&Call; 2], has_option: bool) -> bool {
        let index = &self.program.index;
        let overrules = index.bindings.iter().any(|own| {
            let is_around = own.value.scope == node.scope
                && own.value.expr.range().contains_range(node.expr.range());
            is_around && own.form == Form::Member && own.condition.is_none()
        });
        // Beside an option the clock only stands in for it. A drawn seed follows the generator that draws it.
        let stays = if has_option { !overrules } else { is_drawn(node.expr) };
        if stays {
            return false;
        }
        // A seed that is taken anew for each batch or worker must not become the same for all.
        let is_once = !calls.iter().any(|call| is_repeated(index, call));
        if is_once {
            self.surround(node, None, "in place of a random seed");
        } else {
            self.edit_in(node, DRAWN, "drawn, in place of a random seed");
        }
        is_once
    }

    fn note_data(&mut self, site: &'p Call<'p>) {
        let is_named = |own: &&Expr| own.is_name_expr() || own.is_attribute_expr();
        for node in site.values().filter(is_named).map(|own| site.inner(own)) {
            if let [Traced { origin: Origin::Place(place), .. }] = &self.program.origins(node)[..] {
                self.kept.push((node, place.clone()));
            }
        }
    }

    /// One constant may seed both the training and the split, and only the training is to change.
    fn keep_the_data(&mut self) {
        for (node, place) in std::mem::take(&mut self.kept) {
            if self.fixed.iter().any(|(_, own)| own.is(&place)) {
                self.edit_in(
                    node,
                    &format!("({})", place.texts[0]),
                    "stays, since it chooses the data",
                );
            }
        }
    }

    fn edit_in(&mut self, node: Node, text: &str, how: &str) {
        let edit =
            Edit { range: node.expr.range().into(), before: text.to_owned(), ..Edit::default() };
        self.wirer.add_edit(self.key, self.program.index.source(node.scope), edit, how);
    }

    /// Tells whether that origin now gives the run's seed.
    fn wire_origin(&mut self, origin: &Origin<'p>) -> bool {
        match origin {
            Origin::Option(option) => self.pass(option),
            Origin::Place(place)
                if place.slot.was != Shape::Null
                    || place.found.is_some()
                    || place.key.is_some() =>
            {
                self.set(place)
            }
            Origin::Computed(node) => {
                return self.program.index.source(node.scope).of(node.expr).contains("STOKER_SEED");
            }
            _ => return false,
        }
        true
    }

    fn pass(&mut self, option: &'p Opt<'p>) {
        let Self { program, key, .. } = *self;
        if program.parser.is_deaf {
            option
                .default
                .and_then(|own| program.place_at(own))
                .iter()
                .for_each(|place| self.set(place));
        } else if !option.flags.is_empty() && !program.inquiry.is_seed_placed {
            self.has_way = true;
            if !program.inquiry.has_style {
                self.wirer.add_option(key, option, option.route.clone());
            }
        }
    }

    fn set(&mut self, place: &Place) {
        let Self { program, key, .. } = *self;
        let has_its_name = is_alike(&place.path.join("."), key);
        let is_reference = place.texts.iter().any(|own| own.starts_with("${")) && !has_its_name;
        let is_word = place.slot.was == Shape::Text
            && place.texts.iter().any(|own| own.starts_with(char::is_alphabetic) && own != "None");
        if is_reference
            || is_word
            || matches!(place.slot.was, Shape::Truth | Shape::List | Shape::Tuple)
        {
            return;
        }
        match place.key.as_ref().zip(program.parser.dialect()) {
            Some((name, dialect)) if !program.inquiry.has_style => {
                self.wirer.add_override(key, name, dialect, Some(place))
            }
            // The style passes it already.
            Some(_) if has_its_name => {}
            _ => _ = self.wirer.add_value(key, place, !self.follows_option),
        }
        self.has_way |= place.key.is_some() || place.found.is_some();
    }

    fn edit(&mut self, scope: ScopeId, edit: Edit, how: &str) {
        let edit = Edit { value: Some((self.key.clone(), SLOT)), ..edit };
        self.wirer.add_edit(self.key, self.program.index.source(scope), edit, how);
    }

    /// Puts the seed in place of an expression, with a text on each side.
    fn surround(&mut self, node: Node, sides: Option<[String; 2]>, how: &str) {
        let [before, after] = sides.unwrap_or_default();
        self.edit(
            node.scope,
            Edit { range: node.expr.range().into(), before, after, is_needed: true, value: None },
            how,
        );
    }

    /// A program that goes through several seeds, or seeds with a setting, gets as many others in each run.
    fn shift(&mut self, node: Node) {
        const SHIFT: &str =
            "(lambda own, by: own + str(by) if isinstance(own, str) else (own or 0) + by)";
        let own = self.program.index.source(node.scope).of(node.expr);
        let sides = [format!("{SHIFT}(({own}), 1000 * ("), " % 1000000))".to_owned()];
        self.surround(node, Some(sides), "added to each of the program's own seeds");
    }

    /// A seed for the data also fixes all that is drawn later, so the run's seed takes over after the data.
    fn seed_again(&mut self, site: &Call, last_draw: usize) {
        let Some(seed) = site.values().next().filter(|_| site.node.arguments.len() == 1) else {
            return;
        };
        let source = self.program.index.source(site.scope);
        let before = &source.text[site.node.start().into()..seed.start().into()];
        let after = &source.text[seed.end().into()..site.node.end().into()];
        let (opening, edit) =
            statements::after(site.onward, last_draw, &source.text, before, after);
        opening.into_iter().for_each(|own| _ = self.wirer.add_edit("", source, own, ""));
        self.edit(site.scope, edit, "set again once the data is chosen");
    }

    /// Libraries seed themselves from their settings, where no call of the program's shows it.
    fn wire_settings(&mut self, seedings: &[Seeding]) {
        if self.has_way {
            return;
        }
        let origins = seedings.iter().flat_map(|(_, traces)| traces).map(|traced| &traced.origin);
        let is_traced = |place: &Place| {
            origins.clone().any(|own| matches!(own, Origin::Place(own) if own.is(place)))
        };
        let mut places = self.program.places_named(self.key);
        places.retain(|place| {
            let is_setting = place.found.is_some() || place.key.is_some() || self.seeded.is_empty();
            let is_for_data = split::is_for_data(&place.context) || split::is_for_data(&place.path);
            is_setting && place.rank <= Rank::Possible && !is_for_data && !is_traced(place)
        });
        let top = places.iter().map(|own| own.path.len()).min();
        places.iter().filter(|own| Some(own.path.len()) == top).for_each(|place| self.set(place));
    }

    /// Hugging Face's Trainer seeds everything with 42 unless it is told otherwise.
    fn wire_trainer(&mut self) {
        let program = self.program;
        let is_theirs = |call: &&Call| {
            sinks::is_trainer_arguments(call.name)
                && program.index.definitions(call.name).is_empty()
        };
        let unseeded = program
            .index
            .calls()
            .filter(is_theirs)
            .filter(|call| call.keyword("seed").is_none() && !call.unpacks());
        unseeded
            .filter_map(|call| program.new_keyword(call, "seed", Shape::Integer))
            .for_each(|place| self.set(&place));
    }

    /// Each of Gym's environments has a generator of its own, and gets a seed of its own from Python's.
    fn wire_environments(&mut self) {
        const SEEDED: &str = "(lambda env, seed: [env.action_space.seed(seed), env.seed(seed) \
            if hasattr(env.unwrapped, \"seed\") else env.reset(seed=seed), env][-1])(";

        let index = &self.program.index;
        let seeds = |call: &Call| call.name == "seed" || call.keyword("seed").is_some();
        if index
            .calls_of("seed reset")
            .any(|call| seeds(call) && has_word(call.receiver(), "env envs"))
        {
            return;
        }
        for call in index
            .calls_of("make")
            .filter(|call| is_among(&index.callee(call), "gym.make gymnasium.make"))
        {
            let source = index.source(call.scope);
            self.wirer.add_around(
                self.key,
                source,
                call.node.range().into(),
                [SEEDED, &format!(", {DRAWN})")],
                "seeds the environment",
            );
        }
    }

    fn seed_the_rest(&mut self) {
        let mut unseeded = sinks::used(self.program);
        unseeded.retain(|own| !self.seeded.contains(own));
        if unseeded.is_empty() || self.program.parser.others == Others::HuggingFace {
            return;
        }
        let calls = Vec::from_iter(unseeded.iter().map(|own| own.seeding())).join(", ");
        // Ranks and spawned workers had different streams, and keep them.
        let before = format!("__name__ == \"__main__\" and (lambda seed: [{calls}])((");
        let after = " + int(__import__(\"os\").environ.get(\"RANK\", 0))) % 2**32)";
        if let Some(edit) = statements::at_start(self.program, &before, after) {
            let is_needed = !self.has_way && self.seeded.is_empty();
            self.edit(0, Edit { is_needed, ..edit }, &format!("seeds {} first", listed(&unseeded)));
        }
    }

    /// A program whose options are not all known gets the seed's, unless it has shown that it takes none.
    fn decide_on_the_option(&mut self) {
        let Self { program, key, .. } = *self;
        if self.wirer.arguments.routes.contains_key(key) || program.inquiry.is_seed_placed {
            return;
        }
        let index = &program.index;
        let names_it = index.mentions(&format!("--{key}"))
            || index.bindings_of(key).next().is_some()
            || index.texts.iter().any(|own| text(own.expr) == Some(key));
        let is_unseeded = self.seeded.is_empty() && !self.has_way;
        let takes_it = match program.parser.others {
            _ if program.inquiry.has_style && (self.has_way || program.hydra.is_some()) => true,
            Others::Refused => false,
            Others::Assignments { .. } => names_it,
            Others::ByHand => names_it || is_unseeded && sinks::used(program).is_empty(),
            Others::Perhaps => is_unseeded,
            Others::Options => names_it || is_unseeded,
            Others::HuggingFace => true,
        };
        if !takes_it {
            self.wirer.routes(key);
        } else if !program.inquiry.has_style {
            self.wirer.add_undeclared(key, key, program);
        }
    }
}
