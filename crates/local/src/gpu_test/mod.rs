//! Proving on a real GPU what stoker assumes of the driver.
//!
//! Nothing that it finds names a user, a host, a path or a serial number, so it can be posted.

mod bench;
mod idle;
mod probe;
mod readings;
mod sweeps;

use std::time::Instant;

use stoker_booking::Machine;

use self::bench::TestedGpu;
pub use self::bench::{Finding, Trouble};
use self::idle::{book_idle_gpu, describe};
use self::probe::TIME_LIMIT;
pub use self::probe::{PROBE, probe};

/// Books an idle GPU and does the checks, of which one that fails may leave the next undone.
pub fn test_gpu() -> Vec<Finding> {
    let deadline = Instant::now() + TIME_LIMIT;
    let mut machine = Machine::default();
    let (gpu, booked) = match book_idle_gpu(&mut machine) {
        Ok(found) => found,
        Err(cause) => {
            return vec![Finding { check: "booking", result: Err(Trouble::Wrong(cause)) }];
        }
    };
    let description = describe(&gpu, &machine);
    let mut tested = TestedGpu { gpu, booked, machine, deadline, findings: Vec::new() };
    tested.tell("booking", Ok(description));
    if let Some(footprint_mib) = tested.check_readings() {
        tested.check_peak(footprint_mib);
        tested.check_retry();
    }
    tested.findings
}
