//! What goes into a decision, and what comes out.

use stoker_model::{Basis, Conditions, Demand, GpuState, Shortage};

use crate::fairness::Rival;
use crate::packer::Grant;

/// The host at one moment.
pub struct HostState<'a> {
    /// Every GPU, also those that this launcher may not use.
    pub states: &'a [GpuState],
    /// The positions of those that it may.
    pub allowed: &'a [usize],
    /// The others who wait, in the order of their turns.
    pub rivals: &'a [Rival],
    /// RAM that can be given out.
    pub ram_mib: u64,
    pub limits: Limits,
}

impl<'a> HostState<'a> {
    /// A host with no other launcher, and no limit but its GPUs.
    pub fn new(states: &'a [GpuState], allowed: &'a [usize]) -> Self {
        Self { states, allowed, rivals: &[], ram_mib: u64::MAX, limits: Limits::NONE }
    }
}

/// How many more runs a launcher may start, and how many GPUs it may be on in all.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub runs: usize,
    /// For runs on the CPU.
    pub cores: usize,
    pub gpus: usize,
}

impl Limits {
    pub const NONE: Self = Self { runs: usize::MAX, cores: usize::MAX, gpus: usize::MAX };
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    /// To be made before the starts, which count on them.
    pub rebookings: Vec<Rebooking>,
    pub starts: Vec<Start>,
    /// For each kind of run that must wait: the first of them, and why.
    pub waits: Vec<(usize, Shortage)>,
    /// What to ask other launchers to leave room for. Set while this one waits for bookings to end,
    /// with the priority of the run that does.
    pub ticket: Option<(Demand, i32)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rebooking {
    pub booking: String,
    pub grants: Vec<Grant>,
    pub alone: bool,
    pub load: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    pub run: usize,
    pub grants: Vec<Grant>,
    pub alone: bool,
    pub load: Option<u32>,
    pub basis: Basis,
    pub conditions: Conditions,
}
