//! What a call can refuse, and why.

use core::fmt;

/// Why a call was refused. A refused call has written nothing, except as
/// [`NotFinite`](Self::NotFinite), [`Flash`](Self::Flash) and [`Download`](crate::image::Download) say.
///
/// ```
/// use elman::{Error, Operand, Tensor};
///
/// let error = Tensor::new(&[2, 3], &[0.0; 5]).unwrap_err();
/// assert_eq!(error, Error::Length { of: Operand::Data, expected: 6, found: 5 });
/// assert_eq!(error.to_string(), "data: expected 6 elements, found 5");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// A slice has the wrong number of elements.
    Length {
        /// The argument at fault.
        of: Operand,
        /// The length that it needs.
        expected: usize,
        /// The length that it has.
        found: usize,
    },
    /// A tensor has the wrong number of axes.
    Rank {
        /// The argument at fault.
        of: Operand,
        /// The rank that it needs, or the least where several would do.
        expected: usize,
        /// The rank that it has.
        found: usize,
    },
    /// One axis of a tensor has the wrong size.
    Dimension {
        /// The argument at fault.
        of: Operand,
        /// The first axis that is wrong.
        axis: usize,
        /// The size that it needs.
        expected: usize,
        /// The size that it has.
        found: usize,
    },
    /// A shape has more elements than a `usize` can count.
    Overflow,
    /// An axis is outside `-rank..rank`.
    Axis {
        /// The axis asked for.
        axis: isize,
        /// The rank of the tensor.
        rank: usize,
    },
    /// A label is neither in `0..classes` nor ignored.
    Label {
        /// Its index among the labels.
        position: usize,
        /// Its value, saturated to an `i64`.
        label: i64,
        /// The number of classes.
        classes: usize,
    },
    /// A sequence's length is outside `0..=steps`.
    SequenceLength {
        /// Its index in the batch.
        sequence: usize,
        /// Its length, saturated to an `i64`.
        length: i64,
        /// The number of steps in the input.
        steps: usize,
    },
    /// An int8 layer has more inputs or hidden units than its sums can hold.
    TooWide {
        /// The number that it has.
        columns: usize,
        /// The most that it may have.
        max: usize,
    },
    /// A buffer is too small to work in.
    Scratch {
        /// The least number of elements that would do.
        needed: usize,
        /// The number that it has.
        found: usize,
    },
    /// A tape has no room for another step.
    TapeFull {
        /// The number of steps that it holds.
        capacity: usize,
    },
    /// A gradient, an update or a checkpoint holds a NaN or an infinity, or might overflow to one.
    /// A refused update still zeroes its gradient.
    NotFinite,
    /// There is no checkpoint: the flash is blank, or the bytes are something else.
    NoCheckpoint,
    /// A checkpoint is cut short, or fails its CRC.
    DamagedCheckpoint,
    /// A checkpoint is of another model.
    ForeignCheckpoint,
    /// A checkpoint's format is of a version that this library does not know.
    CheckpointVersion {
        /// Its version.
        found: u32,
    },
    /// The range of a pair of slots is outside the flash, or is not an even number of
    /// whole erase units.
    SlotRange {
        /// The flash's erase unit, in bytes.
        erase_size: usize,
        /// The flash's size, in bytes.
        capacity: usize,
    },
    /// A checkpoint or an image is larger than a slot.
    SlotSize {
        /// The bytes that it needs.
        needed: usize,
        /// A slot's size, in bytes.
        found: usize,
    },
    /// The flash reported a fault, or did not read back what was written. This can come after
    /// a change: see [`Slots`](crate::train::checkpoint::Slots).
    Flash {
        /// Where in the flash the operation began.
        offset: u32,
    },
    /// A convolution or a pool has a size, a stride or a dilation of zero.
    ZeroSize,
    /// There is no [image](crate::image): the flash is blank, or the bytes are something else.
    NoImage,
    /// An image is cut short, fails its CRC, or has a flag that no layer has.
    DamagedImage,
    /// An image is of another model.
    ForeignImage,
    /// An image's format or layout is of a version that this library does not know.
    ImageVersion {
        /// The version of its format.
        format: u16,
        /// The version of its layout.
        layout: u16,
    },
    /// An image was packed for another core. 0 is `portable`, 1 `m0`, 2 `m4`, 3 `m55` and 4 `host`.
    ImageCore {
        /// The core that this program was built for.
        expected: u32,
        /// The image's.
        found: u32,
    },
    /// An image is not at a multiple of its model's alignment.
    Misaligned {
        /// That alignment, in bytes.
        needed: usize,
    },
}

impl Error {
    /// Checks that a buffer has at least `needed` elements.
    pub(crate) const fn check_scratch(needed: usize, found: usize) -> Result<(), Self> {
        if found >= needed { Ok(()) } else { Err(Self::Scratch { needed, found }) }
    }
}

/// The argument that an [`Error`] is about.
///
/// ```
/// assert_eq!(elman::Operand::RecurrentWeights.to_string(), "recurrent weights");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Operand {
    /// The elements of a [`Tensor`](crate::Tensor).
    Data,
    /// A layer's input, or a loss's logits or predictions.
    Input,
    /// Where a result goes.
    Output,
    /// A layer's input weights, or a loss's weights.
    Weights,
    /// A cell's recurrent weights.
    RecurrentWeights,
    /// A layer's biases.
    Bias,
    /// An LSTM's peephole weights.
    Peepholes,
    /// A cell's state, or the hidden part of it.
    State,
    /// An LSTM's cell state.
    CellState,
    /// The lengths of a batch of sequences.
    Lengths,
    /// A loss's labels.
    Labels,
    /// The gradient that a backward pass starts from.
    Upstream,
    /// Where a gradient goes.
    Gradient,
}

