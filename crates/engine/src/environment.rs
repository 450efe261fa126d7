//! The variables that a run's processes get.

use std::fmt::Display;

use stoker_claim::Booked;

const LOOPBACK: &str = "127.0.0.1";

#[derive(Clone, Default)]
pub struct Variables(pub Vec<(String, String)>);

impl Variables {
    pub fn set(&mut self, name: &str, value: impl Display) {
        self.0.push((name.to_owned(), value.to_string()));
    }

    /// Leaves alone what the user has exported.
    pub fn set_default(&mut self, name: &str, value: impl Display) {
        if std::env::var_os(name).is_none() {
            self.set(name, value);
        }
    }

    /// Points a process at its cards and its port.
    pub fn for_booking(booked: &Booked, may_share: bool) -> Self {
        let mut variables = Self::default();
        variables.set("CUDA_VISIBLE_DEVICES", &booked.mask);
        // CUDA's own order is fastest first, which is not the order of the indices.
        variables.set("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
        // Unless told not to, these take most of the card at once: nothing could then share it, and
        // nothing could be learned.
        if may_share && !booked.mask.is_empty() {
            variables.set_default("XLA_PYTHON_CLIENT_PREALLOCATE", false);
            variables.set_default("TF_FORCE_GPU_ALLOW_GROWTH", true);
        }
        if let Some(port) = booked.ports.first() {
            variables.set("MASTER_ADDR", LOOPBACK);
            variables.set("MASTER_PORT", port);
        }
        variables
    }

    /// What torchrun and Paddle's launcher would give a rank.
    pub fn add_rank(&mut self, rank: u32, ranks: u32, run_id: &str, booked: &Booked) {
        let same = |this: &mut Self, names: &str, value: u32| {
            names.split_whitespace().for_each(|name| this.set(name, value));
        };
        same(self, "RANK LOCAL_RANK ROLE_RANK", rank);
        same(self, "WORLD_SIZE LOCAL_WORLD_SIZE ROLE_WORLD_SIZE", ranks);
        same(self, "GROUP_RANK TORCHELASTIC_RESTART_COUNT TORCHELASTIC_MAX_RESTARTS", 0);
        self.set("GROUP_WORLD_SIZE", 1);
        self.set("ROLE_NAME", "default");
        self.set("TORCHELASTIC_RUN_ID", run_id);
        self.set_default("TORCH_NCCL_ASYNC_ERROR_HANDLING", 1);

        same(
            self,
            "PADDLE_TRAINER_ID PADDLE_GLOBAL_RANK PADDLE_LOCAL_RANK PADDLE_RANK_IN_NODE",
            rank,
        );
        same(self, "PADDLE_TRAINERS_NUM PADDLE_GLOBAL_SIZE PADDLE_LOCAL_SIZE", ranks);
        let endpoints: Vec<String> =
            booked.ports.iter().map(|port| format!("{LOOPBACK}:{port}")).collect();
        self.set("PADDLE_NNODES", 1);
        self.set("PADDLE_MASTER", &endpoints[0]);
        self.set("PADDLE_CURRENT_ENDPOINT", &endpoints[1 + rank as usize]);
        self.set("PADDLE_TRAINER_ENDPOINTS", endpoints[1..].join(","));
        if !booked.mask.is_empty() {
            self.set("FLAGS_selected_gpus", rank);
        }
    }
}

/// One port to meet on, and one more a rank for Paddle's endpoints.
pub fn ports_needed(cards: u32, ranks: Option<u32>, names_port: bool) -> usize {
    match ranks {
        Some(ranks) => 1 + ranks as usize,
        None => usize::from(cards > 1 || names_port),
    }
}
