//! The calls that seed a generator of random numbers.

use std::fmt;

use stoker_model::is_among;

use crate::program::Program;
use crate::python::{Call, Node};

/// These bring PyTorch with them.
const TORCH_PACKAGES: &str = "lightning pytorch_lightning transformers timm dgl fastai accelerate diffusers stable_baselines3";
/// These draw from NumPy's generator.
const NUMPY_PACKAGES: &str = "numpy sklearn scipy pandas albumentations imgaug";
/// Their argument makes a generator of its own.
const GENERATORS: &str = "RandomState default_rng Random SeedSequence PCG64 PRNGKey";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Library {
    Python,
    NumPy,
    Torch,
    TensorFlow,
}

const ALL: &[Library] = &[Library::Python, Library::NumPy, Library::Torch, Library::TensorFlow];

#[derive(Clone, Copy)]
pub struct Sink<'p> {
    pub call: &'p Call<'p>,
    pub seed: Option<Node<'p>>,
    /// Those whose shared generator it seeds.
    pub libraries: &'static [Library],
    /// It makes a generator of a library that the training itself does not use.
    pub is_aside: bool,
    /// Without an argument it takes the run's seed.
    pub takes_runs_seed: bool,
}

pub fn find<'p>(program: &'p Program<'p>) -> Vec<Sink<'p>> {
    let has_framework = used(program).iter().any(|own| *own >= Library::Torch)
        || program.modules.packages.contains("jax");
    let sink = |call: &'p Call<'p>| {
        let keyword =
            ["seed", "random_state", "random_seed"].iter().find_map(|name| call.keyword(name));
        let is_seeding = call.name.to_lowercase().contains("seed")
            || is_among(call.name, GENERATORS)
            || call.name == "key";
        let is_projects = !program.index.definitions(call.name).is_empty();
        let callee = (is_seeding || keyword.is_some()).then(|| program.index.callee(call))?;
        let libraries = shared_generators(&callee, is_projects);
        let is_seeding = is_seeding && (call.name != "key" || callee.starts_with("jax."));
        // The project's own function is followed from the calls inside it.
        if is_projects && libraries.is_empty()
            || is_among(call.name, "format dict print set_defaults")
        {
            return None;
        }
        let first = call.node.arguments.args.first().filter(|_| is_seeding);
        Some(Sink {
            call,
            seed: first.or(keyword).map(|own| call.inner(own)),
            libraries: if is_trainer_arguments(call.name) { ALL } else { libraries },
            is_aside: has_framework && is_among(call.name, GENERATORS) && call.name != "PRNGKey",
            takes_runs_seed: callee.starts_with("stoker."),
        })
    };
    program.index.calls().filter_map(sink).collect()
}

fn shared_generators(callee: &str, is_projects: bool) -> &'static [Library] {
    let last = callee.rsplit('.').next().unwrap_or(callee);
    match callee {
        "random.seed" => &[Library::Python],
        "numpy.random.seed" | "np.random.seed" => &[Library::NumPy],
        "torch.manual_seed" | "torch.random.manual_seed" => &[Library::Torch],
        _ if is_among(callee.split('.').next().unwrap_or(callee), "tensorflow tf")
            && !callee.contains("keras")
            && last.ends_with("seed") =>
        {
            &[Library::TensorFlow]
        }
        _ if !is_projects
            && is_among(last, "seed_everything set_seed set_random_seed random_seed") =>
        {
            ALL
        }
        _ => &[],
    }
}

pub fn is_trainer_arguments(name: &str) -> bool {
    name.ends_with("TrainingArguments") || is_among(name, "SFTConfig DPOConfig GRPOConfig")
}

/// The libraries from which the program may draw.
pub fn used(program: &Program) -> Vec<Library> {
    let packages = &program.modules.packages;
    let has = |names: &str| packages.iter().any(|own| is_among(own, names));
    let has_torch = has(TORCH_PACKAGES) || packages.iter().any(|own| own.starts_with("torch"));
    let draws_with_numpy = has(NUMPY_PACKAGES)
        && (program.index.mentions("random")
            || has("sklearn albumentations imgaug")
            || program.index.mentions("sample")
            || program.index.mentions("rvs"));
    // Beside torch, TensorFlow is there for its logs or as another back end, and importing it takes seconds.
    let uses = [
        has("random albumentations gym gymnasium"),
        draws_with_numpy,
        has_torch,
        has("tensorflow keras") && !has_torch,
    ];
    ALL.iter().zip(uses).filter_map(|(library, is_used)| is_used.then_some(*library)).collect()
}

impl Library {
    /// An expression that seeds it with `seed`, if it is installed, and that binds no name.
    pub fn seeding(self) -> String {
        let (module, function) = match self {
            Self::Python => return "__import__(\"random\").seed(seed)".to_owned(),
            Self::NumPy => ("numpy", "random.seed"),
            Self::Torch => ("torch", "manual_seed"),
            Self::TensorFlow => ("tensorflow", "compat.v1.set_random_seed"),
        };
        format!(
            "__import__(\"importlib.util\").util.find_spec(\"{module}\") and __import__(\"{module}\").{function}(seed)"
        )
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Python => "Python",
            Self::NumPy => "NumPy",
            Self::Torch => "torch",
            Self::TensorFlow => "TensorFlow",
        })
    }
}
