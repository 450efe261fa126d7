//! The world asserts at every decision that no GPU is overbooked and no ranks share one.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::world::World;
use crate::world::model::{Job, OtherProcess};

const SIZES: [u64; 3] = [8192, 24_576, 49_152];

prop_compose! {
    fn family()(
        count in 1..8usize, gpus in prop::sample::select(&[1u32, 1, 1, 2, 3][..]), peak_mib in 600..30_000u64,
        plateau in 0.2..=1.0f64, load in 5..=100u32, work in 30.0..600.0f64, startup in 0.0..60.0f64,
        declared in prop::option::of(0.5..1.5f64), exclusive in prop::bool::weighted(0.15), priority in 0..2i32,
    ) -> Vec<Job> {
        let mut job = Job::new(0, &format!("t{peak_mib}"), "", peak_mib);
        job.needs = stoker_schedule::Requirements { gpus, cores: 0, exclusive, declared_mib: declared.map(|part| (peak_mib as f64 * part) as u64), more_room: None };
        std::sync::Arc::make_mut(&mut job.run.recipe).priority = priority;
        vec![Job { plateau_mib: (peak_mib as f64 * plateau) as u64, load, work, startup, grows_at: work / 3.0, ..job }; count]
    }
}

prop_compose! {
    fn world()(
        gpus in prop::collection::vec(prop::sample::select(&SIZES[..]), 1..5),
        families in prop::collection::vec(family(), 1..5),
        other_processes in prop::collection::vec((0..4usize, 200..20_000u64, 0..100u32, 0.0..1000.0f64, 1.0..1000.0f64), 0..4),
    ) -> (Vec<u64>, Vec<Job>, Vec<OtherProcess>) {
        let mut jobs = families.concat();
        for (number, job) in jobs.iter_mut().enumerate() {
            job.run.id = format!("{number:012}").parse().unwrap();
        }
        let other_process = |(gpu, mib, load, from, stay): (usize, _, _, f64, f64)| OtherProcess { gpu: gpu % gpus.len(), mib, load, from, until: from + stay };
        let other_processes = other_processes.into_iter().map(other_process).collect();
        (gpus, jobs, other_processes)
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_run_that_can_fit_finishes_and_no_other_waits_for_ever((gpus, mut jobs, other_processes) in world()) {
        let machine: Vec<_> = gpus.iter().enumerate().map(|(index, &mib)| crate::world::model::gpu(index, mib, &[])).collect();
        jobs.retain(|job| job.needs.check(&machine).is_ok());
        let mut world = World::new(&gpus, jobs);
world.other_processes = other_processes;
world.poll = 20.0;
        let world = world.run();
        for (number, job) in world.jobs.iter().enumerate() {
            // Another process may hold a tenth of a GPU, or 1 GiB, that still counts as empty.
            let holding = |part: f64| gpus.iter().filter(|&&mib| job.peak_mib as f64 <= mib as f64 * part).count();
            if holding(0.87) >= job.needs.gpus as usize {
                prop_assert!(world.history.succeeded.contains(&number), "run {number} did not finish");
            } else {
                prop_assert!(world.history.succeeded.contains(&number) || world.history.failed.contains(&number), "run {number} hangs");
            }
        }
    }
}
