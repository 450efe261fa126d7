//! Working memory that is kept between calls, since fresh pages cost more than the work on them.

use std::cell::Cell;
use std::sync::Mutex;

/// Enough for as many threads. Any further ones start afresh at each call.
const SLOTS: usize = 256;

pub struct Pool<T>([Slot<T>; SLOTS]);

/// Each on its own line of the processor's cache.
#[repr(align(128))]
struct Slot<T>(Mutex<Option<T>>);

impl<T: Default> Pool<T> {
    pub const fn new() -> Self {
        Self([const { Slot(Mutex::new(None)) }; _])
    }

    /// Never waits, since after a `fork` the thread that held a slot is gone.
    pub fn lend<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        thread_local!(static LAST: Cell<usize> = const { Cell::new(0) });
        let mut order = (0..SLOTS).map(|step| (LAST.get() + step) % SLOTS);
        match order.find_map(|index| Some((index, self.0[index].0.try_lock().ok()?))) {
            Some((index, mut slot)) => {
                LAST.set(index);
                work(slot.get_or_insert_default())
            }
            None => work(&mut T::default()),
        }
    }
}
