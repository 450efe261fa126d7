use std::fs::File;
use std::os::unix::fs::FileExt;

use stoker_booking::Booker;
use stoker_fuzz::fuzz;
use stoker_gpu::Ledger;
use stoker_model::{Gpu, GpuState, Memory, Run};
use stoker_schedule::{Limits, Requirements};

/// As the first release wrote them, which every later one must read.
const BOOKING: &str = r#"{"holder":{"pid":7,"start":9},"claims":[{"uuid":"GPU-a","mib":6000,"unlisted_mib":10,
    "stranger_load":5}],"alone":false,"load":40,"ports":[20001]}"#;
const TICKET: &str = r#"{"since":{"secs":5,"nanos":0},"renewed":{"secs":6,"nanos":0},"cards":2,
    "uuids":["GPU-a"],"mib":6000,"least_mib":100,"alone":false,"load":null}"#;

/// What is accepted must also be safe to decide on.
#[test]
fn entries() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::at(folder.path().join("ledger"));
    ledger.glance().unwrap();
    let entries = std::fs::read_dir(ledger.path()).unwrap().next().unwrap().unwrap().path();
    let files = ["a.booking", "b.booking", "c.ticket"]
        .map(|name| File::create(entries.join(name)).unwrap());
    files.iter().for_each(|file| file.lock().unwrap());

    let memory = Some(Memory { total_mib: 24_000, free_mib: 20_000, used_mib: 4000 });
    let gpu = Gpu { uuid: "GPU-a".into(), memory, utilization: Some(50), ..Gpu::default() };
    let mut booker = Booker::new(vec![gpu.uuid.clone()]);
    booker.scheduler.enqueue(
        0,
        &Run::default(),
        Requirements { gpus: 1, declared_mib: Some(9000), ..Requirements::default() },
    );
    let ticket =
        TICKET.replace("\"secs\":6", &format!("\"secs\":{}", stoker_host::uptime().as_secs()));
    fuzz(&[BOOKING, &ticket], |bytes| {
        files
            .iter()
            .for_each(|file| file.set_len(0).and_then(|()| file.write_all_at(bytes, 0)).unwrap());
        let locked = ledger.lock().unwrap();
        let states = [GpuState::new(gpu.clone(), &locked.contents().bookings)];
        assert!(states[0].available_mib <= 20_000);
        booker.decide(Some(&locked), &states, Limits { runs: 1, cores: 1, gpus: 1 });
        locked.contents().garbage.len() < files.len()
    });
}
