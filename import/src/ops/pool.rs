//! The greatest value or the mean under a window, for each channel.

use super::prelude::*;
use super::{Integer, Kernel, Window, narrowed};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pool {
    pub pooling: Pooling,
    pub channels: usize,
    pub window: Window,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pooling {
    Max,
    Average,
    /// An average in which padding counts, as zeros.
    AverageWithPadding,
}

/// The library's pool of this kind, from `$module`.
macro_rules! library {
    ($pool:expr, $module:ident) => {
        (match $pool.pooling {
            Pooling::Max => elman::$module::Pool::max,
            Pooling::Average => elman::$module::Pool::average,
            Pooling::AverageWithPadding => elman::$module::Pool::average_with_padding,
        })($pool.channels, $pool.window.kernel())
    };
}

impl Pool {
    /// The same as Rust, and its call.
    fn statement(&self, module: &str, site: &Site) -> Code {
        let name = match self.pooling {
            Pooling::Max => "max",
            Pooling::Average => "average",
            Pooling::AverageWithPadding => "average_with_padding",
        };
        let (kernel, call) = (self.window.kernel(), self.window.call(site, "&"));
        code!("_ = elman::{module}::Pool::{name}({}, {kernel:?}).{call};", self.channels)
    }
}

impl Operator for Pool {
    fn label(&self) -> String {
        let name = if self.pooling == Pooling::Max { "MaxPool" } else { "AveragePool" };
        let [height, width] = self.window.kernel();
        format!("{name} {height}x{width}")
    }

    fn shape(&self, lens: &[usize]) -> Result<[usize; 2]> {
        Ok([self.window.positions(self.channels, lens)?, self.channels])
    }

    fn multiply_adds(&self, _: &[usize]) -> usize {
        0
    }

    fn placement(&self) -> Placement {
        Placement::Apart
    }

    fn eval(&self, x: &[&[f32]], y: &mut [f32]) -> Result<()> {
        Ok(slide!(self.window, library!(self, conv), x, y)?)
    }

    fn emit(&self, site: &Site) -> Code {
        self.statement("conv", site)
    }

    fn integer(&self) -> Option<&dyn Integer> {
        Some(self)
    }
}

impl Integer for Pool {
    fn kernel<'a>(&self, _: &'a mut [i32]) -> Result<Kernel<'a>> {
        let (window, pool) = (self.window, library!(self, int8));
        Ok(Box::new(move |x, y| narrowed(x, y, |x, y| slide!(window, pool, x, y))))
    }

    fn emit(&self, site: &Site) -> Code {
        self.statement("int8", site)
    }
}
