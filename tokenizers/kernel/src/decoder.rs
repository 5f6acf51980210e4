//! Ids to bytes.

use crate::Id;

/// Copying a fixed number of bytes is one instruction; copying a token's own length is a call.
const STRIDE: usize = 16;

pub struct Decoder {
    /// Every token, end to end, and then `STRIDE` bytes of padding.
    bytes: Vec<u8>,
    /// Where each token starts in `bytes`, and where the last one ends.
    starts: Vec<u32>,
}

impl Decoder {
    /// An empty token is an id that the vocabulary skips.
    pub fn new(tokens: &[&[u8]]) -> Self {
        let (mut bytes, mut starts) = (Vec::new(), vec![0]);
        for token in tokens {
            bytes.extend_from_slice(token);
            starts.push(bytes.len() as u32);
        }
        bytes.extend([0; STRIDE]);
        Self { bytes, starts }
    }

    /// How many bytes `ids` decode to, or the first id that is unknown.
    pub fn measure(&self, ids: &[Id]) -> Result<usize, Id> {
        ids.iter().try_fold(0, |total, &id| match self.starts.get(id as usize..id as usize + 2) {
            Some(&[start, end]) if start < end => Ok(total + (end - start) as usize),
            _ => Err(id),
        })
    }

    /// Decodes ids that `measure` found to be `len` bytes long.
    pub fn decode(&self, ids: &[Id], len: usize) -> Vec<u8> {
        let mut out = vec![0; len + STRIDE];
        let mut at = 0;
        for &id in ids {
            let start = self.starts[id as usize] as usize;
            let len = self.starts[id as usize + 1] as usize - start;
            if len <= STRIDE {
                out[at..at + STRIDE].copy_from_slice(&self.bytes[start..start + STRIDE]);
            } else {
                out[at..at + len].copy_from_slice(&self.bytes[start..start + len]);
            }
            at += len;
        }
        out.truncate(len);
        out
    }
}
