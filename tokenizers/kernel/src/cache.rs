//! Remembers the ids of pieces that took merging, within a fixed number of bytes.
//!
//! A piece's hash picks one small set. The set packs its entries from most to least recently
//! used, so eviction is just falling off the end, and nothing is allocated per entry.

use std::hash::BuildHasher;
use std::sync::Mutex;

use foldhash::fast::RandomState;

use crate::Id;

/// Enough locks that threads seldom meet. A shard takes its memory on first use.
const SHARDS: usize = 1024;

/// An entry is `[tag, piece length, id count]`, the piece, and the ids.
const HEADER: usize = 3;
const ID_BYTES: usize = 3;
const SET_BYTES: usize = 255;

pub struct Cache {
    shards: Vec<Mutex<Shard>>,
    sets_per_shard: usize,
    hasher: RandomState,
}

#[derive(Default)]
struct Shard {
    sets: Vec<Set>,
    evictions: u64,
    used_bytes: usize,
}

impl Cache {
    pub fn new(max_bytes: usize) -> Self {
        let sets = max_bytes / size_of::<Set>();
        let shards = sets.min(SHARDS);
        Self {
            shards: (0..shards).map(|_| Mutex::default()).collect(),
            sets_per_shard: sets.checked_div(shards).unwrap_or(0),
            hasher: RandomState::default(),
        }
    }

    pub fn is_on(&self) -> bool {
        !self.shards.is_empty()
    }

    /// Appends the ids of `piece`, from the cache or else from `merge`. Returns true on a hit.
    pub fn fetch(&self, piece: &[u8], out: &mut Vec<Id>, merge: impl FnOnce(&mut Vec<Id>)) -> bool {
        if !self.is_on() || piece.len() > SET_BYTES {
            merge(out);
            return false;
        }
        let hash = self.hasher.hash_one(piece);
        let (shard, set, tag) = (
            (usize::from(hash as u16) * self.shards.len()) >> 16,
            (((hash >> 32) * self.sets_per_shard as u64) >> 32) as usize,
            (hash >> 16) as u8,
        );
        // Merging again is quicker than waiting for another thread.
        let Ok(mut shard) = self.shards[shard].try_lock() else {
            merge(out);
            return false;
        };
        let shard = &mut *shard;
        if shard.sets.is_empty() {
            shard.sets = vec![Set::EMPTY; self.sets_per_shard];
        }
        let set = &mut shard.sets[set];
        if set.get(tag, piece, out) {
            return true;
        }
        let first = out.len();
        merge(out);
        shard.used_bytes -= usize::from(set.used);
        shard.evictions += set.put(tag, piece, &out[first..]);
        shard.used_bytes += usize::from(set.used);
        false
    }

    /// The evictions so far, and the bytes that entries fill now.
    pub fn usage(&self) -> (u64, usize) {
        let shards = self.shards.iter().filter_map(|shard| shard.lock().ok());
        shards.fold((0, 0), |(evictions, bytes), shard| {
            (evictions + shard.evictions, bytes + shard.used_bytes)
        })
    }
}

#[derive(Clone)]
#[repr(C, align(64))]
struct Set {
    used: u8,
    bytes: [u8; SET_BYTES],
}

impl Set {
    const EMPTY: Self = Self { used: 0, bytes: [0; SET_BYTES] };

    /// The byte range of each entry, most recently used first.
    fn entries(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = end;
            let &[_, piece_len, id_count] = self.bytes[start..self.used.into()].first_chunk()?;
            end += entry_len(piece_len.into(), id_count.into());
            Some(start..end)
        })
    }

    fn get(&mut self, tag: u8, piece: &[u8], out: &mut Vec<Id>) -> bool {
        let Some(found) = self.entries().find(|range| {
            let entry = &self.bytes[range.clone()];
            entry[..2] == [tag, piece.len() as u8] && entry[HEADER..].starts_with(piece)
        }) else {
            return false;
        };
        let ids = self.bytes[found.start + HEADER + piece.len()..found.end].chunks_exact(ID_BYTES);
        out.extend(ids.map(|id| Id::from_le_bytes([id[0], id[1], id[2], 0])));
        self.bytes[..found.end].rotate_right(found.len());
        true
    }

    /// Puts an entry first, unless it is larger than the set. Returns how many fell off.
    fn put(&mut self, tag: u8, piece: &[u8], ids: &[Id]) -> u64 {
        let len = entry_len(piece.len(), ids.len());
        if len > SET_BYTES {
            return 0;
        }
        let (mut kept, mut evicted) = (0, 0);
        for entry in self.entries() {
            if len + entry.end <= SET_BYTES {
                kept = entry.end;
            } else {
                evicted += 1;
            }
        }
        self.bytes.copy_within(..kept, len);
        self.used = (len + kept) as u8;

        let (header, rest) = self.bytes[..len].split_at_mut(HEADER);
        let (key, value) = rest.split_at_mut(piece.len());
        header.copy_from_slice(&[tag, piece.len() as u8, ids.len() as u8]);
        key.copy_from_slice(piece);
        for (bytes, id) in value.chunks_exact_mut(ID_BYTES).zip(ids) {
            bytes.copy_from_slice(&id.to_le_bytes()[..ID_BYTES]);
        }
        evicted
    }
}

fn entry_len(piece_len: usize, id_count: usize) -> usize {
    HEADER + piece_len + ID_BYTES * id_count
}
