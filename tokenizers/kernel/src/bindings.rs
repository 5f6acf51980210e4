//! The Python face of the kernel, typed in `tokenwell/_kernel.pyi`.
//!
//! Texts come in as borrowed `bytes`, and ids go out as one buffer of native-endian `uint32`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use pyo3::exceptions::{PyKeyError, PyRuntimeError, PyUnicodeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::pace::Pace;
use crate::{Id, decoder, encoder, ranks, split, train};

type Bytes<'py> = Bound<'py, PyBytes>;

/// Runs `work` without the GIL. PyO3 would turn a panic into a `BaseException`, which slips past
/// `except Exception` and hangs a gRPC caller, so it becomes a `RuntimeError` here.
fn detached<T: Send>(py: Python, work: impl FnOnce() -> PyResult<T> + Send) -> PyResult<T> {
    py.detach(|| catch_unwind(AssertUnwindSafe(work)))
        .unwrap_or_else(|_| Err(PyRuntimeError::new_err("the tokenwell kernel hit a bug")))
}

fn borrow<'a>(items: &'a [Bytes]) -> Vec<&'a [u8]> {
    items.iter().map(|item| item.as_bytes()).collect()
}

fn utf8(text: &[u8]) -> PyResult<&str> {
    simdutf8::basic::from_utf8(text).map_err(|_| PyUnicodeError::new_err("invalid UTF-8"))
}

#[pyclass(frozen)]
struct Splitter(Arc<split::Splitter>);

#[pymethods]
impl Splitter {
    #[new]
    fn new(name: &str, classes: &[u8]) -> PyResult<Self> {
        let pattern = split::Pattern::named(name);
        let (Some(pattern), Ok(classes)) = (pattern, classes.to_vec().try_into()) else {
            return Err(PyValueError::new_err("unknown split or incomplete classes"));
        };
        Ok(Self(Arc::new(split::Splitter { pattern, classes })))
    }

    fn split<'a>(&self, py: Python, text: &'a [u8]) -> PyResult<Vec<&'a str>> {
        detached(py, || {
            let text = utf8(text)?;
            Ok(self.0.pieces(text).map(|piece| &text[piece]).collect())
        })
    }
}

#[pyclass(frozen)]
struct Encoder {
    inner: encoder::Encoder,
    /// `tokenwell.checkpoints.checkpoint`.
    checkpoint: Py<PyAny>,
}

impl Encoder {
    /// Runs `work` without the GIL. An exception from a checkpoint ends it, and is the result.
    fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut encoder::Worker) -> PyResult<T> + Send,
    ) -> PyResult<T> {
        detached(py, || {
            let mut heard = Ok(true);
            let mut ask = || {
                if matches!(heard, Ok(true)) {
                    heard = Python::attach(|py| self.checkpoint.call0(py)?.is_truthy(py));
                }
                heard.is_ok()
            };
            let result = work(&mut self.inner.worker(Pace::new(&mut ask)));
            heard.and(result)
        })
    }
}

#[pymethods]
impl Encoder {
    #[new]
    fn new(
        splitter: &Splitter,
        tokens: Vec<Bytes>,
        byte_ids: [Option<Id>; 256],
        merges: &[u8],
        whole_pieces: bool,
        cache_bytes: usize,
        checkpoint: Bound<PyAny>,
    ) -> PyResult<Self> {
        let (splitter, tokens) = (splitter.0.clone(), borrow(&tokens));
        let inner = detached(checkpoint.py(), || {
            let merges: Vec<[Id; 3]> = bytemuck::pod_collect_to_vec(merges);
            Ok(encoder::Encoder::new(
                splitter,
                &tokens,
                byte_ids,
                &merges,
                whole_pieces,
                cache_bytes,
            ))
        })?;
        Ok(Self { inner, checkpoint: checkpoint.unbind() })
    }

