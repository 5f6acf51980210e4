//! Learns merges. `tokenwell/engines/python/train.py` defines which, and keeps its counts exact.

mod corpus;
mod learner;
mod row;

pub use corpus::Corpus;
pub use learner::Learner;
pub use row::Row;
