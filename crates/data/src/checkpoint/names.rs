//! The prefixes that wrappers put on tensor names.

use std::collections::HashMap;

use crate::error::Fault;

/// What `torch.compile` adds, wherever a part of the model was compiled.
const COMPILED: &str = "_orig_mod";

/// A leading `module.`, any `_orig_mod.`, and further leading prefixes, in any order and nesting.
#[derive(Clone, Debug, Default)]
pub struct Prefixes {
    further: Vec<String>,
}

impl Prefixes {
    /// A prefix is one or more whole parts of a name, with or without its last dot.
    pub fn new(further: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let dotted = |prefix: &str| format!("{}.", uncompiled(prefix).trim_end_matches('.'));
        Self { further: further.into_iter().map(|prefix| dotted(prefix.as_ref())).collect() }
    }

    pub fn strip(&self, name: &str) -> String {
        let leading = || ["module."].into_iter().chain(self.further.iter().map(String::as_str));
        let mut rest = &uncompiled(name)[..];
        while let Some(shorter) = leading().find_map(|prefix| rest.strip_prefix(prefix)) {
            rest = shorter;
        }
        rest.to_owned()
    }

    /// For the name of a module, which may be a prefix and nothing else.
    pub(super) fn strip_module(&self, name: &str) -> String {
        let mut stripped = self.strip(&format!("{name}."));
        stripped.pop();
        stripped
    }
}

fn uncompiled(name: &str) -> String {
    name.split('.').filter(|part| *part != COMPILED).collect::<Vec<_>>().join(".")
}

/// Refuses old and new names of which two would become one.
pub(super) fn check_distinct<'a>(
    renamed: impl IntoIterator<Item = (&'a str, String)>,
) -> Result<(), Fault> {
    let mut origins = HashMap::new();
    for (old, new) in renamed {
        if let Some(other) = origins.insert(new.clone(), old).filter(|other| *other != old) {
            return Err(Fault::new(
                format!("`{other}` and `{old}` would both become `{new}`"),
                "nothing was written; strip fewer prefixes, or drop one of the two in Python",
            ));
        }
    }
    Ok(())
}