    fn encode<'py>(
        &self,
        py: Python<'py>,
        texts: Vec<Bytes>,
    ) -> PyResult<(Bytes<'py>, Vec<usize>)> {
        let texts = borrow(&texts);
        let (ids, offsets) = self.run(py, |worker| {
            let mut ids = Vec::with_capacity(texts.iter().map(|text| text.len() / 3).sum());
            let mut offsets = vec![0];
            for text in texts {
                worker.encode(utf8(text)?, &mut ids);
                offsets.push(ids.len());
            }
            Ok((ids, offsets))
        })?;
        Ok((PyBytes::new(py, bytemuck::cast_slice(&ids)), offsets))
    }

    fn count(&self, py: Python, texts: Vec<Bytes>, ceiling: usize) -> PyResult<Vec<usize>> {
        let texts = borrow(&texts);
        self.run(py, |worker| {
            let counts = texts.iter().map(|text| Ok(worker.count(utf8(text)?, ceiling)));
            counts.collect()
        })
    }

    fn ends<'py>(&self, py: Python<'py>, text: &[u8]) -> PyResult<Bytes<'py>> {
        let ends = self.run(py, |worker| Ok(worker.ends(utf8(text)?)))?;
        Ok(PyBytes::new(py, bytemuck::cast_slice(&ends)))
    }

    fn cache_stats(&self, py: Python) -> PyResult<(u64, u64, u64, usize)> {
        detached(py, || Ok(self.inner.cache_stats()))
    }
}

#[pyclass(frozen)]
struct Decoder(decoder::Decoder);

#[pymethods]
impl Decoder {
    #[new]
    fn new(py: Python, tokens: Vec<Bytes>) -> PyResult<Self> {
        let tokens = borrow(&tokens);
        detached(py, || Ok(Self(decoder::Decoder::new(&tokens))))
    }

    fn decode(&self, py: Python, ids: Vec<Id>, max_bytes: usize) -> PyResult<Option<Vec<u8>>> {
        detached(py, || {
            let len = self.0.measure(&ids).map_err(PyKeyError::new_err)?;
            Ok((len <= max_bytes).then(|| self.0.decode(&ids, len)))
        })
    }
}

#[pyclass]
struct Corpus(train::Corpus);

#[pymethods]
impl Corpus {
    #[new]
    fn new(splitter: &Splitter, max_bytes: usize) -> Self {
        Self(train::Corpus::new(splitter.0.clone(), max_bytes))
    }

    fn add(&mut self, py: Python, text: &[u8]) -> PyResult<bool> {
        detached(py, || utf8(text).map(|text| self.0.add(text)))
    }

    fn learner(&mut self, py: Python, max_length: usize) -> PyResult<Learner> {
        let counts = std::mem::take(&mut self.0.counts);
        detached(py, || {
            let total = counts.keys().map(|piece| piece.len()).sum();
            Ok(Learner(train::Learner::new(counts.into_iter(), total, 256, max_length)))
        })
    }
}

#[pyclass]
struct Learner(train::Learner);

#[pymethods]
impl Learner {
    #[new]
    fn new(
        py: Python,
        pieces: Vec<(Vec<Id>, u64)>,
        alphabet: usize,
        max_length: usize,
    ) -> PyResult<Self> {
        detached(py, || {
            let total = pieces.iter().map(|(ids, _)| ids.len()).sum();
            Ok(Self(train::Learner::new(pieces.into_iter(), total, alphabet, max_length)))
        })
    }

    fn learn(&mut self, py: Python, merges: usize) -> PyResult<Vec<(Id, Id, u64, u64)>> {
        let step = || {
            let ((left, right), count) = self.0.step()?;
            Some((left, right, count, self.0.token_count))
        };
        detached(py, || Ok(std::iter::from_fn(step).take(merges).collect()))
    }

    #[getter]
    fn token_count(&self) -> u64 {
        self.0.token_count
    }
}

#[pyfunction]
fn derive_merges<'py>(
    py: Python<'py>,
    tokens: Vec<Bytes>,
    byte_ids: [Id; 256],
) -> PyResult<Bytes<'py>> {
    let tokens = borrow(&tokens);
    let merges = detached(py, || Ok(ranks::derive_merges(&tokens, byte_ids)))?;
    Ok(PyBytes::new(py, bytemuck::cast_slice(&merges)))
}

#[pymodule]
mod _kernel {
    #[pymodule_export]
    use super::{Corpus, Decoder, Encoder, Learner, Splitter, derive_merges};

    /// A panic's own message can quote the text that was being worked on.
    #[pymodule_init]
    fn keep_text_out_of_panics(_module: &super::Bound<super::PyModule>) -> super::PyResult<()> {
        std::panic::set_hook(Box::new(|panic| {
            if let Some(place) = panic.location() {
                eprintln!("the tokenwell kernel hit a bug at {place}");
            }
        }));
        Ok(())
    }
}
