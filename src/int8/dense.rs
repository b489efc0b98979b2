//! The int8 dense layer.

use core::{fmt, mem::MaybeUninit};

use super::Range;
use super::rows::{Row, safe_gain, write_bias};
use super::storage::{MatrixMut, Panels, check_width, take_matrix};
use crate::arch::Scratch;
use crate::arch::image::in_images;
use crate::arch::int8::{BLOCK, Int8, KERNELS, Matrix, Onto, Shape, saturate};
use crate::arch::numbers::read_words;
use crate::{Error, Operand};

/// A [`Dense`](crate::Dense) layer with 8-bit weights, from `I` inputs to `O` outputs.
///
/// ```
/// use elman::int8::{self, Range};
///
/// const FLOAT: elman::Dense<2, 2> = elman::Dense::new(&[[1.0, 1.0], [1.0, -1.0]], None);
/// static HIDDEN: int8::Dense<2, 2> = int8::Dense::quantize_to(&FLOAT, &[Range::UNIT; 2], Range::TANH);
/// static HEAD: int8::Dense<2, 2> = int8::Dense::quantize(&FLOAT, &[Range::UNIT; 2]);
///
/// let mut hidden = HIDDEN.forward(&int8::quantize(&[0.5, 0.5], &[Range::UNIT; 2]));
/// int8::tanh(&mut hidden);
/// let output = int8::dequantize(&HEAD.forward(&hidden), HEAD.output_range());
/// assert!((output[0] - 0.7616).abs() < 0.01);
/// ```
#[repr(C)]
pub struct Dense<const I: usize, const O: usize> {
    w: Panels<1, O, I>,
    biases: [i32; O],
    output: Range,
}

in_images!([const I: usize, const O: usize] Dense<I, O> { w, biases, output });

impl<const I: usize, const O: usize> Dense<I, O> {
    /// Quantises `layer` for inputs in these ranges. The output's range is symmetric, and holds
    /// whatever such inputs can give.
    ///
    /// An infinite weight counts as the largest `f32`, and NaN as zero.
    pub const fn quantize(layer: &crate::Dense<I, O>, inputs: &[Range; I]) -> Self {
        Self::quantize_to(layer, inputs, widest_output(&layer.const_view(), inputs))
    }

    /// Quantises `layer` for outputs that saturate at the ends of `output`: a range known to be
    /// enough, or the one that [`tanh`](super::tanh) or [`sigmoid`](super::sigmoid) takes.
    pub const fn quantize_to(
        layer: &crate::Dense<I, O>,
        inputs: &[Range; I],
        output: Range,
    ) -> Self {
        let mut this = Self { w: Panels::ZERO, biases: [0; O], output };
        fill(&mut this.w.matrix_mut(), &mut this.biases, &layer.const_view(), inputs, output);
        this
    }

    /// The layer whose view on a host has the buffer at word `at` of `file`, with outputs of
    /// [`Range::UNIT`].
    pub(crate) const fn read(file: &[u8], at: usize) -> Self {
        let biases = read_words(file, at.saturating_add(Panels::<1, O, I>::WORDS));
        Self { w: Panels::read(file, at, O, false), biases, output: Range::UNIT }
    }

    /// The range of every output.
    pub const fn output_range(&self) -> Range {
        self.output
    }

    /// The output for `input`.
    #[inline]
    pub fn forward(&self, input: &[i16; I]) -> [i16; O] {
        let mut output = [0; O];
        self.view().evaluate(input, &mut output);
        output
    }

    /// This layer, with its sizes known only at run time.
    #[inline(always)]
    pub const fn view(&self) -> DenseView<'_> {
        DenseView { w: self.w.matrix(), biases: &self.biases, inputs: I, output: self.output }
    }
}

impl<const I: usize, const O: usize> fmt::Debug for Dense<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// An int8 [`Dense`] layer quantised into a buffer of the caller's. It gives the same bits as the
/// sized one.
///
/// ```
/// use elman::int8::{self, Range};
///
/// let float = elman::DenseView::new(2, 1, &[1.0, -1.0], Some(&[0.5]))?;
/// let mut buffer = vec![0; int8::DenseView::buffer_len(2, 1)?];
/// let layer = int8::DenseView::quantize(&float, &[Range::UNIT; 2], &mut buffer)?;
///
/// let mut output = [0];
/// layer.forward(&[16384, 0], &mut output)?;
/// assert!((layer.output_range().dequantize(output[0]) - 1.0).abs() < 0.01);
/// # Ok::<(), elman::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct DenseView<'a> {
    w: Matrix<'a>,
    biases: &'a [i32],
    inputs: usize,
    output: Range,
}

impl<'a> DenseView<'a> {
    /// The size of the buffer that quantising needs.
    ///
    /// # Errors
    ///
    /// If `inputs` is over [`MAX_COLUMNS`](super::MAX_COLUMNS), or the size overflows.
    pub const fn buffer_len(inputs: usize, outputs: usize) -> Result<usize, Error> {
        if let Err(error) = check_width(inputs) {
            return Err(error);
        }
        // A row's weights, scale and bias, in bytes.
        match outputs.checked_mul(inputs + 6) {
            Some(_) => Ok(MatrixMut::words(outputs, inputs) + outputs),
            None => Err(Error::Overflow),
        }
    }

