//! Entries end to end in a ring of words. There is one writer at a time, and readers take no lock.
//!
//! The writer moves `start` past an entry before it overwrites that. So a reader who finds `start`
//! still behind an entry after reading it has read it whole.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::words::Words;
use crate::Id;
use crate::simd::prefetch;
use crate::table::{HUGE_PAGE, Table};

/// A word's place among all that were ever written. It goes on rising as the ring wraps.
pub type Position = u64;

/// Ids are read this many words at a time, which is enough for most pieces to need no loop.
const STRIDE: usize = 4;

/// An entry is this header, the piece's words, and then its ids.
#[derive(Clone, Copy)]
struct Header {
    piece_len: u16,
    ids: u16,
    words: u16,
    /// If not, it only takes up room.
    is_indexed: bool,
}

impl Header {
    fn store(self, word: &AtomicU64) {
        let fields = [self.piece_len, self.ids, self.words, self.is_indexed.into()];
        word.store(bytemuck::cast(fields), Relaxed);
    }

    #[inline(always)]
    fn load(word: &AtomicU64) -> Self {
        let [piece_len, ids, words, is_indexed]: [u16; 4] = bytemuck::cast(word.load(Relaxed));
        Self { piece_len, ids, words, is_indexed: is_indexed != 0 }
    }
}

#[inline(always)]
pub fn entry_bytes(piece: &Words, ids: usize) -> usize {
    8 * (3 + piece.tail_count() + ids.div_ceil(2))
}

/// It has a line of the processor's cache to itself, so that writing it slows no other read.
#[repr(align(64))]
struct Mark(AtomicU64);

pub struct Log {
    /// A stride's worth of words at its end are only ever read.
    ring: Table<AtomicU64>,
    start: Mark,
    end: Mark,
}

impl Log {
    pub fn new(bytes: usize) -> Option<Self> {
        // It starts on its second lap, so that position zero has always left.
        let len = (bytes / 8).checked_sub(STRIDE).filter(|&len| len > 0)?;
        let mark = || Mark(AtomicU64::new(len as u64));
        Some(Self { ring: Table::zeroed(len + STRIDE)?, start: mark(), end: mark() })
    }

    pub fn memory(&self) -> usize {
        let written = self.end.0.load(Relaxed).min(2 * self.len()) - self.len();
        (8 * written as usize).next_multiple_of(HUGE_PAGE).min(size_of_val(&*self.ring))
    }

    pub fn takes(&self, entry_bytes: usize) -> bool {
        entry_bytes as u64 <= 8 * self.len() / 4
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        let (start, end) = (self.start.0.load(Relaxed), self.end.0.load(Relaxed));
        let (lap, young) = (start - start % self.len(), end - self.len() / 2);
        View { ring: &self.ring, start: &self.start.0, lap, young }
    }

    /// Marks an entry as one that no slot leads to, and gives its size unless it has left.
    #[inline(always)]
    pub fn retire(&self, position: Position) -> Option<usize> {
        (position >= self.start.0.load(Relaxed)).then(|| {
            let (word, header) = self.header(position);
            Header { is_indexed: false, ..header }.store(word);
            8 * usize::from(header.words)
        })
    }

    /// `evicted` hears the size of each entry that leaves to make room.
    #[inline(always)]
    pub fn append(
        &self,
        text: &[u8],
        piece: &Words,
        ids: &[Id],
        mut evicted: impl FnMut(usize),
    ) -> Position {
        let count = entry_bytes(piece, ids.len()) / 8;
        let left = (self.len() - self.end.0.load(Relaxed) % self.len()) as usize;
        if left < count {
            let filler = Header { piece_len: 0, ids: 0, words: left as u16, is_indexed: false };
            filler.store(&self.claim(left, &mut evicted).1[0]);
        }
        let (position, words) = self.claim(count, &mut evicted);
        let (piece_len, id_count) = (piece.len() as u16, ids.len() as u16);
        Header { piece_len, ids: id_count, words: count as u16, is_indexed: true }.store(&words[0]);
        let pack = |pair: &[Id]| bytemuck::cast([pair[0], pair[pair.len() - 1]]);
        let (key, packed) = words[1..].split_at(2 + piece.tail_count());
        store_all(key, piece.head);
        store_all(&key[2..], piece.tail(text));
        store_all(packed, ids.chunks(2).map(pack));
        position
    }

