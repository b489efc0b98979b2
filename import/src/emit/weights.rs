//! The file of weights, and the expressions that read it at compile time.

use super::tree::{SHORT, float, list};

#[derive(Default)]
pub struct Weights(Vec<u8>);

impl Weights {
    /// Appends `values`, and gives the call of `reader`, in `elman::generated`, that reads them.
    pub fn store(&mut self, reader: &str, values: &[f32]) -> String {
        self.store_bytes(reader, values.iter().flat_map(|value| value.to_le_bytes()))
    }

    /// The same for numbers of another type. Each array starts at a word.
    pub fn store_bytes(&mut self, reader: &str, bytes: impl Iterator<Item = u8>) -> String {
        let start = self.0.len() / 4;
        self.0.extend(bytes);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        format!("{reader}(WEIGHTS, {start})")
    }

    /// The same for the buffer of one of the library's int8 views.
    pub fn store_words(&mut self, reader: &str, words: &[i32]) -> String {
        self.store_bytes(reader, words.iter().flat_map(|word| word.to_le_bytes()))
    }

    /// The same for an `Option` of a reference.
    pub fn optional(&mut self, reader: &str, values: Option<&[f32]>) -> String {
        values.map_or("None".into(), |values| format!("Some(&{})", self.store(reader, values)))
    }

    /// `values` written out, if that is short.
    pub fn literal(values: &[f32]) -> Option<String> {
        let uniform = values.iter().all(|value| value.to_bits() == values[0].to_bits());
        (values.len() <= SHORT || uniform).then(|| list(values.iter().copied().map(float)))
    }

    /// An expression of type `[f32; N]`. It is read while compiling, or the whole file would be
    /// linked.
    pub fn vector(&mut self, values: &[f32]) -> String {
        Self::literal(values).unwrap_or_else(|| {
            format!("const {{ {} }}", self.store(&format!("vector::<{}>", values.len()), values))
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.0.clone()
    }
}
