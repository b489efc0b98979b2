//! A model's file as its `f32` values and the bytes around them, so that it can be written again
//! with other values and nothing else changed.

use std::ops::Range;
use std::path::Path;

use prost::Message;
use prost::bytes::Bytes;
use prost::encoding::{DecodeContext, WireType, decode_key, encode_key, encode_varint, skip_field};

use super::proto::{self, element};
use super::{constant, folder_of, tflite};
use crate::error::Result;

/// The fields of an ONNX tensor that hold its data, or say where that is.
const FLOAT_DATA: u32 = 4;
const RAW_DATA: u32 = 9;
const EXTERNAL: [u32; 2] = [13, 14];

#[derive(Default)]
pub struct Editable {
    /// Those of all `f32` tensors, one after another.
    pub values: Vec<f32>,
    /// Where each tensor is among them.
    pub tensors: Vec<Range<usize>>,
    parts: Vec<Part>,
}

enum Part {
    Kept(Bytes),
    Values(Range<usize>),
    /// A protobuf field, with its number.
    Field(u32, Vec<Part>),
}

/// The ONNX messages on the way to a tensor.
#[derive(Clone, Copy)]
enum Kind {
    Model,
    Graph,
    Node,
    Attribute,
    Tensor,
}

impl Editable {
    /// Takes apart the file at `path`, whose `bytes` have been imported, and so are sound.
    pub fn new(bytes: Bytes, path: &Path) -> Result<Self> {
        let mut file = Self::default();
        file.parts = match tflite::is_one(&bytes) {
            true => file.flatbuffer(bytes)?,
            false => file.message(bytes, Kind::Model, folder_of(path))?,
        };
        Ok(file)
    }

    /// The file with `values` in place of its own. It has no external data.
    pub fn with(&self, values: &[f32]) -> Vec<u8> {
        write(&self.parts, values)
    }

    fn floats(&mut self, raw: &[u8], listed: &[f32]) -> Part {
        let start = self.values.len();
        self.values.extend(raw.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)));
        self.values.extend(listed);
        self.tensors.push(start..self.values.len());
        Part::Values(start..self.values.len())
    }

    fn flatbuffer(&mut self, bytes: Bytes) -> Result<Vec<Part>> {
        let (mut parts, mut done) = (Vec::new(), 0);
        for Range { start, end } in tflite::float_buffers(&bytes)? {
            // Tensors may share a buffer.
            if start >= done {
                parts.push(Part::Kept(bytes.slice(done..start)));
                parts.push(self.floats(&bytes[start..end], &[]));
                done = end;
            }
        }
        parts.push(Part::Kept(bytes.slice(done..)));
        Ok(parts)
    }

    fn message(&mut self, bytes: Bytes, kind: Kind, folder: &Path) -> Result<Vec<Part>> {
        if let Kind::Tensor = kind {
            return self.tensor(bytes, folder);
        }
        let part = |(number, field): (u32, Bytes)| {
            let inner = match (kind, number) {
                (Kind::Model, 7) | (Kind::Attribute, 6) => Kind::Graph,
                (Kind::Graph, 1) => Kind::Node,
                (Kind::Node, 5) => Kind::Attribute,
                (Kind::Graph | Kind::Attribute, 5) => Kind::Tensor,
                _ => return Ok(Part::Kept(field)),
            };
            Ok(Part::Field(number, self.message(contents(field)?, inner, folder)?))
        };
        fields(bytes)?.into_iter().map(part).collect()
    }

    fn tensor(&mut self, bytes: Bytes, folder: &Path) -> Result<Vec<Part>> {
        let tensor = proto::Tensor::decode(bytes.clone()).map_err(damaged)?;
        if tensor.element != element::FLOAT && !tensor.is_external {
            return Ok(vec![Part::Kept(bytes)]);
        }
        let (raw, _) = constant::raw(&tensor, folder)?;
        let number = if tensor.floats.is_empty() { RAW_DATA } else { FLOAT_DATA };
        let data = match tensor.element {
            element::FLOAT => self.floats(&raw, &tensor.floats),
            _ => Part::Kept(raw),
        };
        let (mut parts, mut data) = (Vec::new(), Some(Part::Field(number, vec![data])));
        for (number, field) in fields(bytes)? {
            match number {
                FLOAT_DATA | RAW_DATA => parts.extend(data.take()),
                _ if tensor.is_external && EXTERNAL.contains(&number) => parts.extend(data.take()),
                _ => parts.push(Part::Kept(field)),
            }
        }
        Ok(parts)
    }
}

/// Each field of a message: its number, and all of its bytes.
fn fields(mut bytes: Bytes) -> Result<Vec<(u32, Bytes)>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let mut rest = &bytes[..];
        let (number, wire) = decode_key(&mut rest).map_err(damaged)?;
        skip_field(wire, number, &mut rest, DecodeContext::default()).map_err(damaged)?;
        let len = bytes.len() - rest.len();
        fields.push((number, bytes.split_to(len)));
    }
    Ok(fields)
}

/// A field that is a message, without its key and its length.
fn contents(mut field: Bytes) -> Result<Bytes> {
    decode_key(&mut field).map_err(damaged)?;
    prost::decode_length_delimiter(&mut field).map_err(damaged)?;
    Ok(field)
}

fn damaged(cause: prost::DecodeError) -> crate::Error {
    error!("the file is damaged ({cause})")
}

fn write(parts: &[Part], values: &[f32]) -> Vec<u8> {
    let mut file = Vec::new();
    for part in parts {
        match part {
            Part::Kept(bytes) => file.extend_from_slice(bytes),
            Part::Values(range) => {
                file.extend(values[range.clone()].iter().flat_map(|value| value.to_le_bytes()));
            }
            Part::Field(number, parts) => {
                let contents = write(parts, values);
                encode_key(*number, WireType::LengthDelimited, &mut file);
                encode_varint(contents.len() as u64, &mut file);
                file.extend(contents);
            }
        }
    }
    file
}
