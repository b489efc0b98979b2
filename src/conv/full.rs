//! The convolution that mixes channels.

use core::fmt;

use super::{
    Axis,
    slide::{Rows, Slide},
};
use crate::{
    Error, Operand,
    arch::{
        Matrix, Place,
        image::in_images,
        portable::conv::{Filters, Span},
    },
    matrix::{self, Panels},
};

/// A convolution in `G` groups, each from `I` channels to `O`, with a kernel of `H` by `W`.
///
/// The weights are `[group][output][row][tap][input]`: PyTorch's, with the input channels moved to
/// the end. As there, the kernel is not flipped.
///
/// ```
/// use elman::conv::{Axis, Conv};
///
/// // The difference between neighbours, with a zero before the first.
/// static EDGES: Conv<1, 1, 1, 2> = Conv::new(&[[[[[-1.0], [1.0]]]]], None);
///
/// let mut edges = [0.0; 3];
/// EDGES.row([&[1.0, 4.0, 2.0]], Axis::new().padding(1, 0), &mut edges)?;
/// assert_eq!(edges, [1.0, 3.0, -2.0]);
/// # Ok::<(), elman::Error>(())
/// ```
#[repr(C)]
pub struct Conv<const I: usize, const O: usize, const H: usize, const W: usize, const G: usize = 1>
{
    aligned: [Panels<0, 0, 0>; 0],
    /// Each group is a packed matrix. Only the array's size means anything, not its indices.
    pub(crate) weights: [[[[[f32; I]; W]; H]; O]; G],
    pub(crate) bias: [[f32; O]; G],
    pub(crate) relu: bool,
    /// If so, the bias is zeros, and does not learn.
    pub(crate) unbiased: bool,
}

in_images!([const I: usize, const O: usize, const H: usize, const W: usize, const G: usize]
    Conv<I, O, H, W, G> { aligned, weights, bias, relu, unbiased }
);

impl<const I: usize, const O: usize, const H: usize, const W: usize, const G: usize>
    Conv<I, O, H, W, G>
{
    /// Packs a copy of the weights. A size of zero does not compile.
    pub const fn new(weights: &[[[[[f32; I]; W]; H]; O]; G], bias: Option<&[[f32; O]; G]>) -> Self {
        let mut layer = Self::zeroed();
        layer.load(weights, bias);
        layer
    }

    /// A layer whose weights and bias are zero.
    pub const fn zeroed() -> Self {
        const { assert!(I * O * H * W * G > 0, "a convolution's sizes must not be zero") };
        let weights = [[[[[0.0; I]; W]; H]; O]; G];
        Self { aligned: [], weights, bias: [[0.0; O]; G], relu: false, unbiased: false }
    }

    /// Replaces the weights, in place.
    pub const fn load(
        &mut self,
        weights: &[[[[[f32; I]; W]; H]; O]; G],
        bias: Option<&[[f32; O]; G]>,
    ) {
        let mut row = 0;
        while row < G * O {
            let (group, output) = (row / O, row % O);
            let from = weights[group][output].as_flattened().as_flattened();
            let to = self.weights[group].as_flattened_mut().as_flattened_mut().as_flattened_mut();
            let Place { start: mut place, stride } = Place::of(output, [O, H * W * I], true);
            // The compiler interprets this loop for every weight of a `static`: it calls nothing.
            let (mut column, columns, len) = (0, from.len(), to.len());
            while column < columns && place < len {
                to[place] = from[column];
                column += 1;
                place += stride;
            }
            self.bias[group][output] = if let Some(b) = bias { b[group][output] } else { 0.0 };
            row += 1;
        }
        self.unbiased = bias.is_none();
    }

    /// The same layer followed by a ReLU, which saves a pass over the output.
    #[must_use]
    pub const fn relu(mut self) -> Self {
        self.relu = true;
        self
    }

    /// Writes the output row for the `H` input rows under the kernel, top or oldest first. An empty
    /// row is padding.
    ///
    /// # Errors
    ///
    /// As [`ConvView::row`].
    #[cfg_attr(not(compact), inline(always))]
    pub fn row(&self, rows: [&[f32]; H], axis: Axis, output: &mut [f32]) -> Result<(), Error> {
        self.view().slide_row(&rows, axis, output)
    }

    /// Writes the output for a whole `image`, whose rows have `width` positions. The first axis
    /// goes down the image, and the second along its rows.
    ///
    /// # Errors
    ///
    /// As [`ConvView::forward`].
    #[inline]
    pub fn forward(
        &self,
        image: &[f32],
        width: usize,
        axes: [Axis; 2],
        output: &mut [f32],
    ) -> Result<(), Error> {
        self.view().forward(image, width, axes, output)
    }

    /// This layer, with its sizes known only at run time.
    #[inline(always)]
    pub fn view(&self) -> ConvView<'_> {
        let weights = self.weights.as_flattened().as_flattened().as_flattened().as_flattened();
        let matrix = Matrix::new(weights, Some(self.bias.as_flattened()), [G * O, H * W * I], true);
        // The lengths are right, so this is never the empty matrix.
        let matrix = matrix.unwrap_or(Matrix::stacked::<0, 0, 0>(&[], None, true));
        let filters = Filters { matrix, groups: G, inputs: I, outputs: O, relu: self.relu };
        ConvView { filters, kernel: [H, W] }
    }
}

impl<const I: usize, const O: usize, const H: usize, const W: usize, const G: usize> fmt::Debug
    for Conv<I, O, H, W, G>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// The sizes of a [`ConvView`].
