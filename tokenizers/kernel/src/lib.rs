//! The hot loops of Tokenwell: split, merge, cache, count, decode and train.
//!
//! The Python engine defines every result; this crate reaches the same ones faster. It holds no
//! policy: special tokens, file formats, limits and error messages all live in Python, which
//! also checks a model before it gets here.

mod bindings;
mod cache;
mod decoder;
mod encoder;
mod merge;
mod pace;
mod perfect;
mod ranks;
mod simd;
mod split;
mod table;
mod train;
mod varints;
mod whole;

/// A token id.
type Id = u32;
