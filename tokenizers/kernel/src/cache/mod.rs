//! Remembers the ids of pieces that took merging, within a fixed number of bytes.
//!
//! Entries lie in a log, in order of use, and the least recently used leave from its far end. An
//! index finds them. A hit takes no lock and writes nothing, so threads do not slow each other.
//! The price is a coarse order: a hit moves an entry to the front only if it is in the older half
//! of the log, or the next to leave its set in the index.

mod index;
mod log;
mod words;

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use foldhash::fast::RandomState;

use crate::Id;
use index::Index;
use log::{Log, Position};
use words::Words;

/// A longer piece seldom returns, and would push out many that do.
const MAX_PIECE: usize = 1024;

/// More room than this would never be used.
const MAX_BYTES: usize = 1 << 31;

/// About as long as another thread takes to write a batch.
const ATTEMPTS_TO_WRITE: usize = 200;

pub struct Cache {
    index: Index,
    log: Log,
    /// Random, so that no caller can aim many pieces at one set.
    seed: u64,
    /// Whoever holds it may write.
    pen: Mutex<()>,
    evictions: AtomicU64,
    bytes: AtomicUsize,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub evictions: u64,
    pub bytes: usize,
}

/// A look-up under way. Each step sends for the memory that the next will read.
pub struct Search {
    words: Words,
    hash: u64,
    found: Position,
    /// Whether the entry should be written again, so that it stays.
    pub is_leaving: bool,
}

impl Cache {
    /// None if that is too little, or the system will not give it.
    pub fn new(max_bytes: usize) -> Option<Self> {
        let max_bytes = max_bytes.min(MAX_BYTES);
        Some(Self {
            index: Index::new(max_bytes / 8)?,
            log: Log::new(max_bytes / 8 * 7)?,
            seed: RandomState::default().hash_one(0),
            pen: Mutex::default(),
            evictions: AtomicU64::new(0),
            bytes: AtomicUsize::new(0),
        })
    }

    #[inline(always)]
    pub fn begin(&self, text: &[u8], piece: Range<usize>) -> Search {
        let words = Words::new(text, piece.start..piece.end.min(piece.start + MAX_PIECE + 1));
        let hash = words.hash(text, self.seed);
        self.index.send_for(hash);
        Search { words, hash, found: 0, is_leaving: false }
    }

    #[inline(always)]
    pub fn locate(&self, searches: &mut [Search]) {
        let view = self.log.view();
        for search in searches {
            let (found, is_last) = self.index.find(search.hash);
            (search.found, search.is_leaving) = (found, is_last | view.is_old(found));
            view.send_for(found, &search.words);
        }
    }

    #[inline(always)]
    pub fn reader(&self) -> Reader<'_> {
        Reader(self.log.view())
    }

    /// None if another thread takes long. It may be asleep, or have been left behind by a fork.
    pub fn writer(&self) -> Option<Writer<'_>> {
        let attempt = |_| self.pen.try_lock().inspect_err(|_| std::hint::spin_loop()).ok();
        let pen = (0..ATTEMPTS_TO_WRITE).find_map(attempt)?;
        Some(Writer { cache: self, usage: self.usage(), _pen: pen })
    }

    pub fn usage(&self) -> Usage {
        Usage { evictions: self.evictions.load(Relaxed), bytes: self.bytes.load(Relaxed) }
    }

    /// The log takes memory as it grows. The index is written all over, so it soon has all of its own.
    pub fn memory(&self) -> usize {
        match self.log.memory() {
            0 => 0,
            log => log + self.index.memory(),
        }
    }
}

pub struct Reader<'a>(log::View<'a>);

impl Reader<'_> {
    /// Appends the piece's ids, if it is here.
    #[inline(always)]
    pub fn get(&self, text: &[u8], search: &Search, out: &mut Vec<Id>) -> bool {
        self.0.read(search.found, text, &search.words, out)
    }
}

pub struct Writer<'a> {
    cache: &'a Cache,
    usage: Usage,
    _pen: MutexGuard<'a, ()>,
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.cache.evictions.store(self.usage.evictions, Relaxed);
        self.cache.bytes.store(self.usage.bytes, Relaxed);
    }
}

impl Writer<'_> {
    #[inline(always)]
    pub fn put(&mut self, text: &[u8], search: &Search, ids: &[Id]) {
        let Cache { index, log, .. } = self.cache;
        let (words, size) = (&search.words, log::entry_bytes(&search.words, ids.len()));
        if words.len() > MAX_PIECE || !log.takes(size) {
            return;
        }
        let (slot, before) = index.slot_for(search.hash);
        let is_same = log.view().holds(before, text, words);
        if is_same && before != search.found {
            return; // It was twice in one batch, or another thread came first.
        }
        if let Some(freed) = log.retire(before) {
            self.forget(freed, !is_same);
        }
        let position = log.append(text, words, ids, |freed| self.forget(freed, true));
        slot.set(search.hash, position);
        self.usage.bytes += size;
    }

    fn forget(&mut self, bytes: usize, is_evicted: bool) {
        self.usage.bytes -= bytes;
        self.usage.evictions += u64::from(is_evicted);
    }
}
