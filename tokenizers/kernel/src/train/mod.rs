//! Learns merges. `tokenwell/engines/python/train.py` is the same algorithm, with its reasons.

mod corpus;
mod learner;

pub use corpus::Corpus;
pub use learner::Learner;
