//! Which parameters tell a figure's lines and panels apart, and which lines it has.

use std::collections::HashMap;

use stoker_model::{CODE, Key, Params, Problem};

use crate::table::{EXPERIMENT, Results};
use crate::tuning::spelling;

/// Unless the user asks for more, a panel has no more lines than there are colours to tell apart.
pub const MOST_LINES: usize = 7;

#[derive(Clone, Debug, Default)]
pub struct Roles {
    /// A parameter along the horizontal axis. Learning curves have none.
    pub x: Option<Key>,
    pub color: Vec<Key>,
    pub facet: Vec<Key>,
    /// The user has left the colours to us, so the lines may be cut down to the best.
    pub is_color_default: bool,
}

impl Roles {
    pub fn keys(&self) -> Vec<Key> {
        self.color.iter().chain(&self.facet).chain(&self.x).cloned().collect()
    }
}

impl Results {
    /// Fills in the roles that the user has left open.
    pub fn roles(&self, mut roles: Roles) -> Roles {
        let keys = self.keys_of_rivals();
        let free = |roles: &Roles| {
            let taken = roles.keys();
            Vec::from_iter(keys.iter().filter(|key| !taken.contains(key)).cloned())
        };
        // No line may be the best among data sets, or among versions.
        let data = self.data_keys();
        roles.facet.extend(free(&roles).into_iter().filter(|key| data.contains(key)));
        let code =
            free(&roles).into_iter().find(|key| **key == *CODE && !self.revisions.is_empty());
        roles.is_color_default = roles.color.is_empty();
        if roles.is_color_default {
            let free = free(&roles);
            let named =
                Vec::from_iter(free.iter().filter(|key| self.tells_methods_apart(key)).cloned());
            let is_few = self.groups(&free).len() <= MOST_LINES;
            roles.color = match () {
                _ if self.goal_column.is_none() => free,
                _ if let Some(unchanged) = &self.unchanged_keys => {
                    let is_told = |key: &Key| roles.x.is_none() || unchanged.contains(key);
                    free.into_iter().filter(is_told).collect()
                }
                _ if named.first().is_some_and(|key| **key == *EXPERIMENT) => named[..1].to_vec(),
                _ if named.is_empty() && (is_few || roles.x.is_none()) => free,
                _ => named,
            };
        }
        roles.color.extend(code.filter(|key| !roles.color.contains(key)));
        roles
    }

    /// The best point for each line of each panel. Also returns how many lines were left out.
    pub fn lines(&self, roles: &Roles) -> Result<(Self, usize), Problem> {
        let mut table = self.best_by(&roles.keys())?;
        if !roles.is_color_default {
            return Ok((table, 0));
        }
        let part = |params: &Params, keys: &[Key]| {
            Vec::from_iter(keys.iter().map(|key| params.get(key).map(spelling)))
        };
        // A line is as good as its best place in any panel, so that no data set decides alone.
        let (mut taken, mut places) = (HashMap::<_, usize>::new(), indexmap::IndexMap::new());
        for row in &table.rows {
            let place = taken.entry(part(&row.params, &roles.facet)).or_default();
            let best = places.entry(part(&row.params, &roles.color)).or_insert(*place);
            (*best, *place) = ((*best).min(*place), *place + 1);
        }
        places.sort_by(|_, own, _, other| own.cmp(other));
        let left_out = places.len().saturating_sub(MOST_LINES);
        places.truncate(MOST_LINES);
        table.rows.retain(|row| places.contains_key(&part(&row.params, &roles.color)));
        Ok((table, left_out))
    }
}
