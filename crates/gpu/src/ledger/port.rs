//! Finding ports that nobody has leased or bound.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use super::entry::Contents;

/// Below the kernel's ephemeral ports and torchrun's default, 29500, which others take unasked.
const PORTS: Range<u16> = 20_000..29_400;

impl Contents {
    /// `count` free ports. The search starts at random, so that a retry gets other ones.
    pub fn free_ports(&self, count: usize) -> Option<Vec<u16>> {
        let start = fastrand::u16(PORTS);
        let is_leased =
            |port: &u16| self.bookings.iter().any(|entry| entry.content.ports.contains(port));
        let can_bind = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
        let candidates = (start..PORTS.end).chain(PORTS.start..start);
        let ports: Vec<u16> =
            candidates.filter(|port| !is_leased(port)).filter(can_bind).take(count).collect();
        (ports.len() == count).then_some(ports)
    }
}
