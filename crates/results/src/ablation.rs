//! A table as an ablation: a base, and rows that each change something in it.

use stoker_model::{Key, Params, Problem, Value, rough_words};

use crate::baseline::{counterparts, subtract};
use crate::row::{NoRank, Row};
use crate::table::{EXPERIMENT, Results};
use crate::tuning::spelling;

/// What a user calls the row that the others change, and the label of that row.
pub const BASE: &str = "base";

impl Results {
    /// Whether its file leaves no doubt that it is an ablation.
    pub(crate) fn is_ablation(&self) -> bool {
        let (outline, data) = (&self.recipe.outline, self.data_keys());
        let is_plain = |key: &Key| self.is_case_key(key) || data.contains(key);
        let is_all_cases = self.keys.iter().all(is_plain);
        self.outlines.len() > 1 && self.outlines.len() == self.rows.len()
            || outline.empty_case.is_some()
                && is_all_cases
                && self.rows.len() > 1
                && self.rows.iter().any(|row| row.is_base_case)
    }

    /// Compares each row with the base: the experiment `name`, or else for [`BASE`] the first one.
    /// Within it the empty case counts, or else the first.
    pub(crate) fn ablate(&mut self, name: &str) -> Result<(), Problem> {
        let mut rows = self.rows_in_file_order();
        if self.outlines.contains_key(name) {
            rows.retain(|row| *row.experiment == *name);
        } else if name != BASE {
            let known = self.outlines.keys().map(|own| &**own).chain([BASE]);
            return Err(Problem::unknown("experiment", name, known));
        }
        let first = rows[0].experiment.clone();
        let is_fit = |row: &&&Row| row.experiment == first && row.no_rank != Some(NoRank::Outdated);
        let has_cases = self.keys.iter().any(|key| self.is_case_key(key));
        let base = rows.iter().filter(is_fit).find(|row| row.is_base_case || !has_cases);
        let base = base.ok_or_else(|| {
            let hint = "select its runs too, or name another row, as in `--against lr=0.1`";
            Problem::new(format!("the base of `{first}` has no result of the present code"), hint)
        })?;

        let data = self.data_keys();
        let is_varied = |key: &&Key| match &self.keys[..self.row_keys] {
            [] if self.outlines.len() > 1 || has_cases => {
                // Where each experiment is one row, other data is what one of them changes.
                let is_changed_data = data.contains(key) && self.outlines.len() == self.rows.len();
                ***key == *EXPERIMENT || self.is_case_key(key) || is_changed_data
            }
            [] => !data.contains(key),
            of_rows => of_rows.contains(key),
        };
        let varied = Vec::from_iter(self.keys.iter().filter(is_varied).cloned());
        let is_base = |row: &Row| {
            row.no_rank != Some(NoRank::Outdated)
                && varied.iter().all(|key| is_same(row.params.get(key), base.params.get(key)))
        };
        let bases = Vec::from_iter((0..self.rows.len()).filter(|&at| is_base(&self.rows[at])));
        let (shared, pairs) = counterparts(self, &bases, &varied);
        let usual = base.params.clone();
        for (at, row) in self.rows.iter_mut().enumerate() {
            let changes = changes(&row.params, &usual, &shared);
            row.changes = if bases.contains(&at) { BASE.to_owned() } else { changes };
        }
        let pairs = Vec::from_iter(pairs.into_iter().map(|(row, base)| ((0, row), (0, base))));
        subtract(std::slice::from_mut(self), &[bases], &pairs);
        self.unchanged_keys = Some(shared);
        Ok(())
    }

    pub(crate) fn is_case_key(&self, key: &Key) -> bool {
        self.outlines.values().any(|own| own.cases.iter().any(|case| case.contains_key(key)))
    }
}

fn is_same(one: Option<&Value>, other: Option<&Value>) -> bool {
    one.map(spelling) == other.map(spelling)
}

/// `dropout=0, without warmup`. The `shared` keys have columns of their own.
fn changes(own: &Params, base: &Params, shared: &[Key]) -> String {
    let leaves = |params: &Params| {
        let kept = params.iter().filter(|(key, _)| ***key != *EXPERIMENT && !shared.contains(key));
        let leaves = kept.flat_map(|(key, value)| Value::leaves(key, value));
        Params::from_iter(leaves.map(|(key, value)| (key, value.clone())))
    };
    let (own, base) = (leaves(own), leaves(base));
    let name = |key: &Key| key.trim_start_matches("(env).").to_owned();
    let is_nothing = |value: &Value| matches!(value, Value::Map(entries) if entries.is_empty());
    let mut changes = Vec::new();
    for (key, value) in own.iter().filter(|(_, value)| !is_nothing(value)) {
        match base.get(key) {
            before if is_same(before, Some(value)) => {}
            Some(before) if **key == *"(command)" => changes.push(changed_words(value, before)),
            _ => changes.push(format!("{}={value}", name(key))),
        }
    }
    let gone = base.iter().filter(|(key, value)| !own.contains_key(*key) && !is_nothing(value));
    changes.extend(gone.map(|(key, _)| format!("without {}", name(key))));
    changes.join(", ")
}

/// The stretch of a command that differs from the base's, with the flag that it follows.
fn changed_words(own: &Value, base: &Value) -> String {
    let [own, base] = [own, base].map(|command| rough_words(&command.text()));
    let start = own.iter().zip(&base).take_while(|(own, other)| own == other).count();
    let ends = own[start..].iter().rev().zip(base[start..].iter().rev());
    let end = ends.take_while(|(own, other)| own == other).count();
    let is_flag = |at: usize| own[at].starts_with('-');
    match &own[start..own.len() - end] {
        [] => format!("without {}", base[start..base.len() - end].join(" ")),
        _ if start > 0 && is_flag(start - 1) && !is_flag(start) => {
            own[start - 1..own.len() - end].join(" ")
        }
        words => words.join(" "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_labelled_by_the_words_that_differ() {
        let base = Value::literal("python train.py --depth 4 --flip");
        for (command, label) in [
            ("python train.py --depth 4 --flip --no-norm", "--no-norm"),
            ("python train.py --depth 8 --flip", "--depth 8"),
            ("python train.py --depth 4", "without --flip"),
            ("python other.py --depth 4 --flip", "other.py"),
        ] {
            assert_eq!(changed_words(&Value::literal(command), &base), label);
        }
    }
}
