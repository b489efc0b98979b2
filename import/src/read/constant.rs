//! Tensors stored in the file, or in a data file beside it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use prost::bytes::Bytes;

use super::Reader;
use super::proto::{self, element};
use crate::error::{Result, quoted};
use crate::limits;
use crate::tensor::{Tensor, shape_from, volume};

impl Reader<'_> {
    pub fn constant(&mut self, tensor: proto::Tensor) -> Result<Tensor> {
        let shape = shape_from(&tensor.dims)?;
        let count = volume(&shape)?;
        self.values += count;
        ensure!(
            self.values <= limits::WEIGHTS,
            "the model has more than the limit of {} weights",
            limits::WEIGHTS
        );
        let (size, (raw, file)) = (element_size(&tensor)?, raw(&tensor, self.folder)?);
        self.files.extend(file);
        let listed = tensor.floats.len() + tensor.ints32.len() + tensor.ints64.len();
        let read = if tensor.element == element::FLOAT {
            let raw = raw.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
            let floats: Vec<f32> = raw.chain(tensor.floats).collect();
            ensure!(!floats.iter().any(|v| v.is_nan()), "it holds NaN: did training diverge?");
            Tensor::floats(shape, floats)
        } else {
            let ints: Vec<i64> = match size {
                1 => raw.iter().map(|&byte| (byte != 0).into()).collect(),
                4 => raw.as_chunks().0.iter().map(|b| i32::from_le_bytes(*b).into()).collect(),
                _ => raw.as_chunks().0.iter().map(|b| i64::from_le_bytes(*b)).collect(),
            };
            let listed = tensor.ints32.into_iter().map(i64::from).chain(tensor.ints64);
            Tensor::ints(shape, ints.into_iter().chain(listed))
        };
        ensure!(
            read.len() == count && raw.len() + listed * size == count * size,
            "its data does not fit its shape {:?}: the file is damaged",
            read.shape
        );
        Ok(read)
    }
}

fn element_size(tensor: &proto::Tensor) -> Result<usize> {
    Ok(match tensor.element {
        element::FLOAT | element::INT32 => 4,
        element::INT64 => 8,
        element::BOOL => 1,
        other => bail!(
            "its element type ({other}) is not float32 or an index. Export the model in float32; \
             `--int8` quantises it afterwards"
        ),
    })
}

/// The data that a tensor has as bytes, and the file in `folder` that holds them, if one does.
pub fn raw(tensor: &proto::Tensor, folder: &Path) -> Result<(Bytes, Option<PathBuf>)> {
    if !tensor.is_external {
        return Ok((tensor.raw.clone(), None));
    }
    let len = volume(&shape_from(&tensor.dims)?)? * element_size(tensor)?;
    let (path, bytes) = external(folder, &tensor.external, len)?;
    Ok((bytes.into(), Some(path)))
}

/// Reads `len` bytes from the file that `entries` name, which must be inside `folder`.
fn external(folder: &Path, entries: &[proto::Entry], len: usize) -> Result<(PathBuf, Vec<u8>)> {
    let entry = |key: &str| entries.iter().find(|entry| entry.key == key).map(|e| e.value.as_str());
    let number = |key: &str| {
        let parsed = entry(key).map(str::parse::<u64>).transpose();
        parsed.map_err(|_| error!("the {key} of its external data is not a number"))
    };
    let location = entry("location").ok_or_else(|| error!("its external data names no file"))?;
    let name = quoted(location);
    let outside = || error!("its external data {name} is outside the model's folder");
    let unreadable = |cause| {
        error!("cannot read its external data {name}: {cause}. Keep that file beside the model")
    };

    let downward = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if !Path::new(location).components().all(downward) {
        return Err(outside());
    }
    // A link may still lead out.
    let path = folder.join(location).canonicalize().map_err(unreadable)?;
    if !path.starts_with(folder.canonicalize().map_err(unreadable)?) {
        return Err(outside());
    }
    let metadata = path.metadata().map_err(unreadable)?;
    ensure!(metadata.is_file(), "its external data {name} is not a file");

    let offset = number("offset")?.unwrap_or(0);
    ensure!(
        number("length")?.is_none_or(|length| length == len as u64),
        "the length of its external data does not fit its shape"
    );
    ensure!(
        metadata.len().checked_sub(offset).is_some_and(|left| left >= len as u64),
        "its external data {name} is too short. Copy it again from where the model was exported"
    );
    let mut file = File::open(&path).map_err(unreadable)?;
    let mut bytes = vec![0; len];
    file.seek(SeekFrom::Start(offset)).map_err(unreadable)?;
    file.read_exact(&mut bytes).map_err(unreadable)?;
    Ok((path, bytes))
}
