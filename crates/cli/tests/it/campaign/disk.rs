//! A disk that can be filled.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use super::Campaign;

/// A small file system of its own, under the sandbox.
pub struct Disk(PathBuf);

impl Disk {
    pub fn mount(campaign: &Campaign, folder: &str) -> Self {
        campaign
            .sandbox
            .shell(&format!("mkdir -p {folder}; mount -t tmpfs -o size=32m none {folder}"));
        Self(campaign.sandbox.work.join(folder))
    }

    /// Leaves at most a few pages, for a while.
    pub fn fill(&self, campaign: &mut Campaign) {
        let path = self.0.join("filler");
        let mut filler = File::create(&path).unwrap();
        _ = std::io::copy(&mut std::io::repeat(0), &mut filler);
        let length = filler.metadata().unwrap().len();
        filler.set_len(length.saturating_sub(4096 * campaign.random.u64(..12))).unwrap();
        campaign.pause(150);
        drop(filler);
        fs::remove_file(path).unwrap();
        campaign.pause(300);
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
