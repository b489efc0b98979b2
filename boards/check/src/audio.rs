//! The FFT and the audio front end.

use elman::Error;
use elman::audio::*;

type Floats = &'static mut [f32];
type Integers = &'static mut [i16];

// These take `impl AsMut`, which only a signature can choose.
type Next<B, T, S> = fn(&Framing, &mut FrameBuffer<B>, &mut &[S], &mut [T]) -> bool;
type Finish<B, T> = fn(&Framing, &mut FrameBuffer<B>, &mut [T]) -> bool;
type Samples = fn(
    &FrontEnd<Floats>,
    Overlap,
    &mut [f32],
    &mut [f32],
    &mut OverlapBuffer<Floats>,
    &mut [f32],
) -> Result<(), Error>;

pub fn link() {
    link!(in Fft<400>: new, default, view, forward::<201>, inverse::<201>);
    link!(in FftView: supports, tables_len, new, size, forward, inverse, clone);

    link!(in Framing: new, clone);
    link!(Framing::next as Next<Floats, f32, i16>, Framing::next as Next<Integers, i16, f32>);
    link!(Framing::finish as Finish<Floats, f32>);
    link!(in FrameBuffer<[i16; 7]>: new, default, with, reset, clone);
    link!(<f32 as Sample>::from_sample::<i16>, <i16 as Sample>::from_sample::<f32>);

    comparable!(Settings, MicroSettings, Padding, Window, Spectrum, Mel, Log, Dct, Overlap);
    link!(in Settings: fault, framing, span, features, tables_len, scratch_len);
    link!(FrontEnd::<[f32; 99]>::new, FrontEnd::samples as Samples, Window::table::<7>);
    link!(in FrontEnd<Floats>: with, features);
    link!(in OverlapBuffer<[f32; 7]>: new, default, with, reset, clone);

    link!(in MicroSettings: fault, framing, tables_len, scratch_len);
    link!(MicroFrontEnd::<[i16; 999]>::new);
    link!(in MicroFrontEnd<Integers>: with, features);
    link!(in Rescale: new, apply, fields, clone);

    link!(preemphasize, remove_dc, magnitude, power, mask, standardize, stack::<f32>, overlap_add);
}
