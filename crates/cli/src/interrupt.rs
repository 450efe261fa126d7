//! Exiting with 128 plus the signal, until a launcher takes the signals over.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};

static EXITS: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));

pub fn exit_on_signals() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, EXITS.clone())?;
    }
    Ok(())
}

/// Runs `launcher`, which handles the signals itself.
pub fn suspended<T>(launcher: impl FnOnce() -> T) -> T {
    EXITS.store(false, Ordering::SeqCst);
    let result = launcher();
    EXITS.store(true, Ordering::SeqCst);
    result
}
