use stoker_model::{Options, Selection};
use stoker_plan::units::parse_mib;

#[derive(clap::Args)]
#[command(next_help_heading = "GPUs")]
pub struct GpuArgs {
    /// GPUs for one run [default: one a rank]
    #[arg(long, value_name = "N")]
    pub gpus: Option<u32>,
    /// Memory that a run needs on each GPU, such as 6G; a bare number is MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_mib)]
    pub memory: Option<u64>,
    /// Use no GPUs
    #[arg(long, conflicts_with_all = ["gpus", "devices"])]
    cpu: bool,
    /// Use only these GPUs, by their indices in `stoker gpus`, or `all`
    #[arg(long, value_name = "0,1", value_delimiter = ',')]
    devices: Vec<String>,
    /// Keep off these GPUs, or `none`
    #[arg(long, value_name = "2,3", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Share no GPU with another run
    #[arg(long)]
    exclusive: bool,
}

impl GpuArgs {
    pub fn options(&self) -> Options {
        Options {
            cpu: self.cpu,
            selection: Selection {
                devices: limit(&self.devices, "all"),
                exclude: limit(&self.exclude, "none"),
            },
            exclusive: self.exclusive,
            ..Options::default()
        }
    }
}

/// The GPUs of `--devices` or `--exclude`. Empty for the word that means no limit.
pub fn limit(given: &[String], no_limit: &str) -> Vec<String> {
    if given == [no_limit] { Vec::new() } else { given.to_vec() }
}
