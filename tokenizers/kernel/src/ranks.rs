//! Recovers the merges behind a rank file, which lists only tokens.

use crate::Id;
use crate::merge::{Merger, Rules};

/// `[left, right, product]` for each token that merging can reach, in order of rank.
pub fn derive_merges(tokens: &[&[u8]], byte_ids: [Id; 256]) -> Vec<[Id; 3]> {
    // Only shorter tokens can form inside a token, so their rules are all that it needs.
    let mut by_length: Vec<usize> = (0..tokens.len()).filter(|&id| tokens[id].len() > 1).collect();
    by_length.sort_by_key(|&id| tokens[id].len());

    let mut rules = Rules::new(byte_ids.map(Some), tokens.len());
    let mut merges = vec![None; tokens.len()];
    let (mut merger, mut parts) = (Merger::default(), Vec::new());
    for id in by_length {
        parts.clear();
        merger.merge(&rules, tokens[id], &mut parts);
        if let [left, right] = parts[..] {
            rules.insert(left, right, id as Id, id as Id);
            merges[id] = Some([left, right, id as Id]);
        }
    }
    merges.into_iter().flatten().collect()
}
