//! A Bloom filter of the pairs that merge.
//!
//! Most pairs do not. At a sixteenth of the rules' size, the filter says so from a nearer cache.

pub struct Filter(Vec<u32>);

impl Filter {
    pub fn with_capacity(hashes: usize) -> Self {
        Self(vec![0; (hashes / 4 + 1).next_power_of_two()])
    }

    pub fn insert(&mut self, hash: u64) {
        let (word, bits) = self.place(hash);
        self.0[word] |= bits;
    }

    #[inline]
    pub fn may_hold(&self, hash: u64) -> bool {
        let (word, bits) = self.place(hash);
        self.0[word] & bits == bits
    }

    /// Three bits in one word, so that a test is one load.
    #[inline]
    fn place(&self, hash: u64) -> (usize, u32) {
        let bit = |shift: u32| 1 << (hash >> shift & 31);
        ((hash >> 44) as usize & (self.0.len() - 1), bit(39) | bit(34) | bit(29))
    }
}
