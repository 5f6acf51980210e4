//! Finds the pieces that are one token, which in English are about nine in ten.
//!
//! The table never changes after loading, so threads share it without a lock.

use std::ops::Range;

use foldhash::HashMap;

use crate::Id;
use crate::table::Table;

/// A piece this short is its own key: 12 bytes of text and one of length, beside a 3-byte id.
const INLINE: usize = 12;
const ID_SHIFT: u32 = 104;

pub struct WholeTokens {
    /// Open addressing, at most half full. Zero is an empty slot.
    short: Table<u128>,
    long: HashMap<Box<[u8]>, Id>,
}

pub struct Probe {
    key: u128,
    slot: usize,
    /// Where the piece ends in its text.
    pub end: usize,
}

impl WholeTokens {
    pub fn with_capacity(tokens: usize) -> Self {
        Self {
            short: Table::filled(0, (tokens * 2 + 1).next_power_of_two()),
            long: HashMap::default(),
        }
    }

    pub fn insert(&mut self, token: &[u8], id: Id) {
        if token.len() <= INLINE {
            let probe = self.probe(token, 0..token.len());
            let slot = self.find(&probe);
            self.short[slot] = probe.key | u128::from(id) << ID_SHIFT;
        } else {
            self.long.insert(token.into(), id);
        }
    }

    /// Starts a look-up of `text[piece]`. Memory can answer while the caller does other work.
    #[inline(always)]
    pub fn probe(&self, text: &[u8], piece: Range<usize>) -> Probe {
        let key = key(text, piece.start..piece.end.min(piece.start + INLINE));
        let low = key as u64 ^ 0x243F_6A88_85A3_08D3;
        let high = (key >> 64) as u64 ^ 0x9E37_79B9_7F4A_7C15;
        let product = u128::from(low) * u128::from(high);
        let slot = (product ^ product >> 64) as usize & (self.short.len() - 1);
        self.short.prefetch(slot);
        Probe { key, slot, end: piece.end }
    }

    /// The id of the probed `piece`, if that is a token.
    #[inline(always)]
    pub fn get(&self, probe: &Probe, piece: &[u8]) -> Option<Id> {
        if piece.len() > INLINE {
            return self.long.get(piece).copied();
        }
        let entry = self.short[self.find(probe)];
        (entry != 0).then_some((entry >> ID_SHIFT) as Id)
    }

    /// The slot that holds the key, or the empty one where it belongs.
    #[inline(always)]
    fn find(&self, &Probe { key, mut slot, .. }: &Probe) -> usize {
        while self.short[slot] & ((1 << ID_SHIFT) - 1) != key && self.short[slot] != 0 {
            slot = (slot + 1) & (self.short.len() - 1);
        }
        slot
    }
}

/// Loads 16 bytes at once and masks off what follows the piece, which beats copying it.
#[inline(always)]
fn key(text: &[u8], piece: Range<usize>) -> u128 {
    const MASKS: [u128; INLINE + 1] = {
        let mut masks = [0; INLINE + 1];
        let mut len = 1;
        while len <= INLINE {
            masks[len] = masks[len - 1] << 8 | 0xFF;
            len += 1;
        }
        masks
    };
    let rest = &text[piece.start..];
    let bytes = rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    });
    u128::from_le_bytes(bytes) & MASKS[piece.len()] | (piece.len() as u128) << (8 * INLINE)
}
