use std::fs;
use std::path::Path;
use std::process::ExitCode;

use console::style;
use serde::Serialize;
use stoker_backend::Error;
use stoker_booking::Machine;
use stoker_gpu::{Allowed, Ledger, Limit, Reading};
use stoker_host::machine;
use stoker_local::gpu_test::{Finding, Trouble, test_gpu};
use stoker_model::{Mib, Problem, Selection, count};
use stoker_slurm::Site;
use stoker_store::{FORMAT_VERSION, Layout, Store};

use crate::failure::Result;
use crate::{args, ui};

const EXAMPLES: &str = "\
Exits with 1 if a check finds an error.

Examples:
  stoker doctor
  stoker doctor --gpu
  stoker doctor --json";

/// The released name of the check of the GPUs. Only JSON shows it.
const GPUS: &str = "cards";
const LOW_DISK_MIB: u64 = 10 << 10;

/// Check the driver, GPUs, CPUs, disk, ledger and Slurm, and say what is wrong
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Book an idle GPU for under a minute, and test stoker against its driver instead
    #[arg(long)]
    gpu: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The public JSON of a check.
#[derive(Serialize)]
struct Check {
    check: &'static str,
    status: &'static str,
    detail: String,
    hint: Option<String>,
}

fn ok(check: &'static str, detail: impl Into<String>) -> Check {
    Check { check, status: "ok", detail: detail.into(), hint: None }
}

fn warning(check: &'static str, detail: impl Into<String>, hint: &str) -> Check {
    Check { check, status: "warning", detail: detail.into(), hint: Some(hint.into()) }
}

fn error(check: &'static str, error: impl Into<Error>) -> Check {
    let Problem { message, hint, .. } = error.into().into();
    Check { check, status: "error", detail: message, hint: Some(hint) }
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let checks = if self.gpu { on_a_gpu() } else { of_the_machine(&args::layout()?) };
        if self.json {
            ui::print_json(&checks)?;
        } else {
            ui::print(checks.iter().map(line).collect::<String>())?;
        }
        Ok(u8::from(checks.iter().any(|check| check.status == "error")).into())
    }
}

fn of_the_machine(layout: &Layout) -> Vec<Check> {
    let mut checks = driver();
    checks.extend([cpus(), store(layout), disk(layout.root()), ledger()]);
    checks.extend([logout(Path::new("/etc/systemd")), slurm()]);
    checks
}

fn on_a_gpu() -> Vec<Check> {
    let check = |Finding { check, result }| {
        let (status, detail) = match result {
            Ok(detail) => ("ok", detail),
            Err(Trouble::Unknown(detail)) => ("warning", detail),
            Err(Trouble::Wrong(detail)) => ("error", detail),
        };
        let is_news = status == "error" && check != "booking";
        let hint = is_news.then(|| "please report this output, which names no user or host".into());
        Check { check, status, detail, hint }
    };
    test_gpu().into_iter().map(check).collect()
}

fn line(Check { check, status, detail, hint }: &Check) -> String {
    let status = match *status {
        "ok" => style(status).green(),
        "warning" => style(status).yellow(),
        _ => style(status).red(),
    };
    let check = if *check == GPUS { "gpus" } else { check };
    let hint = hint.as_ref().map(|hint| format!("{:17}hint: {}\n", "", ui::clean(hint)));
    format!("{status:8} {check:7} {}\n{}", ui::clean(detail), hint.unwrap_or_default())
}

fn driver() -> Vec<Check> {
    let mut machine = Machine::default();
    let reading = match machine.read() {
        Ok(reading) => reading.clone(),
        Err(failure) => return vec![error("driver", failure)],
    };
    let Some(source) = machine.driver_kind() else {
        return vec![if machine::has_nvidia_hardware() {
            let hint = "install it; in a container, start it with `--gpus all`";
            warning("driver", "an NVIDIA GPU is on the bus, but no driver was found", hint)
        } else {
            ok("driver", "none, and no NVIDIA or AMD GPU to use: runs use the CPU")
        }];
    };
    let version = reading.driver_version.as_deref().unwrap_or("of unknown version");
    let driver = ok("driver", format!("{version}, read through {source}"));
    [driver].into_iter().chain(gpus(&reading)).collect()
}

fn gpus(reading: &Reading) -> Vec<Check> {
    let allowed = Allowed::of(&Selection::default(), reading).unwrap_or_default();
    let counted = format!("{} of {} usable", allowed.uuids.len(), reading.gpus.len());
    let limits: Vec<String> = allowed.limits.iter().map(ToString::to_string).collect();
    let mut checks = vec![match &limits[..] {
        [] => ok(GPUS, counted),
        limits if allowed.uuids.is_empty() && allowed.hidden_by != Some(Limit::BuiltIn) => warning(
            GPUS,
            format!("{counted}, because of {}", limits.join(" and ")),
            "unset it to use the GPUs",
        ),
        limits => ok(GPUS, format!("{counted}, because of {}", limits.join(" and "))),
    }];
    let hint = "the other GPUs are still used; `dmesg | grep Xid` may say why";
    checks.extend(reading.faults.iter().map(|fault| warning(GPUS, fault.to_string(), hint)));
    for gpu in reading.gpus.iter().filter(|gpu| gpu.memory.is_none()) {
        let detail = format!("the memory of GPU {} cannot be read", gpu.label());
        checks.push(warning(GPUS, detail, "it takes one run at a time"));
    }
    checks
}

