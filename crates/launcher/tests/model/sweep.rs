//! The three sweeps that the model runs.

use std::sync::Arc;

use stoker_model::{Parent, Recipe, Run, RunKey, Unmade};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sweep {
    /// Runs 1 and 2 are trainings. Run 3 is a child of 1, and run 4 is made once 2 has finished.
    #[default]
    Family,
    /// It makes one run at a time, and the last only when all others have ended.
    Search,
    /// Its runs nearly always fail, all with the same line, until the user mends it.
    Broken,
}

thread_local! {
/// One for each thread, so that threads do not fight over the counts of references.
static RUNS: [Vec<Arc<Run>>; 3] = [Sweep::Family, Sweep::Search, Sweep::Broken].map(Sweep::make_runs);
}

impl Sweep {
    /// How many runs it has in the end. Their keys count from 1.
    pub fn size(self) -> RunKey {
        match self {
            Self::Family => 4,
            Self::Search => 5,
            Self::Broken => 6,
        }
    }

    /// How many of them its plan has.
    pub fn planned(self) -> RunKey {
        match self {
            Self::Family => 3,
            Self::Search => 1,
            Self::Broken => 6,
        }
    }

    pub fn retries(self) -> u32 {
        u32::from(self != Self::Broken)
    }

    pub fn parent_of(self, run: RunKey) -> Option<RunKey> {
        (self == Self::Family && run > 2).then_some(run - 2)
    }

    pub fn run(self, key: RunKey) -> Arc<Run> {
        RUNS.with(|runs| runs[self as usize][key as usize - 1].clone())
    }

    pub fn unmade(self) -> Option<Unmade> {
        let parent = self.parent_of(self.size()).map(|parent| self.run(parent).id);
        let unmade = Unmade {
            position: 0,
            experiment: "".into(),
            later: [].into(),
            parent,
            waits_for_siblings: false,
        };
        (self.planned() < self.size()).then_some(unmade)
    }

    fn make_runs(self) -> Vec<Arc<Run>> {
        let recipe = Arc::new(Recipe { retries: self.retries(), ..Recipe::default() });
        let mut runs: Vec<Arc<Run>> = Vec::new();
        for key in 1..=self.size() {
            let parent =
                self.parent_of(key).map(|parent| Parent::of(&runs[parent as usize - 1]).into());
            let id = format!("{key:012}").parse().unwrap();
            runs.push(Run { id, recipe: recipe.clone(), parent, ..Run::default() }.into());
        }
        runs
    }
}
