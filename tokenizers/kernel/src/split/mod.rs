//! Cuts text into pieces exactly as the known regular expressions do, without backtracking.

mod patterns;
mod scanner;

use scanner::Scanner;

/// One class bit for each code point. Python owns the data, so both engines read one table.
pub type Classes = [u8; 0x11_0000];

#[derive(Clone, Copy)]
pub enum Pattern {
    None,
    Gpt2,
    Cl100k,
    O200k,
    Llama3,
    Qwen,
    SmolLm,
}

impl Pattern {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "none" => Some(Self::None),
            "gpt2" => Some(Self::Gpt2),
            "cl100k" => Some(Self::Cl100k),
            "o200k" => Some(Self::O200k),
            "llama3" => Some(Self::Llama3),
            "qwen" => Some(Self::Qwen),
            "smollm" => Some(Self::SmolLm),
            _ => None,
        }
    }
}

pub struct Splitter {
    pub pattern: Pattern,
    pub classes: Box<Classes>,
}

impl Splitter {
    /// The byte range of each piece. The ranges are never empty and cover the text.
    pub fn pieces<'a>(&'a self, text: &'a str) -> impl Iterator<Item = std::ops::Range<usize>> {
        let scanner = Scanner::new(text, &self.classes);
        let mut end = 0;
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let start = end;
                if start == text.len() {
                    return None;
                }
                end = match self.pattern {
                    Pattern::None => text.len(),
                    Pattern::Gpt2 => patterns::gpt2(&scanner, start),
                    Pattern::Cl100k => patterns::cl100k(&scanner, start),
                    Pattern::O200k => patterns::o200k(&scanner, start),
                    Pattern::Llama3 => patterns::llama3(&scanner, start),
                    Pattern::Qwen => patterns::qwen(&scanner, start),
                    Pattern::SmolLm => patterns::smollm(&scanner, start),
                };
                Some(start..end)
            },
        )
    }
}
