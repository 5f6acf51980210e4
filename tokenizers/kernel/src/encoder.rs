//! Text to ids. Each piece takes the cheapest road: one whole token, the cache, or merging.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Id;
use crate::cache::Cache;
use crate::merge::{Merger, Rules, windows};
use crate::pace::Pace;
use crate::split::Splitter;
use crate::whole::{Probe, WholeTokens};

/// How many pieces are split before any is looked up.
const AHEAD: usize = 128;

pub struct Encoder {
    splitter: Arc<Splitter>,
    rules: Rules,
    whole: WholeTokens,
    token_lens: Vec<u32>,
    /// How many characters start in each token.
    token_chars: Vec<u32>,
    /// The most text that one id can stand for. There is no bound if bytes can be dropped.
    longest_token: usize,
    /// Which bytes have a token, if not all do. The others are dropped before merging.
    known_bytes: Option<[bool; 256]>,
    cache: Cache,
    hits: AtomicU64,
    misses: AtomicU64,
}

impl Encoder {
    pub fn new(
        splitter: Arc<Splitter>,
        tokens: &[&[u8]],
        byte_ids: [Option<Id>; 256],
        merges: &[[Id; 3]],
        whole_pieces: bool,
        cache_bytes: usize,
    ) -> Self {
        let mut rules = Rules::new(byte_ids, merges.len());
        for (priority, &[left, right, product]) in (0..).zip(merges) {
            rules.insert(left, right, priority, product);
        }
        // Unless the model asks for it, taking a piece whole is only a shortcut, and is right
        // only for a token that merging would have made of those bytes.
        let (mut merger, mut ids) = (Merger::default(), Vec::new());
        let mut merges_to = |token: &[u8], id| {
            ids.clear();
            merger.merge(&rules, token, &mut ids);
            ids == [id]
        };
        let mut whole = WholeTokens::with_capacity(tokens.len());
        for (id, token) in (0..).zip(tokens).filter(|(_, token)| !token.is_empty()) {
            if whole_pieces || (token.len() <= windows::WINDOW && merges_to(token, id)) {
                whole.insert(token, id);
            }
        }
        let known_bytes = byte_ids.contains(&None).then(|| byte_ids.map(|id| id.is_some()));
        let longest_token = tokens.iter().map(|token| token.len()).fold(1, usize::max);
        Self {
            splitter,
            rules,
            whole,
            token_lens: tokens.iter().map(|token| token.len() as u32).collect(),
            token_chars: tokens.iter().map(|token| characters_started(token)).collect(),
            longest_token: if known_bytes.is_some() { usize::MAX } else { longest_token },
            known_bytes,
            cache: Cache::new(cache_bytes),
            hits: AtomicU64::new(0),
            misses: AtomicU64::new(0),
        }
    }

    pub fn worker<'a>(&'a self, pace: Pace<'a>) -> Worker<'a> {
        Worker {
            encoder: self,
            pace,
            merger: Merger::default(),
            probes: Vec::with_capacity(AHEAD),
            counted: Vec::new(),
            pieces: 0,
            misses: 0,
        }
    }

    /// Hits, misses, evictions and bytes. A hit is a piece that needed no merging.
    pub fn cache_stats(&self) -> (u64, u64, u64, usize) {
        let (evictions, bytes) = self.cache.usage();
        (self.hits.load(Relaxed), self.misses.load(Relaxed), evictions, bytes)
    }
}

fn characters_started(token: &[u8]) -> u32 {
    token.iter().map(|byte| u32::from(byte & 0xC0 != 0x80)).sum()
}

/// One thread's use of an encoder. It keeps its own tallies, to stay off the shared counters.
pub struct Worker<'a> {
    encoder: &'a Encoder,
    pace: Pace<'a>,
    merger: Merger,
    // These two are kept only to save allocating them for each text.
    probes: Vec<Probe>,
    counted: Vec<Id>,
    pieces: u64,
    misses: u64,
}

impl Worker<'_> {
    /// Appends the ids of `text`.
    pub fn encode(&mut self, text: &str, out: &mut Vec<Id>) {
        let mut done = 0;
        while done < text.len() && self.pace.goes_on() {
            done += self.encode_some(&text[done..], AHEAD, out);
        }
    }

    /// The number of ids in `text`, or `ceiling` as soon as there are sure to be that many.
    pub fn count(&mut self, text: &str, ceiling: usize) -> usize {
        if text.len() / self.encoder.longest_token >= ceiling {
            return ceiling;
        }
        let (mut done, mut count, mut ids) = (0, 0, std::mem::take(&mut self.counted));
        while done < text.len() && count < ceiling && self.pace.goes_on() {
            ids.clear();
            done += self.encode_some(&text[done..], AHEAD.min(ceiling - count), &mut ids);
            count += ids.len();
        }
        self.counted = ids;
        count.min(ceiling)
    }

    /// Where each token of `text` ends, in characters. One that ends inside a character has it all.
    pub fn ends(&mut self, text: &str) -> Vec<u32> {
        let mut ends = Vec::with_capacity(text.len() / 3);
        self.encode(text, &mut ends);
        let mut end = 0;
        for slot in &mut ends {
            end += self.encoder.token_chars[*slot as usize];
            *slot = end;
        }
        ends
    }

    /// Appends the ids of the first few `pieces`, and gives where the last of them ends.
    ///
    /// Splitting them all first leaves time for their table slots to arrive from memory.
    fn encode_some(&mut self, text: &str, pieces: usize, out: &mut Vec<Id>) -> usize {
        let Encoder { splitter, whole, .. } = self.encoder;
        let mut probes = std::mem::take(&mut self.probes);
        probes.clear();
        for piece in splitter.pieces(text).take(pieces) {
            probes.push(whole.probe(text.as_bytes(), piece));
        }
        let mut done = 0;
        for probe in &probes {
            let piece = &text.as_bytes()[done..probe.end];
            match whole.get(probe, piece) {
                Some(id) => out.push(id),
                None => self.encode_piece(piece, out),
            }
            done = probe.end;
        }
        self.pieces += probes.len() as u64;
        self.probes = probes;
        self.pace.advance(done);
        done
    }

    /// Kept out of line so that the loops above stay small.
    #[inline(never)]
    fn encode_piece(&mut self, piece: &[u8], out: &mut Vec<Id>) {
        let Encoder { rules, token_lens, cache, known_bytes, .. } = self.encoder;
        let kept: Vec<u8>;
        let piece = match known_bytes {
            Some(known) if !piece.iter().all(|&byte| known[usize::from(byte)]) => {
                kept = piece.iter().copied().filter(|&byte| known[usize::from(byte)]).collect();
                if kept.is_empty() {
                    return;
                }
                &kept
            }
            _ => piece,
        };
        let hit = cache.fetch(piece, out, |out| {
            if piece.len() <= windows::WINDOW {
                self.merger.merge(rules, piece, out);
            } else {
                let token_len = |id| token_lens[id as usize] as usize;
                windows::merge(&mut self.merger, rules, token_len, piece, out, &mut self.pace);
            }
        });
        self.misses += u64::from(!hit);
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        if self.encoder.cache.is_on() {
            self.encoder.hits.fetch_add(self.pieces - self.misses, Relaxed);
            self.encoder.misses.fetch_add(self.misses, Relaxed);
        }
    }
}
