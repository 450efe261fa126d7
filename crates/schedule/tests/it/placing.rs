//! Which run goes to which GPU, and who waits for whom.

use std::sync::Arc;
use std::time::Duration;

use stoker_model::{Gpu, GpuState, Shortage, Ticket, Usage};
use stoker_schedule::{Decision, Ending, HostState, Limits, Rival, Scheduler};

use crate::world::World;
use crate::world::model::{Job, OtherProcess, Use, booking, gpu};

const GPU: u64 = 24_000;

fn declared(number: usize, gpus: u32, mib: u64) -> Job {
    let mut job = Job::new(number, &format!("t{mib}"), "", mib);
    job.needs.gpus = gpus;
    job.needs.declared_mib = Some(mib);
    job
}

fn small(count: usize) -> Vec<Job> {
    (0..count).map(|number| declared(number, 1, 4000)).collect()
}

/// They show no load, so that memory alone decides.
fn empty(count: usize) -> Vec<Gpu> {
    (0..count).map(|index| Gpu { utilization: None, ..gpu(index, GPU, &[]) }).collect()
}

/// A decision over `queued`, by a launcher that has first started `running`.
fn decide(
    gpus: &[Gpu],
    running: &[Job],
    queued: &[Job],
    change: impl FnOnce(HostState) -> HostState,
) -> Decision {
    with_tickets(gpus, running, queued, &[], change)
}

fn with_tickets(
    gpus: &[Gpu],
    running: &[Job],
    queued: &[Job],
    rivals: &[Rival],
    change: impl FnOnce(HostState) -> HostState,
) -> Decision {
    let mut scheduler = Scheduler::default();
    let mut bookings = Vec::new();
    let allowed: Vec<usize> = (0..gpus.len()).collect();
    let states = |bookings: &[_]| {
        gpus.iter().map(|gpu| GpuState::new(gpu.clone(), bookings)).collect::<Vec<_>>()
    };
    running
        .iter()
        .enumerate()
        .for_each(|(number, job)| scheduler.enqueue(100 + number, &job.run, job.needs));
    let before = states(&[]);
    let host = HostState::new(&before, &allowed);
    for start in scheduler.decide(&host).starts {
        let job = &running[start.run - 100];
        bookings.push(booking(&start, &before));
        scheduler.started(&start, &job.run, job.needs, start.run.to_string(), &before);
    }
    queued
        .iter()
        .enumerate()
        .for_each(|(number, job)| scheduler.enqueue(number, &job.run, job.needs));
    scheduler.decide(&change(HostState { states: &states(&bookings), rivals, ..host }))
}

fn placed(decision: &Decision) -> Vec<Vec<usize>> {
    decision
        .starts
        .iter()
        .map(|start| start.grants.iter().map(|grant| grant.gpu).collect())
        .collect()
}

fn other_process(mib: u64, load: u32) -> [Use; 1] {
    [Use { pid: 9999, mib, load }]
}

#[test]
fn runs_spread_before_they_pack_and_keep_off_a_computing_other_process_until_they_must() {
    let gpus = [
        gpu(0, GPU, &other_process(1000, 60)),
        gpu(1, 8000, &[]),
        gpu(2, 8000, &other_process(0, 0)),
    ];
    assert_eq!(placed(&decide(&gpus, &[], &small(5), |host| host)), [[1], [2], [1], [2], [0]]);
}

#[test]
fn large_runs_go_first_and_small_ones_fill_the_gaps() {
    let mut jobs = small(3);
    jobs.extend([declared(3, 1, 18_000), declared(4, 1, 18_000)]);
    let decision = decide(&empty(1), &[], &jobs, |host| host);
    assert_eq!(decision.starts.iter().map(|start| start.run).collect::<Vec<_>>(), [3, 0]);
}

#[test]
fn several_gpus_are_alike_and_near() {
    let mut gpus = empty(5);
    gpus[0] = gpu(0, 48_000, &[]);
    for (index, gpu) in gpus.iter_mut().enumerate() {
        let near = |other| {
            [[0, 1], [2, 4]].iter().any(|pair| pair.contains(&index) && pair.contains(&other))
        };
        gpu.distances = (0..5)
            .map(|other| {
                if other == index {
                    0
                } else if near(other) {
                    2
                } else {
                    6
                }
            })
            .collect();
    }
    assert_eq!(placed(&decide(&gpus, &[], &[declared(0, 2, 4000)], |host| host)), [[2, 4]]);
}

