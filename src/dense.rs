//! The dense layer.

use core::fmt;

use crate::{
    Borrowed, Error, Operand, Packed, Storage,
    arch::{Matrix, Product, Scratch, Sum, dispatch, image::in_images, portable::conv::Filters},
    matrix::{self, Panels},
};

/// `y = W x + b`, from `I` inputs to `O` outputs.
///
/// The weights have a row for each output, as in PyTorch's `Linear`. A Keras kernel is their
/// transpose.
///
/// ```
/// use elman::Dense;
///
/// static HEAD: Dense<3, 2> = Dense::new(&[[1.0, 0.0, 1.0], [0.0, 2.0, 0.0]], Some(&[0.5, 0.0]));
/// assert_eq!(HEAD.forward(&[1.0, 2.0, 3.0]), [4.5, 4.0]);
/// ```
#[repr(C)]
pub struct Dense<const I: usize, const O: usize, S: Storage = Packed> {
    pub(crate) w: S::Weights<1, O, I>,
}

in_images!([const I: usize, const O: usize] Dense<I, O> { w });

impl<const I: usize, const O: usize> Dense<I, O> {
    /// Packs a copy of the weights.
    pub const fn new(weights: &[[f32; I]; O], bias: Option<&[f32; O]>) -> Self {
        let mut layer = Self::zeroed();
        layer.load(weights, bias);
        layer
    }

    /// A layer whose weights and bias are zero.
    pub const fn zeroed() -> Self {
        Self { w: Panels::ZERO }
    }

    /// Replaces the weights, in place.
    pub const fn load(&mut self, weights: &[[f32; I]; O], bias: Option<&[f32; O]>) {
        self.w.load(core::array::from_ref(weights), one_gate(bias), &[0]);
    }

    /// Copies the weights out. A layer with no bias gives zeros.
    pub fn store(&self, weights: &mut [[f32; I]; O], bias: &mut [f32; O]) {
        self.w.store(core::array::from_mut(weights), core::array::from_mut(bias));
    }

    /// [`view`](Self::view), for `const fn`s.
    pub(crate) const fn const_view(&self) -> DenseView<'_> {
        DenseView { w: self.w.matrix() }
    }
}

impl<'a, const I: usize, const O: usize> Dense<I, O, Borrowed<'a>> {
    /// Uses the weights where they are.
    pub const fn borrow(weights: &'a [[f32; I]; O], bias: Option<&'a [f32; O]>) -> Self {
        Self { w: Matrix::stacked(core::array::from_ref(weights), one_gate(bias), false) }
    }
}

const fn one_gate<const O: usize>(bias: Option<&[f32; O]>) -> Option<&[[f32; O]; 1]> {
    match bias {
        Some(bias) => Some(core::array::from_ref(bias)),
        None => None,
    }
}

impl<const I: usize, const O: usize, S: Storage> Dense<I, O, S> {
    /// The output for `input`.
    #[inline]
    pub fn forward(&self, input: &[f32; I]) -> [f32; O] {
        let mut output = [0.0; O];
        dispatch!(|k| self.view().evaluate(k, input, &mut output, true));
        output
    }

    /// Writes the output for each row of `input`. This is faster than a
    /// [`forward`](Self::forward) for each, since a weight once loaded serves several rows.
    ///
    /// # Errors
    ///
    /// If `output` has not as many rows.
    #[inline]
    pub fn forward_rows(&self, input: &[[f32; I]], output: &mut [[f32; O]]) -> Result<(), Error> {
        Operand::Output.check_height(input.len(), output.len())?;
        match (input, output) {
            ([input], [output]) => dispatch!(|k| self.view().evaluate(k, input, output, true)),
            (input, output) => {
                let (w, rows) = (self.view().w, input.len());
                Filters::multiply(&w, rows, input.as_flattened(), output.as_flattened_mut());
            }
        }
        Ok(())
    }

    /// This layer, with its sizes known only at run time.
    #[inline(always)]
    pub fn view(&self) -> DenseView<'_> {
        DenseView { w: S::matrix(&self.w) }
    }
}

impl<const I: usize, const O: usize, S: Storage> fmt::Debug for Dense<I, O, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// A [`Dense`] layer whose sizes are known only at run time.
///
/// ```
/// let layer = elman::DenseView::new(2, 1, &[1.0, -1.0], Some(&[0.5]))?;
/// let mut output = [0.0];
/// layer.forward(&[3.0, 1.0], &mut output)?;
/// assert_eq!(output, [2.5]);
/// # Ok::<(), elman::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct DenseView<'a> {
    pub(crate) w: Matrix<'a>,
}

impl<'a> DenseView<'a> {
    /// Borrows `outputs` rows of `inputs` weights, and a bias for each row.
    ///
    /// # Errors
    ///
    /// If a slice has another length.
    pub fn new(
        inputs: usize,
        outputs: usize,
        weights: &'a [f32],
        bias: Option<&'a [f32]>,
    ) -> Result<Self, Error> {
        Ok(Self { w: matrix::borrow(Operand::Weights, weights, bias, [outputs, inputs])? })
    }

    /// The number of inputs.
    pub const fn inputs(&self) -> usize {
        self.w.columns()
    }

    /// The number of outputs.
    pub const fn outputs(&self) -> usize {
        self.w.rows()
    }

    /// The size of the buffer that [`pack`](Self::pack) needs. It differs between targets.
    pub fn packed_len(&self) -> usize {
        matrix::packed_len(&self.w)
    }

    /// The same layer, faster, with its weights packed into `buffer`.
    ///
    /// # Errors
    ///
    /// If `buffer` is shorter than [`packed_len`](Self::packed_len).
    pub fn pack(self, mut buffer: &'a mut [f32]) -> Result<Self, Error> {
        Ok(Self { w: matrix::pack::<1>(self.w, &mut buffer)? })
    }

    /// Writes the output for `input`.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length.
    pub fn forward(&self, input: &[f32], output: &mut [f32]) -> Result<(), Error> {
        Operand::Input.check_length(self.inputs(), input.len())?;
        Operand::Output.check_length(self.outputs(), output.len())?;
        dispatch!(|k| self.evaluate(k, input, output, false));
        Ok(())
    }

    /// Writes the output for each row of `input`, as [`Dense::forward_rows`] does.
    ///
    /// # Errors
    ///
    /// If `input` ends within a row, or `output` has not as many rows.
    #[inline]
    pub fn forward_rows(&self, input: &[f32], output: &mut [f32]) -> Result<(), Error> {
        let rows = Operand::Output.check_rows([self.inputs(), self.outputs()], input, output)?;
        self.evaluate_rows(rows, input, output);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn evaluate_rows(&self, rows: usize, input: &[f32], output: &mut [f32]) {
        if rows == 1 {
            dispatch!(|k| self.evaluate(k, input, output, false));
        } else {
            Filters::multiply(&self.w, rows, input, output);
        }
    }

    /// It is `sized` if the compiler knows the shape, and can then pick the kernels.
    #[inline(always)]
    fn evaluate(&self, k: impl Product, input: &[f32], output: &mut [f32], sized: bool) {
        k.affine(Sum::of(self.w, input).sized(sized), &mut Scratch::new(output));
    }
}

impl fmt::Debug for DenseView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (inputs, outputs) = (self.inputs(), self.outputs());
        f.debug_struct("Dense").field("inputs", &inputs).field("outputs", &outputs).finish()
    }
}
