//! Texts, borrowed from `str` or `bytes`.

use pyo3::exceptions::PyUnicodeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

/// A string's UTF-8 is borrowed, and known to be valid.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    String(&'a str),
    Bytes(&'a [u8]),
}

impl<'a> Text<'a> {
    fn of(object: &'a Bound<PyAny>) -> Option<Self> {
        match object.cast::<PyString>() {
            Ok(string) => string.to_str().ok().map(Self::String),
            Err(_) => object.cast::<PyBytes>().ok().map(|bytes| Self::Bytes(bytes.as_bytes())),
        }
    }

    fn bytes(self) -> &'a [u8] {
        match self {
            Self::String(string) => string.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }

    pub fn checked(self) -> PyResult<&'a str> {
        match self {
            Self::String(string) => Ok(string),
            Self::Bytes(bytes) => utf8(bytes),
        }
    }
}

/// Whatever is neither bytes nor a sound string is replaced by what `to_utf8` makes of it.
pub fn borrow_all<'a>(
    objects: &'a mut [Bound<PyAny>],
    to_utf8: &Py<PyAny>,
) -> PyResult<Vec<Text<'a>>> {
    for object in objects.iter_mut().filter(|object| Text::of(object).is_none()) {
        *object = to_utf8.bind(object.py()).call1((&*object,))?;
    }
    Ok(objects.iter().filter_map(Text::of).collect())
}

pub fn total_len(texts: &[Text]) -> usize {
    texts.iter().map(|text| text.bytes().len()).sum()
}

pub fn utf8(text: &[u8]) -> PyResult<&str> {
    simdutf8::basic::from_utf8(text).map_err(|_| PyUnicodeError::new_err("invalid UTF-8"))
}