#[test]
fn host_ram_stops_packing_but_never_the_first_run() {
    for (ram_mib, starts) in [(0, 1), (1600, 3)] {
        let decision = decide(&empty(2), &[], &small(9), |host| HostState { ram_mib, ..host });
        assert_eq!((decision.starts.len(), &decision.waits[0].1), (starts, &Shortage::Ram(512)));
    }
}

#[test]
fn the_count_of_cores_does_not_cap_runs_on_gpus() {
    let limits = Limits { cores: 0, ..Limits::NONE };
    assert_eq!(
        decide(&empty(2), &[], &small(20), |host| HostState { limits, ..host }).starts.len(),
        12
    );
}

#[test]
fn runs_that_each_saturate_a_gpu_do_not_share_it() {
    let jobs = (0..4).map(|n| Job { load: 98, ..Job::new(n, "t", "", 2000) }).collect();
    let world = World::new(&[GPU], jobs).run();
    assert_eq!(start_times(&world), [0.0, 3600.0, 7200.0, 10_800.0]);
}

fn start_times(world: &World) -> Vec<f64> {
    world.history.starts.iter().map(|(time, _)| time.round()).collect()
}

#[test]
fn declared_runs_go_in_pairs_until_their_load_is_known() {
    let times = |load| {
        let job = |n| Job { load, startup: 60.0, ..declared(n, 1, 2000) };
        start_times(&World::new(&[GPU], (0..8).map(job).collect()).run())
    };
    assert_eq!(times(100)[..5], [0.0, 0.0, 7260.0, 10_920.0, 14_580.0]);
    let light = times(10);
    assert!(light[1] == 0.0 && light[2] > 60.0 && light[7] < 180.0, "{light:?}");
    assert_eq!(times(0)[2..], [605.0; 6]);
}

#[test]
fn a_quiet_first_reading_does_not_stand_for_the_run() {
    let mut scheduler = Scheduler::default();
    let jobs = small(6);
    let usage = Usage {
        load: Some(1),
        load_time: Duration::from_secs(1),
        startup: Duration::from_secs(60),
        ..Usage::default()
    };
    scheduler.recall(&jobs[0].run, usage, Ending::CutShort);
    jobs.iter()
        .enumerate()
        .for_each(|(number, job)| scheduler.enqueue(number, &job.run, job.needs));
    let states = [GpuState::new(gpu(0, GPU, &[]), &[])];
    assert_eq!(scheduler.decide(&HostState::new(&states, &[0])).starts.len(), 2);
}

#[test]
fn long_runs_go_first_by_their_epochs_and_by_what_was_measured() {
    let order = |jobs: Vec<Job>| {
        let world = World::new(&[GPU], jobs).run();
        Vec::from_iter(world.history.starts.iter().map(|(_, start)| start.run))
    };
    let job = |number, params, work| Job { work, ..Job::new(number, "t", params, 20_000) };
    let named = ["max_epochs=1 warmup_steps=900", "max_epochs=9 warmup_steps=1"];
    assert_eq!(order(vec![job(0, named[0], 60.0), job(1, named[1], 540.0)]), [1, 0]);
    let of_model =
        |number| [job(number, "model=a", 60.0), job(number, "model=b", 600.0)][number / 3].clone();
    assert_eq!(order((0..6).map(of_model).collect()), [0, 3, 4, 5, 1, 2]);
}

#[test]
fn a_kind_that_may_be_long_goes_before_one_that_has_proved_short() {
    let job = |number, name, work| Job {
        work,
        run: Job::new(number, name, "", 0).run,
        ..declared(number, 1, 20_000)
    };
    let jobs = (0..20).map(|number| job(number, "short", 60.0));
    let jobs = jobs.chain((20..22).map(|number| job(number, "long", 6000.0)));
    let world = World::new(&[GPU, GPU], jobs.collect()).run();
    let (time, _) = world.history.starts.iter().find(|(_, start)| start.run == 21).unwrap();
    assert!(*time <= 180.0, "{time}");
}

#[test]
fn a_gpu_that_spills_into_ram_keeps_a_fifth_free_when_shared() {
    let gpus = [Gpu { spills: true, ..empty(1).remove(0) }];
    assert_eq!(decide(&gpus, &[], &small(9), |host| host).starts.len(), 4);
    assert_eq!(placed(&decide(&gpus, &[], &[declared(0, 1, 23_000)], |host| host)), [[0]]);
}

#[test]
fn a_run_of_unknown_size_takes_a_large_gpu_that_has_as_much_left_as_an_empty_one() {
    let jobs = Vec::from_iter((0..3).map(|number| Job::new(number, "t", "", 0)));
    let gpus = [(2 * GPU, 9000), (GPU, 9000), (GPU, 0)];
    let gpus = Vec::from_iter(
        (0..).zip(gpus).map(|(at, (mib, held))| gpu(at, mib, &other_process(held, 0))),
    );
    assert_eq!(placed(&decide(&gpus, &[], &jobs, |host| host)), [[0], [2]]);
}