    /// Quantises `layer` into `buffer`, as [`Dense::quantize`] does.
    ///
    /// # Errors
    ///
    /// If the layer is too wide, `inputs` is not a range for each input, or `buffer` is shorter than
    /// [`buffer_len`](Self::buffer_len).
    pub fn quantize(
        layer: &crate::DenseView<'_>,
        inputs: &[Range],
        buffer: &'a mut [i32],
    ) -> Result<Self, Error> {
        Self::check(layer, inputs, buffer)?;
        Self::quantize_to(layer, inputs, widest_output(layer, inputs), buffer)
    }

    /// Quantises `layer` into `buffer`, as [`Dense::quantize_to`] does.
    ///
    /// # Errors
    ///
    /// As for [`quantize`](Self::quantize).
    pub fn quantize_to(
        layer: &crate::DenseView<'_>,
        inputs: &[Range],
        output: Range,
        mut buffer: &'a mut [i32],
    ) -> Result<Self, Error> {
        Self::check(layer, inputs, buffer)?;
        let mut w = MatrixMut::take(&mut buffer, layer.outputs(), layer.inputs());
        let biases = buffer.split_off_mut(..layer.outputs()).unwrap_or_default();
        fill(&mut w, biases, layer, inputs, output);
        Ok(Self { w: w.into_matrix(), biases, inputs: layer.inputs(), output })
    }

    /// For the importer: the layer that quantising has left in `buffer`, but for its output's range.
    #[cfg_attr(not(show_hidden), doc(hidden))]
    pub fn from_buffer(
        inputs: usize,
        outputs: usize,
        mut buffer: &'a [i32],
    ) -> Result<Self, Error> {
        Error::check_scratch(Self::buffer_len(inputs, outputs)?, buffer.len())?;
        let w = take_matrix(&mut buffer, outputs, inputs);
        let biases = buffer.split_off(..outputs).unwrap_or_default();
        Ok(Self { w, biases, inputs, output: Range::UNIT })
    }

    fn check(layer: &crate::DenseView<'_>, inputs: &[Range], buffer: &[i32]) -> Result<(), Error> {
        let needed = Self::buffer_len(layer.inputs(), layer.outputs())?;
        Operand::Input.check_length(layer.inputs(), inputs.len())?;
        Error::check_scratch(needed, buffer.len())
    }

    /// The number of inputs.
    pub const fn inputs(&self) -> usize {
        self.inputs
    }

    /// The number of outputs.
    pub const fn outputs(&self) -> usize {
        self.biases.len()
    }

    /// The range of every output.
    pub const fn output_range(&self) -> Range {
        self.output
    }

    /// Writes the output for `input`.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length.
    pub fn forward(&self, input: &[i16], output: &mut [i16]) -> Result<(), Error> {
        Operand::Input.check_length(self.inputs(), input.len())?;
        Operand::Output.check_length(self.outputs(), output.len())?;
        self.evaluate(input, output);
        Ok(())
    }

    /// Works a block of rows at a time, so that the sums need no scratch.
    fn evaluate(mut self, input: &[i16], mut output: &mut [i16]) -> Option<()> {
        let mut stack = MaybeUninit::<[[i32; BLOCK]; 1]>::uninit();
        while !output.is_empty() {
            let rows = output.len().min(BLOCK);
            let (w, biases) = (self.w.take(rows, input.len())?, self.biases.split_off(..rows)?);
            let sums = KERNELS.product::<false>(
                w,
                input,
                Onto::Biases(biases, &mut Scratch::uninit(&mut stack)),
            );
            saturate(sums, i16::MIN, output.split_off_mut(..rows)?);
        }
        Some(())
    }
}

impl fmt::Debug for DenseView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("int8::Dense")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .field("output_range", &self.output)
            .finish()
    }
}

/// The symmetric range that holds every output that `inputs` can give.
const fn widest_output(layer: &crate::DenseView<'_>, inputs: &[Range]) -> Range {
    let (mut row, mut bound) = (0, 0.0_f64);
    while row < layer.outputs() {
        bound = bound.max(Row::of::<1>(&layer.w, row, inputs).bound());
        row += 1;
    }
    Range::covering(bound)
}

/// Quantises `layer` into `w` and `biases`.
const fn fill(
    w: &mut MatrixMut<'_>,
    biases: &mut [i32],
    layer: &crate::DenseView<'_>,
    inputs: &[Range],
    output: Range,
) {
    let shape = Shape { rows: layer.outputs(), columns: layer.inputs(), coarse: false };
    let mut index = 0;
    while index < shape.rows {
        let mut row = Row::of::<1>(&layer.w, index, inputs);
        row.offset -= output.centre as f64;
        let gain = safe_gain(1.0 / output.step.abs() as f64, &[&row]).copysign(output.step as f64);
        row.write(gain, w, 0, shape, index);
        write_bias(biases, index, row.offset, gain);
        index += 1;
    }
}
