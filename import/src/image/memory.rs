//! A model's memory as a core has it, by the rules of `repr(C)`.

use std::sync::Arc;

use elman::image::layout::{Core, place};

use crate::program::Bounds;

/// A walk over the fields of a `Model`, in order. It either writes each value to its bytes or reads
/// it from them, so one description of a layer serves both ways.
pub struct Memory {
    pub core: Core,
    bytes: Vec<u8>,
    is_reading: bool,
    /// Where the last field ended.
    end: usize,
    /// The greatest alignment so far.
    alignment: usize,
}

/// A number that is aligned to its size.
pub trait Number: Copy + Default {
    fn transfer(&mut self, memory: &mut Memory);
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            fn transfer(&mut self, memory: &mut Memory) {
                let mut bytes = self.to_le_bytes();
                memory.align(bytes.len());
                memory.bytes(&mut bytes);
                *self = Self::from_le_bytes(bytes);
            }
        }
    )*};
}

numbers!(u8, i8, u16, i16, u32, i32, i64, f32);

impl Memory {
    pub fn writing(core: Core) -> Self {
        Self { core, bytes: Vec::new(), is_reading: false, end: 0, alignment: 1 }
    }

    /// `bytes` must be as many as the same walk writes.
    pub fn reading(core: Core, bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), is_reading: true, ..Self::writing(core) }
    }

    /// The whole struct. Its padding is zeros.
    pub fn finish(mut self) -> Vec<u8> {
        self.align(self.alignment);
        self.bytes.resize(self.end, 0);
        self.bytes
    }

    fn align(&mut self, alignment: usize) {
        self.end = self.end.next_multiple_of(alignment);
        self.alignment = self.alignment.max(alignment);
    }

    fn bytes(&mut self, bytes: &mut [u8]) {
        if self.is_reading {
            bytes.copy_from_slice(&self.bytes[self.end..][..bytes.len()]);
        } else {
            self.bytes.resize(self.end, 0);
            self.bytes.extend_from_slice(bytes);
        }
        self.end += bytes.len();
    }

    /// A struct with this alignment, whose fields `each` walks.
    pub fn fields<R>(&mut self, alignment: usize, each: impl FnOnce(&mut Self) -> R) -> R {
        self.align(alignment);
        let result = each(self);
        self.align(alignment);
        result
    }

    pub fn number(&mut self, value: &mut impl Number) {
        value.transfer(self);
    }

    pub fn numbers<T: Number>(&mut self, values: &mut [T]) {
        self.align(size_of::<T>());
        values.iter_mut().for_each(|value| self.number(value));
    }

    pub fn shared<T: Number>(&mut self, values: &mut Arc<[T]>) {
        self.numbers(Arc::make_mut(values));
    }

    pub fn flag(&mut self, flag: &mut bool) {
        let mut byte = u8::from(*flag);
        self.number(&mut byte);
        *flag = byte != 0;
    }

    /// An array in which value `n` lies at `place(n)`.
    pub fn reordered<T: Number>(&mut self, values: &mut [T], place: impl Fn(usize) -> usize) {
        let mut stored = vec![T::default(); values.len()];
        values.iter().enumerate().for_each(|(n, &value)| stored[place(n)] = value);
        self.numbers(&mut stored);
        values.iter_mut().enumerate().for_each(|(n, value)| *value = stored[place(n)]);
    }

    /// The `f32` matrices of this many `gates`, given row by row, in the library's panels.
    pub fn packed(&mut self, weights: &mut [f32], gates: usize, columns: usize) {
        let shape = [weights.len() / columns, columns];
        self.reordered(weights, |n| place(gates, shape, [n / columns, n % columns]));
    }

    /// 8-bit weights, of which `store(array, n, weight)` puts number `n` in its place.
    pub fn int8_weights(&mut self, weights: &mut [i8], store: impl Fn(&mut [i8], usize, i8)) {
        let len = weights.len();
        let stored = |weight: &dyn Fn(usize) -> i8| {
            let mut array = vec![0; len];
            (0..len).for_each(|n| store(&mut array, n, weight(n)));
            array
        };
        let mut array = stored(&|n| weights[n]);
        self.numbers(&mut array);
        if self.is_reading {
            // `store` goes one way only, and may add an offset. Storing zeros shows that offset, and
            // storing each weight's own number, a byte at a time, shows which lies where.
            let offsets = stored(&|_| 0);
            let digits = [0, 8, 16, 24].map(|shift| stored(&|n| (n >> shift) as i8));
            for (at, offset) in offsets.into_iter().enumerate() {
                let number = digits.each_ref().map(|digit| digit[at].wrapping_sub(offset) as u8);
                weights[u32::from_le_bytes(number) as usize] = array[at].wrapping_sub(offset);
            }
        }
    }

    /// An 8-bit matrix, given row by row. A `coarse` one is an LSTM's `R`.
    pub fn int8_matrix(&mut self, weights: &mut [i8], columns: usize, coarse: bool) {
        let (core, shape) = (self.core, [weights.len() / columns, columns]);
        self.int8_weights(weights, |array, n, weight| {
            core.store(array, shape, coarse, [n / columns, n % columns], weight);
        });
    }

    /// An `int8::Range`. Bytes that are no range leave `bounds` as it is.
    pub fn range(&mut self, bounds: &mut Bounds) {
        let (mut centre, mut step, mut typical) = bounds.range().fields();
        self.fields(4, |memory| {
            memory.number(&mut centre);
            memory.number(&mut step);
            memory.number(&mut typical);
        });
        if self.is_reading {
            *bounds = ends(centre, step).unwrap_or(*bounds);
        }
    }
}

/// The ends of a range. Its centre and its step were rounded, so the ends that give just those again
/// may be a little off the exact ones.
fn ends(centre: f32, step: f32) -> Option<Bounds> {
    // The farther end is within a float of the exact one. Turned so that it is the upper end, each
    // such candidate leaves an interval for the other by the centre, and one by the step.
    let (middle, reach) = (centre.abs(), step * 32768.0);
    let near = |x: f32| [x, x.next_down(), x.next_up()];
    let doubled = |x: f32| [x.next_down(), x.next_up()].map(|next| f64::from(x) + f64::from(next));
    let ([least_sum, most_sum], [least_width, most_width]) = (doubled(middle), doubled(reach));
    let candidates = near(middle + reach).into_iter().flat_map(|far| {
        let least = (least_sum - f64::from(far)).max(f64::from(far) - most_width);
        let most = (most_sum - f64::from(far)).min(f64::from(far) - least_width);
        near(least.midpoint(most) as f32).map(|other| match centre < 0.0 {
            true => Bounds::new(-far, -other),
            false => Bounds::new(other, far),
        })
    });
    candidates.flatten().min_by_key(|bounds| bounds.range().fields() != (centre, step, 0))
}

#[test]
fn a_range_reads_back_as_it_was_written() {
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..10_000 {
        let mut draw = || (random.f32() - 0.5) * 10f32.powi(random.i32(-3..4));
        let mut written = Bounds::around(draw(), draw().abs()).unwrap();
        let (mut memory, mut read) = (Memory::writing(Core::Portable), Bounds::UNIT);
        memory.range(&mut written);
        Memory::reading(Core::Portable, &memory.finish()).range(&mut read);
        assert_eq!(read.range(), written.range(), "{written:?}");
    }
}
