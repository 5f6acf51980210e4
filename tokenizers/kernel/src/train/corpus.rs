//! A corpus reduced to what training needs: its distinct pieces, and how often each occurs.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::split::Splitter;

/// In order of first occurrence, which decides ties.
pub type PieceCounts = IndexMap<Box<[u8]>, u64, RandomState>;

pub struct Corpus {
    splitter: Arc<Splitter>,
    pub counts: PieceCounts,
    /// How many more bytes of distinct pieces fit.
    room: usize,
}

impl Corpus {
    pub fn new(splitter: Arc<Splitter>, max_bytes: usize) -> Self {
        Self { splitter, counts: PieceCounts::default(), room: max_bytes }
    }

    /// Returns false, part-way through `text`, if a new piece does not fit.
    pub fn add(&mut self, text: &str) -> bool {
        for range in self.splitter.pieces(text) {
            let piece = &text.as_bytes()[range];
            if let Some(count) = self.counts.get_mut(piece) {
                *count += 1;
            } else if piece.len() <= self.room {
                self.room -= piece.len();
                self.counts.insert(piece.into(), 1);
            } else {
                return false;
            }
        }
        true
    }
}
