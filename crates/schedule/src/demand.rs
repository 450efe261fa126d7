//! What a run asks of the GPUs.

use stoker_model::{Gpu, MoreRoom};

/// What the user, and a run's own past, say that it needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Requirements {
    /// None for a CPU run.
    pub gpus: u32,
    /// What a CPU run takes of [`Limits::cores`](crate::Limits::cores).
    pub cores: usize,
    pub declared_mib: Option<u64>,
    pub exclusive: bool,
    pub more_room: Option<MoreRoom>,
}

/// Why requirements could not be met even on empty GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impossible {
    TooFewGpus {
        usable: usize,
    },
    /// `largest_mib` is the most that enough of the GPUs hold.
    TooLittleMemory {
        largest_mib: u64,
    },
}

/// CUDA shows a process one MIG instance at most, and NCCL cannot join them.
pub(crate) fn suits(gpu: &Gpu, count: u32) -> bool {
    count == 1 || gpu.instance.is_none()
}

/// The most memory that `count` of these GPUs each have. One that cannot be read may have any.
pub(crate) fn largest_mib<'a>(
    gpus: impl IntoIterator<Item = &'a Gpu>,
    count: u32,
) -> Result<u64, Impossible> {
    let suitable = gpus.into_iter().filter(|gpu| suits(gpu, count));
    let mut sizes: Vec<u64> = suitable.map(|gpu| gpu.capacity_mib().unwrap_or(u64::MAX)).collect();
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    sizes
        .get((count as usize).saturating_sub(1))
        .copied()
        .ok_or(Impossible::TooFewGpus { usable: sizes.len() })
}

impl Requirements {
    pub fn check<'a>(&self, gpus: impl IntoIterator<Item = &'a Gpu>) -> Result<(), Impossible> {
        if self.gpus == 0 {
            return Ok(());
        }
        match largest_mib(gpus, self.gpus)? {
            largest_mib if self.declared_mib > Some(largest_mib) => {
                Err(Impossible::TooLittleMemory { largest_mib })
            }
            _ => Ok(()),
        }
    }
}