///
/// ```
/// let pointwise = elman::conv::Shape { inputs: 16, outputs: 8, kernel: [1, 1], groups: 1 };
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The input channels of each group.
    pub inputs: usize,
    /// The output channels of each group.
    pub outputs: usize,
    /// The kernel's height and width.
    pub kernel: [usize; 2],
    /// The number of groups.
    pub groups: usize,
}

/// A [`Conv`] whose sizes are known only at run time.
///
/// ```
/// use elman::conv::{Axis, ConvView, Shape};
///
/// let shape = Shape { inputs: 1, outputs: 1, kernel: [2, 2], groups: 1 };
/// let diagonal = ConvView::new(shape, &[1.0, 0.0, 0.0, 1.0], None)?;
/// let mut sums = [0.0; 2];
/// diagonal.forward(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3, [Axis::new(); 2], &mut sums)?;
/// assert_eq!(sums, [6.0, 8.0]);
/// # Ok::<(), elman::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct ConvView<'a> {
    filters: Filters<'a>,
    kernel: [usize; 2],
}

impl<'a> ConvView<'a> {
    /// Borrows weights in the order of [`Conv`]'s, and a bias for each output channel.
    ///
    /// # Errors
    ///
    /// If a size is zero, or a slice has another length.
    pub fn new(shape: Shape, weights: &'a [f32], bias: Option<&'a [f32]>) -> Result<Self, Error> {
        let Shape { inputs, outputs, kernel: kernel @ [height, width], groups } = shape;
        if [inputs, outputs, height, width, groups].contains(&0) {
            return Err(Error::ZeroSize);
        }
        let rows = groups.checked_mul(outputs).ok_or(Error::Overflow)?;
        let taps = height.checked_mul(width).ok_or(Error::Overflow)?;
        let columns = taps.checked_mul(inputs).ok_or(Error::Overflow)?;
        let matrix = matrix::borrow(Operand::Weights, weights, bias, [rows, columns])?;
        Ok(Self { filters: Filters { matrix, groups, inputs, outputs, relu: false }, kernel })
    }

    /// The same layer followed by a ReLU.
    #[must_use]
    pub const fn relu(mut self) -> Self {
        self.filters.relu = true;
        self
    }

    /// The layer's sizes.
    pub const fn shape(&self) -> Shape {
        let Filters { groups, inputs, outputs, .. } = self.filters;
        Shape { inputs, outputs, kernel: self.kernel, groups }
    }

    /// The size of the buffer that [`pack`](Self::pack) needs. It differs between targets.
    pub fn packed_len(&self) -> usize {
        matrix::packed_len(&self.filters.matrix)
    }

    /// The same layer, faster, with its weights packed into `buffer`.
    ///
    /// # Errors
    ///
    /// If `buffer` is shorter than [`packed_len`](Self::packed_len).
    pub fn pack(mut self, buffer: &'a mut [f32]) -> Result<Self, Error> {
        let Filters { matrix, groups, outputs, .. } = self.filters;
        let too_small = Error::Scratch { needed: self.packed_len(), found: buffer.len() };
        let buffer = buffer.get_mut(..self.packed_len()).ok_or(too_small)?;
        let skip = buffer.as_ptr().align_offset(align_of::<Panels<0, 0, 0>>());
        let packed = buffer.get_mut(skip..).and_then(|it| it.get_mut(..matrix.weights().len()));
        let packed = packed.ok_or(too_small)?;
        let (mut rest, mut room) = (matrix, &mut *packed);
        for _ in 0..groups {
            let group;
            (group, rest) = rest.split(outputs);
            let to = room.split_off_mut(..group.weights().len()).ok_or(too_small)?;
            matrix::repack::<1>(group, to, true);
        }
        let shape = [matrix.rows(), matrix.columns()];
        self.filters.matrix = Matrix::new(packed, matrix.bias(), shape, true).ok_or(too_small)?;
        Ok(self)
    }

    /// Writes the output row for the input `rows` under the kernel, top or oldest first. An empty
    /// row is padding.
    ///
    /// # Errors
    ///
    /// If the rows are not as many as the kernel is high, differ in length or end within a
    /// position; if `output` does not have the positions that [`Axis::outputs`] gives; or if that
    /// fails.
    pub fn row(&self, rows: &[&[f32]], axis: Axis, output: &mut [f32]) -> Result<(), Error> {
        Operand::Input.check_height(self.kernel[0], rows.len())?;
        self.slide_row(rows, axis, output)
    }

    /// Writes the output for a whole `image`, whose rows have `width` positions. The first axis
    /// goes down the image, and the second along its rows.
    ///
    /// # Errors
    ///
    /// If `image` ends within a row; if `output` does not have the rows and positions that
    /// [`Axis::outputs`] gives; or if that fails.
    pub fn forward(
        &self,
        image: &[f32],
        width: usize,
        axes: [Axis; 2],
        output: &mut [f32],
    ) -> Result<(), Error> {
        self.slide_image(image, width, axes, output)
    }
}

impl Slide for ConvView<'_> {
    #[inline(always)]
    fn kernel(&self) -> [usize; 2] {
        self.kernel
    }

    #[inline(always)]
    fn channels(&self) -> [usize; 2] {
        [self.filters.groups * self.filters.inputs, self.filters.matrix.rows()]
    }

    #[inline(always)]
    fn span<'a>(&self, rows: impl Rows<'a>, span: &Span, _: usize, output: &mut [f32]) {
        self.filters.convolve(rows, span, output);
    }
}

impl fmt::Debug for ConvView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shape, relu) = (self.shape(), self.filters.relu);
        f.debug_struct("Conv").field("shape", &shape).field("relu", &relu).finish()
    }
}