    #[inline(always)]
    fn claim(&self, count: usize, mut evicted: impl FnMut(usize)) -> (Position, &[AtomicU64]) {
        let (mut start, end) = (self.start.0.load(Relaxed), self.end.0.load(Relaxed));
        while end + count as u64 - start > self.len() {
            let (_, header) = self.header(start);
            if header.is_indexed {
                evicted(8 * usize::from(header.words));
            }
            start += u64::from(header.words);
            self.start.0.store(start, Relaxed);
        }
        fence(Release);
        self.end.0.store(end + count as u64, Relaxed);
        (end, &self.ring[(end % self.len()) as usize..][..count])
    }

    fn header(&self, position: Position) -> (&AtomicU64, Header) {
        let word = &self.ring[(position % self.len()) as usize];
        (word, Header::load(word))
    }

    fn len(&self) -> u64 {
        (self.ring.len() - STRIDE) as u64
    }
}

#[inline(always)]
fn store_all(words: &[AtomicU64], values: impl IntoIterator<Item = u64>) {
    for (word, value) in words.iter().zip(values) {
        word.store(value, Relaxed);
    }
}

/// The log at about one moment, which spares each read a division.
pub struct View<'a> {
    ring: &'a [AtomicU64],
    start: &'a AtomicU64,
    /// The position of the ring's first word, on the lap of its oldest entry.
    lap: Position,
    /// Entries from here on are in the newer half.
    young: Position,
}

impl View<'_> {
    #[inline(always)]
    pub fn is_old(&self, position: Position) -> bool {
        position < self.young
    }

    #[inline(always)]
    pub fn send_for(&self, position: Position, piece: &Words) {
        let entry = self.ring.as_ptr().wrapping_add(self.offset(position).min(self.ring.len()));
        prefetch(entry);
        prefetch(entry.wrapping_add(6 + piece.len() / 4));
    }

    /// Only for the writer, under whom nothing changes.
    #[inline(always)]
    pub fn holds(&self, position: Position, text: &[u8], piece: &Words) -> bool {
        position >= self.start.load(Relaxed) && self.ids_of(position, text, piece).is_some()
    }

    /// Appends the ids of the entry at `position`, if that is of `piece`.
    #[inline(always)]
    pub fn read(&self, position: Position, text: &[u8], piece: &Words, out: &mut Vec<Id>) -> bool {
        let Some((packed, count)) = self.ids_of(position, text, piece) else { return false };
        let before = out.len();
        for words in packed.chunks_exact(STRIDE) {
            let words: [u64; STRIDE] = std::array::from_fn(|at| words[at].load(Relaxed));
            out.extend_from_slice(bytemuck::cast_slice(&words));
        }
        fence(Acquire);
        let is_whole = position >= self.start.load(Relaxed);
        out.truncate(before + if is_whole { count } else { 0 });
        is_whole
    }

    /// The words may be those of any later entry, so none is trusted to be in bounds.
    #[inline(always)]
    fn ids_of(&self, at: Position, text: &[u8], piece: &Words) -> Option<(&[AtomicU64], usize)> {
        let ([header, first, second], rest) =
            self.ring.get(self.offset(at)..)?.split_first_chunk()?;
        let (header, head) = (Header::load(header), [first.load(Relaxed), second.load(Relaxed)]);
        let (tail, rest) = rest.split_at_checked(piece.tail_count())?;
        let differences =
            piece.tail(text).zip(tail).fold(
                (head[0] ^ piece.head[0]) | (head[1] ^ piece.head[1]),
                |bits, (own, word)| bits | own ^ word.load(Relaxed),
            );
        let count = usize::from(header.ids);
        let is_same = differences == 0 && usize::from(header.piece_len) == piece.len();
        Some((rest.get(..count.div_ceil(2 * STRIDE) * STRIDE).filter(|_| is_same)?, count))
    }

    /// It is out of bounds for a position on neither this lap nor the next.
    #[inline(always)]
    fn offset(&self, position: Position) -> usize {
        let offset = position.wrapping_sub(self.lap);
        offset
            .min(offset.wrapping_sub((self.ring.len() - STRIDE) as u64))
            .try_into()
            .unwrap_or(usize::MAX)
    }
}
