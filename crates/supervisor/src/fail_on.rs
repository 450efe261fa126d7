//! Finding the line of output that fails an attempt.

use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use stoker_metrics::output::{self, GrowingLog};
use stoker_model::Verdict;

use crate::spec::AttemptSpec;

const PAUSE: Duration = Duration::from_millis(500);
/// A run that has printed the first line of a traceback prints the rest, and mostly ends by itself.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// The first line of any rank that matches, with that rank.
pub fn first_match(spec: &AttemptSpec) -> Option<(u32, String)> {
    let find = finder(spec)?;
    (0..spec.ranks.len() as u32)
        .find_map(|rank| Some((rank, output::scan(&spec.folder.log(rank), &find).ok()??)))
}

/// Has the attempt ended once a line matches, until the sender is dropped.
pub fn watch(spec: &AttemptSpec) -> Option<Sender<()>> {
    let find = finder(spec)?;
    let folder = spec.folder.clone();
    let logs = (0..spec.ranks.len() as u32).map(|rank| GrowingLog::open(&folder.log(rank)));
    let mut logs = Vec::from_iter(logs.flatten());
    let (sender, stop) = mpsc::channel();
    let look = move || {
        let goes_on = |pause| stop.recv_timeout(pause) == Err(RecvTimeoutError::Timeout);
        while goes_on(PAUSE) {
            if let Some(line) = logs.iter_mut().find_map(|log| log.scan(&find).ok()?) {
                if goes_on(LAST_WORDS) {
                    _ = folder.request_early_end(&Verdict::Matched(line));
                }
                return;
            }
        }
    };
    std::thread::Builder::new().spawn(look).ok().map(|_| sender)
}

fn finder(spec: &AttemptSpec) -> Option<impl Fn(&[u8]) -> ControlFlow<String> + use<>> {
    let pattern = stoker_metrics::regex(spec.fail_on.as_ref()?).ok()?;
    Some(move |text: &[u8]| {
        let Some(found) = pattern.find(text) else { return ControlFlow::Continue(()) };
        let start =
            text[..found.start()].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let line = text[start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
        ControlFlow::Break(output::shorten(&String::from_utf8_lossy(line)))
    })
}
