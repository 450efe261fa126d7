//! What a run asks of the cards.

use stoker_gpu::Card;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Demand {
    /// None for a CPU run.
    pub cards: u32,
    pub size: Size,
    /// No other run may share its cards.
    pub alone: bool,
}

/// The memory it needs on each card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    Mib(u64),
    Unknown,
}

/// Why a demand could not be met even on empty cards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impossible {
    TooFewCards {
        usable: usize,
    },
    /// `largest_mib` is the most that enough of the cards hold.
    TooLittleMemory {
        largest_mib: u64,
    },
}

impl Demand {
    /// CUDA shows a process one MIG instance at most, and NCCL cannot join them.
    pub(crate) fn suits(&self, card: &Card) -> bool {
        self.cards == 1 || card.instance.is_none()
    }

    pub fn check<'a>(&self, cards: impl IntoIterator<Item = &'a Card>) -> Result<(), Impossible> {
        let Some(last) = (self.cards as usize).checked_sub(1) else { return Ok(()) };
        let suitable = cards.into_iter().filter(|card| self.suits(card));
        let mut sizes: Vec<u64> =
            suitable.map(|card| card.capacity_mib().unwrap_or(u64::MAX)).collect();
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        match (sizes.get(last), self.size) {
            (None, _) => Err(Impossible::TooFewCards { usable: sizes.len() }),
            (Some(&largest_mib), Size::Mib(mib)) if mib > largest_mib => {
                Err(Impossible::TooLittleMemory { largest_mib })
            }
            _ => Ok(()),
        }
    }
}
