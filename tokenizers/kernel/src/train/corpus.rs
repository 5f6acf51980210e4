//! A corpus reduced to what training needs: its distinct pieces, and how often each occurs.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::split::{Edges, Splitter};

/// In order of first occurrence, which decides ties.
pub type PieceCounts = IndexMap<Box<[u8]>, u64, RandomState>;

pub struct Corpus {
    splitter: Arc<Splitter>,
    edges: Box<Edges>,
    pub counts: PieceCounts,
    /// How many more bytes of distinct pieces fit.
    room: usize,
}

impl Corpus {
    pub fn new(splitter: Arc<Splitter>, max_bytes: usize) -> Self {
        Self { splitter, edges: Box::default(), counts: PieceCounts::default(), room: max_bytes }
    }

    /// Returns false, part-way through `text`, if a new piece does not fit.
    pub fn add(&mut self, text: &str) -> bool {
        let mut done = 0;
        while done < text.len() {
            done = self.splitter.split(text, done, usize::MAX, &mut self.edges);
            if !self.count_pieces(text.as_bytes()) {
                return false;
            }
        }
        true
    }

    fn count_pieces(&mut self, text: &[u8]) -> bool {
        for piece in self.edges.pieces().map(|range| &text[range]) {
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
