//! Convolutions quantised by hand, and what their views refuse.

use elman::conv::{self, Axis, Shape};
use elman::int8::{self, ConvView, DepthwiseView, InputBits, Integers, Range};
use elman::{Error, Operand};
use elman_testing::random::Random;

const AXIS: Axis = Axis::new().stride(2);

/// Ranges that are centred, lopsided, and turned round by a negative divisor.
fn ranges() -> [(Range, Range); 3] {
    let [narrow, wide] = [4.0, 16.0].map(|max| Range::symmetric(max).unwrap());
    let lopsided = Range::new(-5.0, 27.0).unwrap().normalized(0.0, 1.0).unwrap();
    let turned = wide.normalized(1.0, -1.0).unwrap();
    [(narrow, wide), (lopsided, Range::new(-10.0, 30.0).unwrap()), (turned, turned)]
}

/// Holds a layer from 2 rows of `N` values to its `f32` form.
fn compare<const N: usize>(
    (input, output): (Range, Range),
    outputs: usize,
    float: impl Fn([&[f32]; 2], &mut [f32]) -> Result<(), Error>,
    integer: impl Fn([&[i16]; 2], &mut [i16]) -> Result<(), Error>,
) {
    let x = Random(3).uniform(2 * N, 2.0);
    let integers: Vec<i16> = x.iter().map(|&x| input.quantize(x)).collect();
    let (mut expected, mut found) = (vec![0.0; outputs], vec![0; outputs]);
    float([&x[..N], &x[N..]], &mut expected).unwrap();
    integer([&integers[..N], &integers[N..]], &mut found).unwrap();
    assert!(expected.contains(&0.0) && expected.iter().any(|&y| y > 1.0));
    for (found, expected) in found.into_iter().zip(expected) {
        assert!((output.dequantize(found) - expected).abs() < 0.025, "{found} for {expected}");
    }
}

#[test]
fn quantised_convolutions_follow_their_floats() {
    let mut random = Random(2);
    let mut weights = [[[[[0.0; 5]; 3]; 2]; 19]; 2];
    let flat = weights.as_flattened_mut().as_flattened_mut().as_flattened_mut().as_flattened_mut();
    flat.copy_from_slice(&random.uniform(flat.len(), 0.5));
    let full = conv::Conv::new(&weights, Some(&[[0.25; 19], [-0.5; 19]])).relu();
    let mut taps = [[[0.0; 10]; 3]; 2];
    taps.as_flattened_mut().as_flattened_mut().copy_from_slice(&random.uniform(60, 0.8));
    let each = conv::Depthwise::new(&taps, Some(&[0.25; 10])).relu();

    for ranges @ (input, output) in ranges() {
        let layer = int8::Conv::quantize(&full, input, output, InputBits::Sixteen);
        compare::<70>(ranges, 3 * 38, |x, y| full.row(x, AXIS, y), |x, y| layer.row(x, AXIS, y));
        let layer = int8::Depthwise::quantize(&each, input, output);
        compare::<70>(ranges, 3 * 10, |x, y| each.row(x, AXIS, y), |x, y| layer.row(x, AXIS, y));
    }
}

#[test]
fn views_refuse_wrong_sizes() {
    let shape = Shape { inputs: 2, outputs: 1, kernel: [1, 1], groups: 1 };
    let integers = Integers { weights: &[1, 2], scales: &[0.1], offsets: &[0], bounds: [0, 9] };
    let pack = |integers, len| {
        ConvView::from_integers(shape, integers, InputBits::Eight, &mut vec![0; len]).map(drop)
    };
    let needed = ConvView::buffer_len(shape).unwrap();
    assert_eq!(pack(integers, needed - 1), Err(Error::Scratch { needed, found: needed - 1 }));
    let short = Error::Length { of: Operand::Weights, expected: 2, found: 1 };
    assert_eq!(pack(Integers { weights: &[1], ..integers }, needed), Err(short));
    assert_eq!(ConvView::buffer_len(Shape { groups: 0, ..shape }), Err(Error::ZeroSize));
    assert_eq!(ConvView::buffer_len(Shape { outputs: usize::MAX, ..shape }), Err(Error::Overflow));
    let wide = Error::TooWide { columns: 65538, max: 65536 };
    assert_eq!(ConvView::buffer_len(Shape { kernel: [1, 32769], ..shape }), Err(wide));
    let wide = Error::TooWide { columns: 512, max: 511 };
    assert_eq!(DepthwiseView::buffer_len(1, [2, 256]), Err(wide));

    let (mut buffer, mut output) = (vec![0; needed], [7]);
    let layer = ConvView::from_integers(shape, integers, InputBits::Eight, &mut buffer).unwrap();
    let scratch = &mut vec![0; layer.scratch_len()];
    assert!(layer.row(&[&[1, 2, 3]], Axis::new(), &mut output, scratch).is_err());
    assert!(layer.row(&[&[1, 2]], Axis::new(), &mut output, &mut scratch[1..]).is_err());
    assert_eq!(output, [7]);
}