impl Operand {
    /// Checks that this argument has `expected` elements.
    pub(crate) const fn check_length(self, expected: usize, found: usize) -> Result<(), Error> {
        if found == expected { Ok(()) } else { Err(Error::Length { of: self, expected, found }) }
    }

    /// Checks that this argument has the elements of `rows` rows of `len`.
    #[inline]
    pub(crate) fn check_shape(self, [rows, len]: [usize; 2], found: usize) -> Result<(), Error> {
        self.check_length(rows.checked_mul(len).ok_or(Error::Overflow)?, found)
    }

    /// Checks that an `input` and this argument are equally many rows of these lengths, and counts
    /// them.
    #[inline]
    pub(crate) fn check_rows(
        self,
        [inputs, len]: [usize; 2],
        input: &[f32],
        found: &[f32],
    ) -> Result<usize, Error> {
        let mut rows = Self::Input.count_rows(input.len(), inputs)?;
        if inputs == 0 {
            rows = self.count_rows(found.len(), len)?;
        }
        self.check_shape([rows, len], found.len()).map(|()| rows)
    }

    /// Checks that this argument has `expected` rows.
    #[inline]
    pub(crate) fn check_height(self, expected: usize, found: usize) -> Result<(), Error> {
        let error = Error::Dimension { of: self, axis: 0, expected, found };
        if found == expected { Ok(()) } else { Err(error) }
    }

    /// Checks that this argument's `found` elements are whole rows of `len`, and counts them.
    #[inline]
    pub(crate) fn count_rows(self, found: usize, len: usize) -> Result<usize, Error> {
        let rows = found.checked_div(len).unwrap_or(0);
        self.check_length(rows * len, found).map(|()| rows)
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Data => "data",
            Self::Input => "input",
            Self::Output => "output",
            Self::Weights => "weights",
            Self::RecurrentWeights => "recurrent weights",
            Self::Bias => "bias",
            Self::Peepholes => "peepholes",
            Self::State => "state",
            Self::CellState => "cell state",
            Self::Lengths => "sequence lengths",
            Self::Labels => "labels",
            Self::Upstream => "upstream gradient",
            Self::Gradient => "gradient",
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Length { of, expected, found } => {
                write!(f, "{of}: expected {expected} elements, found {found}")
            }
            Self::Rank { of, expected, found } => {
                write!(f, "{of}: expected rank {expected}, found {found}")
            }
            Self::Dimension { of, axis, expected, found } => {
                write!(f, "{of}: expected size {expected} on axis {axis}, found {found}")
            }
            Self::Overflow => f.write_str("a shape has more elements than a usize can count"),
            Self::Axis { axis, rank } => write!(f, "axis {axis} is out of range for rank {rank}"),
            Self::Label { position, label, classes } => {
                write!(f, "label {label} at position {position} is not one of {classes} classes")
            }
            Self::SequenceLength { sequence, length, steps } => {
                write!(f, "sequence {sequence} has length {length}, outside 0 to {steps}")
            }
            Self::TooWide { columns, max } => {
                write!(f, "an int8 layer takes at most {max} inputs or hidden units, not {columns}")
            }
            Self::Scratch { needed, found } => {
                write!(f, "scratch: needs {needed} elements, found {found}")
            }
            Self::TapeFull { capacity } => write!(f, "the tape is full at {capacity} steps"),
            Self::NotFinite => f.write_str("a weight or a gradient is not finite, or too large"),
            Self::NoCheckpoint => f.write_str("there is no checkpoint"),
            Self::DamagedCheckpoint => f.write_str("the checkpoint is cut short or damaged"),
            Self::ForeignCheckpoint => f.write_str("the checkpoint is of another model"),
            Self::CheckpointVersion { found } => {
                write!(f, "the checkpoint has version {found}, which needs a newer elman")
            }
            Self::SlotRange { erase_size, capacity } => write!(
                f,
                "each slot must be whole erase units of {erase_size} bytes, \
                 within the flash's {capacity}"
            ),
            Self::SlotSize { needed, found } => {
                write!(f, "it takes {needed} bytes, but a slot has {found}")
            }
            Self::Flash { offset } => write!(f, "the flash failed at offset {offset:#x}"),
            Self::ZeroSize => f.write_str("a kernel's size, stride or dilation is zero"),
            Self::NoImage => f.write_str("there is no image"),
            Self::DamagedImage => f.write_str("the image is cut short or damaged"),
            Self::ForeignImage => f.write_str("the image is of another model"),
            Self::ImageVersion { format, layout } => {
                write!(f, "the image has format {format} and layout {layout}, from another elman")
            }
            Self::ImageCore { expected, found } => {
                let name = |core: u32| {
                    *["portable", "m0", "m4", "m55", "host"].get(core as usize).unwrap_or(&"?")
                };
                let (expected, found) = (name(expected), name(found));
                write!(f, "the image was packed for `--core {found}`, not `--core {expected}`")
            }
            Self::Misaligned { needed } => {
                write!(f, "the image must start at a multiple of {needed} bytes")
            }
        }
    }
}

impl core::error::Error for Error {}
