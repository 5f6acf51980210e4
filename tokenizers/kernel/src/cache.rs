//! Remembers the ids of pieces that took merging, within a fixed number of bytes.
//!
//! A piece's hash picks one small set. The set packs its entries from most to least recently
//! used, so eviction is just falling off the end, and nothing is allocated per entry.
//!
//! The sets double in number as they fill. Taking all the memory at once would cost more in page
//! faults than the first ten megabytes of text cost in merging.

use std::hash::BuildHasher;
use std::sync::Mutex;

use foldhash::fast::RandomState;

use crate::Id;

/// Enough locks that threads seldom meet.
const SHARDS: usize = 1024;

/// An entry is `[tag, piece length, id count]`, the piece, and the ids.
const HEADER: usize = 3;
const ID_BYTES: usize = 3;
const SET_BYTES: usize = 255;

pub struct Cache {
    shards: Vec<Mutex<Shard>>,
    max_sets_per_shard: usize,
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
            max_sets_per_shard: sets.checked_div(shards).unwrap_or(0),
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
        let shard = (usize::from(hash as u16) * self.shards.len()) >> 16;
        // Merging again is quicker than waiting for another thread.
        let Ok(mut shard) = self.shards[shard].try_lock() else {
            merge(out);
            return false;
        };
        let (tag, mut set) = (tag(hash), place(hash, shard.sets.len()));
        if shard.sets.get_mut(set).is_some_and(|set| set.get(tag, piece, out)) {
            return true;
        }
        let first = out.len();
        merge(out);
        let ids = &out[first..];
        let len = entry_len(piece.len(), ids.len());
        if len > SET_BYTES {
            return false;
        }
        while shard.sets.len() < self.max_sets_per_shard
            && shard.sets.get(set).is_none_or(|set| set.room() < len)
        {
            self.grow(&mut shard);
            set = place(hash, shard.sets.len());
        }
        write_entry(shard.push_front(set, len), tag, piece, ids);
        false
    }

    fn grow(&self, shard: &mut Shard) {
        let count = (2 * shard.sets.len()).clamp(1, self.max_sets_per_shard);
        shard.used_bytes = 0;
        for old in std::mem::replace(&mut shard.sets, vec![Set::EMPTY; count]) {
            // Oldest first, which keeps their order.
            for range in old.entries().collect::<Vec<_>>().into_iter().rev() {
                let entry = &old.bytes[range];
                let hash = self.hasher.hash_one(&entry[HEADER..][..entry[1].into()]);
                shard.push_front(place(hash, count), entry.len()).copy_from_slice(entry);
            }
        }
    }

    /// The evictions so far, and the bytes that entries fill now.
    pub fn usage(&self) -> (u64, usize) {
        let shards = self.shards.iter().filter_map(|shard| shard.lock().ok());
        shards.fold((0, 0), |(evictions, bytes), shard| {
            (evictions + shard.evictions, bytes + shard.used_bytes)
        })
    }
}

impl Shard {
    /// Makes `len` bytes of room at the front of a set, for the caller to fill with an entry.
    fn push_front(&mut self, set: usize, len: usize) -> &mut [u8] {
        let set = &mut self.sets[set];
        let mut kept = 0;
        for entry in set.entries() {
            if len + entry.end <= SET_BYTES {
                kept = entry.end;
            } else {
                self.evictions += 1;
                self.used_bytes -= entry.len();
            }
        }
        self.used_bytes += len;
        set.bytes.copy_within(..kept, len);
        set.used = (len + kept) as u8;
        &mut set.bytes[..len]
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

    fn room(&self) -> usize {
        SET_BYTES - usize::from(self.used)
    }
}

// The hash's low 16 bits pick the shard, the next 8 are the tag, and the high 32 pick the set.
fn tag(hash: u64) -> u8 {
    (hash >> 16) as u8
}

fn place(hash: u64, sets: usize) -> usize {
    (((hash >> 32) * sets as u64) >> 32) as usize
}

fn write_entry(entry: &mut [u8], tag: u8, piece: &[u8], ids: &[Id]) {
    let (header, rest) = entry.split_at_mut(HEADER);
    let (key, value) = rest.split_at_mut(piece.len());
    header.copy_from_slice(&[tag, piece.len() as u8, ids.len() as u8]);
    key.copy_from_slice(piece);
    for (bytes, id) in value.chunks_exact_mut(ID_BYTES).zip(ids) {
        bytes.copy_from_slice(&id.to_le_bytes()[..ID_BYTES]);
    }
}

fn entry_len(piece_len: usize, id_count: usize) -> usize {
    HEADER + piece_len + ID_BYTES * id_count
}
