//! The merge rules: which pair of tokens joins, how early, and into what.

use super::filter::Filter;
use crate::Id;
use crate::table::Table;

/// A merge's place in the order. Lower goes first.
pub type Priority = u32;

/// Ids and priorities fit in this many bits, so a whole rule fits in one `u64`.
pub const BITS: u32 = 21;

/// The priority of a pair that never merges.
pub const NEVER: Priority = (1 << BITS) - 1;

const EMPTY: u64 = u64::MAX;

pub struct Rules {
    byte_ids: [Id; 256],
    /// Open addressing, at most half full. A slot is `left | right | priority`.
    slots: Table<u64>,
    filter: Filter,
    /// Every piece starts as bytes, so half of all look-ups land in this small, dense table.
    byte_pairs: Vec<Priority>,
    /// The byte that each single-byte token stands for, by id.
    id_bytes: Vec<Option<u8>>,
    /// The token that each priority makes.
    products: Vec<Id>,
}

impl Rules {
    /// An empty table with room for priorities below `capacity`. A byte with no id must not be
    /// in any piece that is merged.
    pub fn new(byte_ids: [Option<Id>; 256], capacity: usize) -> Self {
        assert!(capacity < NEVER as usize, "too many merges");
        let highest = byte_ids.into_iter().flatten().max().unwrap_or(0);
        let mut id_bytes = vec![None; highest as usize + 1];
        for (byte, id) in (0..=255).zip(byte_ids) {
            if let Some(id) = id {
                id_bytes[id as usize] = Some(byte);
            }
        }
        Self {
            byte_ids: byte_ids.map(|id| id.unwrap_or(NEVER)),
            slots: Table::filled(EMPTY, (capacity * 2 + 1).next_power_of_two()),
            filter: Filter::with_capacity(capacity),
            byte_pairs: vec![NEVER; 1 << 16],
            id_bytes,
            products: vec![0; capacity],
        }
    }

    pub fn insert(&mut self, left: Id, right: Id, priority: Priority, product: Id) {
        assert!(left.max(right).max(product) < NEVER, "token id too large");
        self.products[priority as usize] = product;
        let key = key(left, right);
        let slot = self.find(key);
        self.filter.insert(hash(key));
        self.slots[slot] = key << BITS | u64::from(priority);
        let byte = |id: Id| *self.id_bytes.get(id as usize)?;
        if let (Some(left), Some(right)) = (byte(left), byte(right)) {
            self.byte_pairs[usize::from(u16::from_be_bytes([left, right]))] = priority;
        }
    }

    #[inline]
    pub fn priority(&self, left: Id, right: Id) -> Priority {
        let key = key(left, right);
        if !self.filter.may_hold(hash(key)) {
            return NEVER;
        }
        // The low bits of an empty slot read as NEVER.
        self.slots[self.find(key)] as Priority & NEVER
    }

    #[inline]
    pub fn byte_priority(&self, left: u8, right: u8) -> Priority {
        self.byte_pairs[usize::from(u16::from_be_bytes([left, right]))]
    }

    #[inline]
    pub fn byte_id(&self, byte: u8) -> Id {
        self.byte_ids[usize::from(byte)]
    }

    #[inline]
    pub fn product(&self, priority: Priority) -> Id {
        self.products[priority as usize]
    }

    /// The slot that holds `key`, or the empty one where it belongs.
    #[inline]
    fn find(&self, key: u64) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = (hash(key) >> 40) as usize & mask;
        while self.slots[slot] >> BITS != key && self.slots[slot] != EMPTY {
            slot = (slot + 1) & mask;
        }
        slot
    }
}

fn key(left: Id, right: Id) -> u64 {
    u64::from(left) << BITS | u64::from(right)
}

fn hash(key: u64) -> u64 {
    key.wrapping_mul(0x9E37_79B9_7F4A_7C15)
}
