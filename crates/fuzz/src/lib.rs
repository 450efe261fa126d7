//! Feeds a parser damaged copies of good inputs. It must not panic, hang, or outgrow a memory cap.
//!
//! `STOKER_FUZZ_CASES` and `STOKER_FUZZ_SEED` make a run longer, or another one.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Resource, Rlimit};

const CASES: u64 = 1000;
/// For one input, unoptimised, on a busy machine.
const HANG: Duration = Duration::from_secs(60);
const MEMORY_CAP: u64 = 2 << 30;

/// What tends to upset any parser.
const TROUBLE: &str = "\0|\n|\r|\r\n|\t| |\"|'|\\|#|=|,|;|:|[|]|{|}|(|)|$|-|-1|0|.|e|1e999|nan|inf|null|\
    4294967296|9223372036854775807|18446744073709551615|é|字|\u{feff}|\u{2028}|😀";

/// `parse` tells whether it accepted the input. It must accept every sample, and both accept and
/// refuse some of their damaged copies: otherwise little of it is being tried.
pub fn fuzz(samples: &[impl AsRef<[u8]>], mut parse: impl FnMut(&[u8]) -> bool + Send) {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse().expect("a number"));
    let cases = setting("STOKER_FUZZ_CASES").unwrap_or(CASES);
    let mut random = Rng::with_seed(setting("STOKER_FUZZ_SEED").unwrap_or(0));
    let cap = Rlimit { current: Some(MEMORY_CAP), ..rustix::process::getrlimit(Resource::Data) };
    // A lower hard limit is cap enough.
    _ = rustix::process::setrlimit(Resource::Data, cap);

    let samples: Vec<&[u8]> = samples.iter().map(AsRef::as_ref).collect();
    for sample in &samples {
        assert!(parse(sample), "the sample is refused: {}", sample.escape_ascii());
    }
    let (tell, told) = mpsc::channel();
    let watchdog = std::thread::spawn(move || watch(&told));
    let mut accepted = 0;
    for _ in 0..cases {
        let input = damaged(&samples, &mut random);
        tell.send(input.clone()).expect("the watchdog is waiting");
        let parsed = panic::catch_unwind(AssertUnwindSafe(|| parse(&input)));
        accepted += u64::from(parsed.unwrap_or_else(|_| panic!("on: {}", input.escape_ascii())));
    }
    drop(tell);
    watchdog.join().expect("the watchdog ends with its channel");
    assert!((1..cases).contains(&accepted), "{accepted} of {cases} were accepted");
}

/// A thread that hangs cannot be stopped, so this ends the process.
fn watch(inputs: &mpsc::Receiver<Vec<u8>>) {
    let mut input = Vec::new();
    loop {
        match inputs.recv_timeout(HANG) {
            Ok(next) => input = next,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                let report = format!("hangs on: {}\n", input.escape_ascii());
                _ = std::io::Write::write_all(&mut std::io::stderr(), report.as_bytes());
                std::process::abort();
            }
        }
    }
}

fn damaged(samples: &[&[u8]], random: &mut Rng) -> Vec<u8> {
    let trouble: Vec<&str> = TROUBLE.split('|').collect();
    let piece = |random: &mut Rng, bytes: &[u8]| {
        let start = random.usize(..=bytes.len());
        let longest = 1 << random.usize(..7);
        start..bytes.len().min(start + random.usize(..=longest))
    };
    let mut bytes = samples[random.usize(..samples.len())].to_vec();
    for _ in 0..1 << random.usize(..3) {
        let place = piece(random, &bytes);
        let new = match random.usize(..8) {
            0 => Vec::new(),
            1 => (0..place.len()).map(|_| random.u8(..)).collect(),
            2 => bytes[place.clone()].repeat(1 << random.usize(..9)),
            3 | 4 => {
                let other = samples[random.usize(..samples.len())];
                other[piece(random, other)].to_vec()
            }
            _ => trouble[random.usize(..trouble.len())].into(),
        };
        let place = if random.bool() { place } else { place.start..place.start };
        bytes.splice(place, new);
    }
    bytes
}
