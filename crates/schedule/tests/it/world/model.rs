//! What a simulated machine and its jobs are made of.

use std::sync::Arc;

use stoker_model::{
    Booking, Claim, Command, Entry, Gpu, GpuProcess, GpuState, Memory, Process, Recipe, Run, Value,
    VisibleProcess,
};
use stoker_schedule::{Requirements, Start};

pub const CONTEXT_MIB: u64 = 500;

#[derive(Clone, Debug)]
pub struct Job {
    pub run: Run,
    pub needs: Requirements,
    /// Seconds at a bare context, loading data.
    pub startup: f64,
    /// Seconds of computing, on GPUs of its own.
    pub work: f64,
    pub load: u32,
    pub plateau_mib: u64,
    /// What it holds from this much work on.
    pub peak_mib: u64,
    pub grows_at: f64,
}

impl Job {
    /// A job on one GPU that holds `mib` throughout. `params` is like `lr=1 batch=8`.
    pub fn new(number: usize, command: &str, params: &str, mib: u64) -> Self {
        let recipe = Recipe { command: Command::Shell(command.into()), ..Recipe::default() };
        let params = params.split_whitespace().filter_map(|pair| pair.split_once('='));
        let run = Run {
            id: format!("{number:012}").parse().unwrap(),
            experiment: command.into(),
            recipe: Arc::new(recipe),
            params: params.map(|(key, value)| (key.into(), Value::literal(value))).collect(),
            ..Run::default()
        };
        let needs = Requirements { gpus: 1, ..Requirements::default() };
        Self {
            run,
            needs,
            startup: 0.0,
            work: 3600.0,
            load: 20,
            plateau_mib: mib,
            peak_mib: mib,
            grows_at: 0.0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OtherProcess {
    pub gpu: usize,
    pub mib: u64,
    pub load: u32,
    pub from: f64,
    pub until: f64,
}

/// A process on a GPU.
#[derive(Clone, Copy)]
pub struct Use {
    pub pid: u32,
    pub mib: u64,
    pub load: u32,
}

pub fn gpu(index: usize, total_mib: u64, uses: &[Use]) -> Gpu {
    let used_mib = uses.iter().map(|own| own.mib).sum();
    let listed = |&Use { pid, mib, .. }| {
        let local = VisibleProcess {
            uid: 0,
            name: String::new(),
            lineage: vec![Process { pid, start: 0 }],
        };
        GpuProcess { pid, mib: Some(mib), only_draws: false, local: Some(local) }
    };
    Gpu {
        index: index as u32,
        uuid: index.to_string(),
        name: total_mib.to_string(),
        memory: Some(Memory { total_mib, free_mib: total_mib - used_mib, used_mib }),
        utilization: Some(uses.iter().map(|own| own.load).sum::<u32>().min(100)),
        processes: uses.iter().map(listed).collect(),
        ..Gpu::default()
    }
}

/// The ledger entry of a start. The run's number is its pid and its booking's name.
pub fn booking(start: &Start, states: &[GpuState]) -> Entry<Booking> {
    let claims = start.grants.iter().map(|grant| {
        let GpuState { ref gpu, unlisted_mib, others_load, .. } = states[grant.gpu];
        Claim { uuid: gpu.uuid.clone(), mib: grant.mib, unlisted_mib, others_load }
    });
    let holder = Process { pid: start.run as u32, start: 0 };
    let content = Booking {
        queue: 0,
        holder,
        claims: claims.collect(),
        alone: start.alone,
        load: start.load,
        ports: Vec::new(),
    };
    Entry { name: start.run.to_string(), uid: 0, content }
}
