//! The window that a convolution or a pool slides over an image of `[row][position][channel]`.

use elman::conv::Axis;

use super::Site;
use crate::emit::tree::Array;
use crate::error::Result;

/// Calls `row` or `forward` of one of the library's layers, as `$window` needs, on the operands `$x`.
macro_rules! slide {
    ($window:expr, $layer:expr, $x:expr, $($rest:expr),+) => {
        match $window {
            Window::Row(_, along) => $layer.row($x, along.axis(), $($rest),+),
            Window::Image(down, along) => {
                $layer.forward($x[0], along.len, [down.axis(), along.axis()], $($rest),+)
            }
        }
    };
}

/// How a window moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slide {
    /// The positions of the input.
    pub len: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub before: usize,
    pub after: usize,
    /// Whether a last window may hang over the end of the padding.
    pub ceil: bool,
}

impl Slide {
    /// A window of one tap at each of `len` positions.
    pub fn each(len: usize) -> Self {
        Self { len, taps: 1, stride: 1, dilation: 1, before: 0, after: 0, ceil: false }
    }

    /// The distance from the first tap to the last.
    pub fn span(self) -> usize {
        (self.taps - 1) * self.dilation
    }

    pub fn is_each(self) -> bool {
        (self.taps, self.stride, self.before, self.after) == (1, 1, 0, 0)
    }

    /// The positions of the output.
    pub fn outputs(self) -> Result<usize> {
        let outputs = self.axis().outputs(self.len, self.taps).unwrap_or(0);
        ensure!(outputs > 0, "its kernel is longer than its input");
        Ok(outputs)
    }

    /// The position that `tap` reads for `output`, unless that is padding.
    pub fn reads(self, output: usize, tap: usize) -> Option<usize> {
        let padded = output * self.stride + tap * self.dilation;
        padded.checked_sub(self.before).filter(|&position| position < self.len)
    }

    /// The taps that read the input, over all outputs.
    pub fn products(self) -> usize {
        let taps = |output| (0..self.taps).filter(|&tap| self.reads(output, tap).is_some()).count();
        (0..self.outputs().unwrap_or(0)).map(taps).sum()
    }

    pub fn axis(self) -> Axis {
        let axis = Axis::new().stride(self.stride).dilation(self.dilation);
        let axis = axis.padding(self.before, self.after);
        if self.ceil { axis.ceil() } else { axis }
    }

    /// [`axis`](Self::axis), as Rust.
    fn expression(self) -> String {
        let Self { stride, dilation, before, after, .. } = self;
        let calls = [
            (stride > 1, format!(".stride({stride})")),
            (dilation > 1, format!(".dilation({dilation})")),
            (before + after > 0, format!(".padding({before}, {after})")),
            (self.ceil, ".ceil()".into()),
        ];
        calls
            .into_iter()
            .filter(|call| call.0)
            .fold("Axis::new()".into(), |all, call| all + &call.1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Window {
    /// One row of output. Each of this many taps down has an operand, which is empty for padding,
    /// so the rows can be frames of a ring.
    Row(usize, Slide),
    /// A whole image, which is the one operand: down, and along.
    Image(Slide, Slide),
}

impl Window {
    pub fn along(self) -> Slide {
        let (Self::Row(_, along) | Self::Image(_, along)) = self;
        along
    }

    pub fn kernel(self) -> [usize; 2] {
        match self {
            Self::Row(taps, along) => [taps, along.taps],
            Self::Image(down, along) => [down.taps, along.taps],
        }
    }

    /// The positions of the output, for operands of these lengths.
    pub fn positions(self, channels: usize, lens: &[usize]) -> Result<usize> {
        let row = self.along().len * channels;
        let (fits, rows) = match self {
            Self::Row(taps, _) => {
                let rows = lens.iter().all(|&len| len == row || len == 0);
                (lens.len() == taps && rows && lens.contains(&row), 1)
            }
            Self::Image(down, _) => (lens == [down.len * row], down.outputs()?),
        };
        ensure!(fits, "its inputs' shapes do not match");
        Ok(rows * self.along().outputs()?)
    }

    /// The taps that read the input, over all outputs.
    pub fn products(self, lens: &[usize]) -> usize {
        let down = match self {
            Self::Row(..) => lens.iter().filter(|&&len| len > 0).count(),
            Self::Image(down, _) => down.products(),
        };
        down * self.along().products()
    }

    /// The call of a layer's `row` or `forward`. `borrow` goes before the list of rows.
    pub fn call(self, Site { x, y, .. }: &Site, borrow: &str) -> String {
        let (along, y) = (self.along().expression(), y.unique());
        match self {
            Self::Row(..) => format!("row({borrow}{}, {along}, {y})", Array::list(x)),
            Self::Image(down, Slide { len, .. }) => {
                format!("forward({}, {len}, [{}, {along}], {y})", x[0].shared(), down.expression())
            }
        }
    }
}