#[test]
fn a_run_of_higher_priority_is_not_starved_by_a_stream_of_small_ones() {
    for (gpus, mib) in [(1, 20_000), (2, 4000), (2, 20_000)] {
        // Another process keeps it out at first, so that small runs of uneven lengths get in.
        let mut jobs: Vec<Job> = (0..60)
            .map(|n| Job { work: 500.0 + 37.0 * (n % 7) as f64, load: 5, ..declared(n, 1, 2000) })
            .collect();
        jobs.push(declared(60, gpus, mib));
        Arc::make_mut(&mut jobs[60].run.recipe).priority = 1;
        let mut world = World::new(&[GPU, GPU], jobs);
        world.other_processes = (0..2)
            .map(|gpu| OtherProcess {
                gpu,
                mib: 21_000 - 15_000 * u64::from(mib > 4000),
                load: 0,
                from: 0.0,
                until: 100.0,
            })
            .collect();
        let world = world.run();
        let (time, _) = world.history.starts.iter().find(|(_, start)| start.run == 60).unwrap();
        assert!(
            world.history.starts[0].0 == 0.0 && *time <= 100.0 + 722.0,
            "{gpus} x {mib} started at {time}"
        );
    }
}

/// That of one who holds nothing, and goes first.
fn ticket(gpus: u32, mib: u64) -> Rival {
    let ticket = Ticket {
        gpus,
        uuids: vec!["0".into(), "1".into()],
        mib: Some(mib),
        least_mib: mib,
        ..Ticket::default()
    };
    Rival { ticket, runs: 1, margin: -1, priority: None, holds_nothing: true }
}

#[test]
fn a_launcher_that_holds_gpus_leaves_room_for_one_that_holds_none() {
    let fits_now =
        with_tickets(&empty(2), &small(2), &small(20), &[ticket(1, 18_000)], |host| host);
    assert_eq!(
        (fits_now.starts.len(), &fits_now.waits[0].1, fits_now.ticket.is_some()),
        (5, &Shortage::Turn, true)
    );
    let mut overdue = ticket(1, 18_000);
    overdue.ticket.renewed = std::time::Duration::from_secs(9);
    assert!(
        with_tickets(&empty(2), &small(2), &small(20), &[overdue], |host| host).starts.is_empty()
    );
    let must_wait =
        with_tickets(&empty(3), &small(3), &small(20), &[ticket(2, 22_000)], |host| host);
    assert_eq!(placed(&must_wait), [[2]; 5]);
}

#[test]
fn of_launchers_that_hold_nothing_the_older_goes_first_and_the_younger_second() {
    let starts = |margin| {
        let rival = Rival { margin, ..ticket(1, 22_000) };
        with_tickets(&empty(1), &[], &small(9), &[rival], |host| host).starts.len()
    };
    assert_eq!([starts(-1), starts(0)], [0, 1]);
}

#[test]
fn no_gpu_is_held_idle_for_what_only_another_process_leaving_could_fit() {
    let gpus = [gpu(0, GPU, &other_process(8000, 0)), gpu(1, GPU, &[])]
        .map(|gpu| Gpu { utilization: None, ..gpu });
    let mut jobs = small(20);
    jobs.push(declared(20, 2, 20_000));
    assert_eq!(
        with_tickets(&gpus, &small(1), &jobs, &[ticket(2, 20_000)], |host| host).starts.len(),
        9
    );
    assert_eq!(decide(&gpus, &[], &jobs[20..], |host| host).ticket, None);
}

#[test]
fn runs_that_were_placed_together_have_shared_their_gpu_whichever_starts_first() {
    for order in [[0, 1], [1, 0]] {
        let (mut scheduler, jobs) = (Scheduler::default(), small(2));
        jobs.iter()
            .enumerate()
            .for_each(|(number, job)| scheduler.enqueue(number, &job.run, job.needs));
        let states = [GpuState::new(empty(1).remove(0), &[])];
        let starts = scheduler.decide(&HostState::new(&states, &[0])).starts;
        for at in order {
            scheduler.started(&starts[at], &jobs[at].run, jobs[at].needs, at.to_string(), &states);
        }
        for at in order {
            assert!(
                scheduler.ended(at, Ending::OutOfMemory, &[]).unwrap().conditions.shared,
                "{order:?}"
            );
        }
    }
}
