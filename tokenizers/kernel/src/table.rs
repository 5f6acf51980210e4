//! A fixed array for hash tables, on huge pages where the system has them.
//!
//! Look-ups land all over several megabytes. On 4 KB pages most of them miss the TLB, which in a
//! virtual machine costs more than the look-up itself.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

pub struct Table<T> {
    memory: MmapMut,
    items: PhantomData<T>,
}

impl<T: Pod> Table<T> {
    pub fn filled(item: T, len: usize) -> Self {
        let memory = MmapMut::map_anon(len * size_of::<T>()).expect("out of memory");
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage); // It is only a hint.
        let mut table = Self { memory, items: PhantomData };
        table.fill(item);
        table
    }

    /// Starts loading an item into the processor's cache, and does not wait for it.
    #[inline(always)]
    #[allow(unsafe_code, unused_unsafe, unused_variables)]
    pub fn prefetch(&self, index: usize) {
        // SAFETY: every x86-64 has this instruction, and it is only a hint: it cannot fault,
        // whatever the address, and no result depends on it.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            let item = self.memory.as_ptr().wrapping_add(index * size_of::<T>());
            _mm_prefetch::<_MM_HINT_T0>(item.cast());
        }
    }
}

impl<T: Pod> Deref for Table<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory)
    }
}

impl<T: Pod> DerefMut for Table<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory)
    }
}