fn cpus() -> Check {
    let ram = machine::memory()
        .map(|ram| format!("; {} of {} RAM available", Mib(ram.free_mib), Mib(ram.total_mib)));
    ok("cpus", format!("{} usable{}", machine::usable_cpus(), ram.unwrap_or_default()))
}

fn store(layout: &Layout) -> Check {
    let root = layout.root().display();
    let examined = Store::open(layout)
        .and_then(|store| store.map(|store| Ok((store.damage()?, store))).transpose());
    match examined {
        Err(failure) => error("store", failure),
        Ok(None) => ok("store", format!("none yet; the first run makes {root}")),
        Ok(Some((Some(damage), _))) => error("store", stoker_store::StoreError::Damaged(damage)),
        Ok(Some((_, store))) if store.is_read_only() => warning(
            "store",
            format!("{root} is read-only"),
            "set STOKER_DIR to a folder of your own to run anything",
        ),
        Ok(Some((_, store))) if store.is_local() => {
            ok("store", format!("{root}, format {FORMAT_VERSION}"))
        }
        Ok(Some(_)) => {
            let place = "a network file system that must have working locks";
            ok("store", format!("{root}, format {FORMAT_VERSION}, on {place}"))
        }
    }
}

fn disk(root: &Path) -> Check {
    let stats = root.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    match stats.map(|stats| stats.f_bavail.saturating_mul(stats.f_frsize) >> 20) {
        Some(free) if free >= LOW_DISK_MIB => {
            ok("disk", format!("{} free under the store", Mib(free)))
        }
        free => {
            let free = free.map_or("an unknown amount".to_owned(), |free| Mib(free).to_string());
            let hint = "logs and run folders go there; `stoker rm` deletes old runs";
            warning("disk", format!("only {free} free under the store"), hint)
        }
    }
}

fn ledger() -> Check {
    let ledger = Ledger::of_host();
    let contents = match ledger.lock() {
        Ok(locked) => locked.contents().clone(),
        Err(failure) => return error("ledger", failure),
    };
    let detail =
        format!("{}, with {}", ledger.path().display(), count(contents.bookings.len(), "booking"));
    match contents.garbage.first() {
        None => ok("ledger", detail),
        Some(name) => {
            let strays = count(contents.garbage.len(), "stray file");
            let hint = "they are ignored, and their owner can delete them";
            warning("ledger", format!("{detail} and {strays} such as `{name}`"), hint)
        }
    }
}

/// systemd can kill all that a login started when it ends, detached or not.
fn logout(settings: &Path) -> Check {
    let extra = fs::read_dir(settings.join("logind.conf.d")).into_iter().flatten().flatten();
    let mut extra: Vec<_> = extra.map(|entry| entry.path()).collect();
    extra.sort();
    let files = [settings.join("logind.conf")].into_iter().chain(extra);
    let text: String =
        files.filter_map(|file| fs::read_to_string(file).ok()).map(|text| text + "\n").collect();
    let mut values = text.lines().filter_map(|line| {
        line.split_once('=').filter(|(key, _)| key.trim() == "KillUserProcesses")
    });
    if values
        .next_back()
        .is_some_and(|(_, value)| matches!(value.trim(), "yes" | "true" | "on" | "1"))
    {
        let hint =
            "run `loginctl enable-linger` once, then `systemd-run --user --scope stoker run ...`";
        warning("logout", "KillUserProcesses is on, so logging out ends your runs", hint)
    } else {
        ok("logout", "runs survive it")
    }
}

fn slurm() -> Check {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let has_sbatch = std::env::split_paths(&path).any(|folder| folder.join("sbatch").is_file());
    match std::env::var("SLURM_JOB_ID") {
        Ok(job) => ok("slurm", format!("inside job {job}")),
        Err(_) if has_sbatch => match Site::read() {
            Ok(Site { cluster, largest_array: most, .. }) => {
                ok("slurm", format!("cluster `{cluster}`, with arrays of up to {most}"))
            }
            Err(words) => warning("slurm", words, "`--on slurm` waits until it answers"),
        },
        Err(_) => ok("slurm", "not installed"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_word_on_kill_user_processes_counts() {
        let settings = tempfile::tempdir().unwrap();
        fs::write(settings.path().join("logind.conf"), "[Login]\n#KillUserProcesses=yes").unwrap();
        assert_eq!(logout(settings.path()).status, "ok");
        fs::create_dir(settings.path().join("logind.conf.d")).unwrap();
        fs::write(settings.path().join("logind.conf.d/site.conf"), "KillUserProcesses = yes")
            .unwrap();
        assert_eq!(logout(settings.path()).status, "warning");
    }
}
