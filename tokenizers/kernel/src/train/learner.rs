//! The training loop. A merge costs time only where its pair occurs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use crate::Id;

type Pair = (Id, Id);

/// No neighbour, as a link; merged away, as an id.
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Symbol {
    id: Id,
    previous: u32,
    next: u32,
    piece: u32,
}

#[derive(Default)]
struct Occurrences {
    count: u64,
    /// Ascending. A position stays listed after a merge has taken the pair from it.
    positions: Vec<u32>,
    /// Positions before this index are known to be stale.
    first: usize,
}

/// Greater is better: more frequent, then earlier.
type Standing = (u64, Reverse<u32>);

#[derive(Default)]
pub struct Learner {
    symbols: Vec<Symbol>,
    weights: Vec<u64>,
    pairs: HashMap<Pair, Occurrences>,
    /// Pairs that have appeared since the queue was last filled.
    fresh: Vec<Pair>,
    queue: BinaryHeap<(Standing, Pair)>,
    /// How many of the first symbols each id stands for.
    lengths: Vec<usize>,
    max_length: usize,
    /// The length of the corpus in tokens, as merged so far.
    pub token_count: u64,
}

impl Learner {
    /// `pieces` have their weights, and `total` symbols in all, each below `alphabet`.
    pub fn new<S: Copy + Into<Id>>(
        pieces: impl Iterator<Item = (impl AsRef<[S]>, u64)>,
        total: usize,
        alphabet: usize,
        max_length: usize,
    ) -> Self {
        assert!(total < NONE as usize, "over 4 GB of distinct pieces");
        let mut learner = Self { lengths: vec![1; alphabet], max_length, ..Self::default() };
        learner.symbols.reserve_exact(total);
        for (piece, (ids, weight)) in (0..).zip(pieces) {
            learner.weights.push(weight);
            learner.token_count += weight * ids.as_ref().len() as u64;
            let mut previous = NONE;
            for &id in ids.as_ref() {
                let at = learner.symbols.len() as u32;
                learner.symbols.push(Symbol { id: id.into(), previous, next: NONE, piece });
                if let Some(before) = learner.symbols.get_mut(previous as usize) {
                    before.next = at;
                    learner.add(previous, weight);
                }
                previous = at;
            }
        }
        learner
    }

    /// Merges the best pair everywhere and returns it with its count, unless no pair is left.
    pub fn step(&mut self) -> Option<(Pair, u64)> {
        let pair = self.best()?;
        let Occurrences { count, positions, .. } = self.pairs.remove(&pair)?;
        self.lengths.push(self.length_of(pair));
        for at in positions {
            if pair_at(&self.symbols, at) == Some(pair) {
                self.join(at);
            }
        }
        Some((pair, count))
    }

    fn length_of(&self, (left, right): Pair) -> usize {
        self.lengths[left as usize] + self.lengths[right as usize]
    }

    fn best(&mut self) -> Option<Pair> {
        for pair in std::mem::take(&mut self.fresh) {
            if let Some(standing) = self.standing(pair) {
                self.queue.push((standing, pair));
            }
        }
        // A standing only ever falls, so an entry that is still true on top is the best.
        loop {
            let (queued, pair) = self.queue.pop()?;
            match self.standing(pair) {
                Some(standing) if standing == queued => return Some(pair),
                Some(standing) => self.queue.push((standing, pair)),
                None => {}
            }
        }
    }

    /// Forgets a pair that no longer occurs.
    fn standing(&mut self, pair: Pair) -> Option<Standing> {
        let found = self.pairs.get_mut(&pair)?;
        if found.count == 0 {
            self.pairs.remove(&pair);
            return None;
        }
        while pair_at(&self.symbols, found.positions[found.first]) != Some(pair) {
            found.first += 1;
        }
        Some((found.count, Reverse(found.positions[found.first])))
    }

    /// Joins the symbol at `at` with the next, and recounts the pairs on either side.
    fn join(&mut self, at: u32) {
        let Symbol { previous, next: gone, piece, .. } = self.symbols[at as usize];
        let next = self.symbols[gone as usize].next;
        let weight = self.weights[piece as usize];
        let id = self.lengths.len() as Id - 1;
        self.remove(previous, weight);
        self.remove(gone, weight);
        self.symbols[at as usize] = Symbol { id, previous, next, piece };
        self.symbols[gone as usize].id = NONE;
        if let Some(after) = self.symbols.get_mut(next as usize) {
            after.previous = at;
        }
        self.add(previous, weight);
        self.add(at, weight);
        self.token_count -= weight;
    }

    fn add(&mut self, at: u32, weight: u64) {
        let pair = pair_at(&self.symbols, at);
        if let Some(pair) = pair.filter(|&pair| self.length_of(pair) <= self.max_length) {
            let found = self.pairs.entry(pair).or_insert_with(|| {
                self.fresh.push(pair);
                Occurrences::default()
            });
            found.count += weight;
            found.positions.push(at);
        }
    }

    fn remove(&mut self, at: u32, weight: u64) {
        if let Some(found) = pair_at(&self.symbols, at).and_then(|pair| self.pairs.get_mut(&pair)) {
            found.count -= weight;
        }
    }
}

fn pair_at(symbols: &[Symbol], at: u32) -> Option<Pair> {
    let left = symbols.get(at as usize)?;
    Some((left.id, symbols.get(left.next as usize)?.id))
}
