//! Trying many random orders of steps, and making sure that the rare cases were among them.

use std::collections::HashSet;
use std::fmt::Debug;
use std::hash::{BuildHasher, Hash, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};

const STEPS: usize = 90;

/// The rare things that have happened in one order.
pub type Seen = HashSet<&'static str>;

/// Each of the `rare` things must happen in 100 orders at least.
pub fn try_orders<Step: Debug + Hash>(
    orders: u64,
    step: impl Fn(&mut fastrand::Rng) -> Step,
    play: impl Fn(&[Step]) -> Seen,
    rare: &[&str],
) {
    let (hasher, mut distinct, mut seen) = (RandomState::new(), HashSet::new(), Vec::new());
    for seed in 0..orders {
        let mut random = fastrand::Rng::with_seed(seed);
        let steps = Vec::from_iter((0..STEPS).map(|_| step(&mut random)));
        seen.extend(
            catch_unwind(AssertUnwindSafe(|| play(&steps)))
                .unwrap_or_else(|_| panic!("seed {seed}: {steps:?}")),
        );
        assert!(distinct.insert(hasher.hash_one(&steps)), "seed {seed} repeats an order");
    }
    for rare in rare {
        let times = seen.iter().filter(|seen| *seen == rare).count();
        assert!(times >= 100, "only {times} orders have {rare}");
    }
}
