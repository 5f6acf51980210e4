//! Ids across the border with Python, where copying them would cost as much as making them.

#![allow(unsafe_code)]

use std::ffi::c_int;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyMemoryView};

use crate::Id;

/// Lends its ids to Python, as read-only bytes.
#[pyclass(frozen)]
pub struct Ids(Vec<Id>);

#[pymethods]
impl Ids {
    unsafe fn __getbuffer__(
        this: Bound<Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let bytes: &[u8] = bytemuck::cast_slice(&this.get().0);
        let (start, len) = (bytes.as_ptr().cast_mut().cast(), bytes.len() as isize);
        // SAFETY: Python gives a valid `view`, which keeps `this` alive. The ids never change.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, len, 1, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

pub fn lend(py: Python, mut ids: Vec<Id>) -> PyResult<Bound<PyMemoryView>> {
    // Shrinking each one would keep the allocator from giving the same memory to the next.
    if ids.capacity() > 2 * ids.len() {
        ids.shrink_to_fit();
    }
    PyMemoryView::from(Bound::new(py, Ids(ids))?.as_any())
}

/// Reads a plain int without touching its reference count, which is twice as fast as PyO3's way.
#[inline(always)]
pub fn read(list: &Bound<PyList>, place: usize) -> PyResult<Id> {
    // SAFETY: the GIL is held and no Python code runs between the two calls, so the item stays
    // alive while it is read. If there is none, the second call is given null, which it refuses.
    let id = unsafe { ffi::PyLong_AsSize_t(ffi::PyList_GetItem(list.as_ptr(), place as isize)) };
    Id::try_from(id).or_else(|_| read_any(list, place))
}

/// It takes NumPy's integers too, and says what else is wrong.
#[cold]
fn read_any(list: &Bound<PyList>, place: usize) -> PyResult<Id> {
    PyErr::take(list.py());
    list.get_item(place)?.extract()
}
