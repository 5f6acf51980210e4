//! Ids to bytes.

use crate::Id;
use crate::simd::prefetch;
use crate::table::Table;

/// Copying a fixed number of bytes is one instruction; copying a token's own length is a call.
const SLOT: usize = 16;
const LONG: u8 = 0xFF;

/// Ids are decoded this many at a time, into a buffer that they cannot overflow.
pub const BLOCK: usize = 256;

pub enum Failure {
    Unknown(Id),
    TooLong,
}

pub struct Decoder {
    /// A short token, with its length in the last byte. For a `LONG` one, its place in `long`.
    slots: Table<[u8; SLOT]>,
    long: Vec<Box<[u8]>>,
}

impl Decoder {
    /// An empty token is an id that the vocabulary skips.
    pub fn new(tokens: &[&[u8]]) -> Self {
        let (mut slots, mut long) = (Table::new(tokens.len(), || [0; SLOT]), Vec::new());
        for (slot, &token) in slots.iter_mut().zip(tokens) {
            if token.len() < SLOT {
                slot[..token.len()].copy_from_slice(token);
                slot[SLOT - 1] = token.len() as u8;
            } else {
                *slot = (long.len() as u128).to_le_bytes();
                slot[SLOT - 1] = LONG;
                long.push(token.into());
            }
        }
        Self { slots, long }
    }

    #[inline(always)]
    pub fn send_for(&self, id: Id) {
        prefetch(self.slots.as_ptr().wrapping_add(id as usize));
    }

    pub fn has(&self, id: Id) -> bool {
        self.slots.get(id as usize).is_some_and(|slot| slot[SLOT - 1] != 0)
    }

    /// Appends the bytes of `ids`, unless `out` would then pass `max_len`.
    pub fn decode(&self, ids: &[Id], out: &mut Vec<u8>, max_len: usize) -> Result<(), Failure> {
        for ids in ids.chunks(BLOCK) {
            let (mut block, mut at) = ([0; (BLOCK + 1) * SLOT], 0);
            for &id in ids {
                let slot = self.slots.get(id as usize).unwrap_or(&[0; SLOT]);
                block[at % (BLOCK * SLOT)..][..SLOT].copy_from_slice(slot);
                match slot[SLOT - 1] {
                    0 => return Err(Failure::Unknown(id)),
                    LONG => {
                        append(out, &block[..std::mem::take(&mut at)], max_len)?;
                        append(out, self.long_token(slot), max_len)?;
                    }
                    len => at += usize::from(len),
                }
            }
            append(out, &block[..at], max_len)?;
        }
        Ok(())
    }

    fn long_token(&self, slot: &[u8; SLOT]) -> &[u8] {
        &self.long[u128::from_le_bytes(*slot) as u32 as usize]
    }
}

fn append(out: &mut Vec<u8>, bytes: &[u8], max_len: usize) -> Result<(), Failure> {
    (out.len() + bytes.len() <= max_len)
        .then(|| out.extend_from_slice(bytes))
        .ok_or(Failure::TooLong)
}
