//! What the ledger's files say. Every release that shares a host reads these: fields may be added,
//! with a default, and never changed.

use serde::{Deserialize, Serialize};

use crate::process::Process;

/// A live file of the ledger. Its owner is the file's, whatever it says.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry<T> {
    pub name: String,
    pub uid: u32,
    pub content: T,
}

/// A claim on cards and ports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Booking {
    /// Whose descendants use it.
    pub holder: Process,
    pub claims: Vec<Claim>,
    /// Nothing may join it on its cards.
    #[serde(default)]
    pub alone: bool,
    #[serde(default)]
    pub ports: Vec<u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub uuid: String,
    pub mib: u64,
    /// What unlisted strangers held when the claim was made.
    #[serde(default)]
    pub unlisted_mib: u64,
}

impl Booking {
    /// Sums of its sizes cannot overflow.
    pub(super) fn is_sane(&self) -> bool {
        self.claims.iter().all(|claim| claim.mib.max(claim.unlisted_mib) <= u64::from(u32::MAX))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub bookings: Vec<Entry<Booking>>,
    /// Files that are not entries, and are ignored.
    pub garbage: Vec<String>,
}
