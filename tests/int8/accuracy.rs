//! How far the int8 layers stray. `--nocapture` prints the figures of `docs/int8-layers.md`.

use elman::cell::{Relu, ResetBefore, Standard};
use elman::int8::{self, Range};

use crate::{Random, Weights, run_f32, run_int8, run_quantized, within, worst};
use elman_testing::reference::{Kind, Reference, sigmoid};

const SIZES: [(usize, usize); 5] = [(1, 20), (5, 13), (3, 32), (16, 32), (40, 64)];
const STEPS: usize = 100;
const SEEDS: u64 = 5;

/// The largest of `error` over several draws of weights and standard normal inputs.
fn over_draws<const G: usize>(
    (inputs, hidden): (usize, usize),
    error: impl Fn(&mut Weights<G>, &[f32]) -> f32,
) -> f32 {
    let draw = |seed| {
        let random = &mut Random(seed);
        error(&mut Weights::random(inputs, hidden, random), &random.normal(STEPS * inputs))
    };
    (0..SEEDS).map(draw).max_by(f32::total_cmp).unwrap()
}

fn run_f64<const G: usize>(kind: Kind, weights: &Weights<G>, xs: &[f32]) -> Vec<f32> {
    let reference = Reference { kind, w: &weights.w, r: &weights.r, b: &weights.b };
    let (mut h, mut c) = (vec![0.0; weights.hidden], vec![0.0; weights.hidden]);
    let mut outputs = Vec::new();
    for x in xs.chunks(weights.inputs) {
        reference.step(x, &h.clone(), &mut c, &mut h);
        outputs.extend(h.iter().map(|h| *h as f32));
    }
    outputs
}

fn error<const G: usize>(kind: Kind, size: (usize, usize), range: Range) -> f32
where
    Standard: int8::Options<G>,
{
    over_draws::<G>(size, |weights, xs| {
        worst(&run_int8(&weights.view(), &[range], xs), &run_f64(kind, weights, xs))
    })
}

fn check(name: &str, limit: f32, error: impl Fn((usize, usize)) -> f32) {
    let errors = SIZES.map(error);
    println!("{name} at {SIZES:?}: {errors:.4?}");
    assert!(errors.iter().all(|error| *error < limit), "{name}: {errors:?}");
}

#[test]
fn a_gru_tracks_f64() {
    check("gru", 2e-2, |size| error::<3>(Kind::Gru, size, within(8.0)));
}

#[test]
fn an_lstm_tracks_f64() {
    check("lstm", 2e-2, |size| error::<4>(Kind::Lstm, size, within(8.0)));
}

/// At the benchmarks' gain of 1.5 an RNN is chaotic, and magnifies any error. At half, it is not.
#[test]
fn a_stable_rnn_tracks_f64() {
    println!("chaotic rnn: {:.4?}", SIZES.map(|size| error::<1>(Kind::Rnn, size, within(8.0))));
    check("rnn", 2e-2, |size| {
        over_draws::<1>(size, |weights, xs| {
            weights.r.iter_mut().for_each(|r| *r /= 2.0);
            worst(&run_int8(&weights.view(), &[within(8.0)], xs), &run_f64(Kind::Rnn, weights, xs))
        })
    });
}

#[test]
fn a_gru_that_resets_before_tracks_f64() {
    check("gru, reset before", 2e-2, |size| {
        over_draws::<3>(size, |weights, xs| {
            let cell = weights.view().with(ResetBefore);
            worst(&run_int8(&cell, &[within(8.0)], xs), &run_f64(Kind::GruResetBefore, weights, xs))
        })
    });
}

#[test]
fn a_relu_rnn_tracks_f32() {
    check("relu rnn, as a share of the largest state", 2e-2, |(inputs, hidden)| {
        // Such an RNN can grow without limit, unless its recurrent weights are small.
        let random = &mut Random(0);
        let mut weights = Weights::<1>::random(inputs, hidden, random);
        weights.r.iter_mut().for_each(|r| *r /= 2.0);
        let (float, xs) = (weights.view().with(Relu), random.normal(STEPS * inputs));
        let expected = run_f32(&float, &xs);
        let largest = expected.iter().copied().fold(0.0, f32::max);

        let (ranges, state) = (vec![within(8.0); inputs], Range::new(0.0, 2.0 * largest).unwrap());
        let mut buffer = vec![0; int8::RnnView::buffer_len(inputs, hidden).unwrap()];
        let cell = int8::RnnView::quantize_relu(&float, &ranges, state, &mut buffer).unwrap();
        worst(&run_quantized(&cell, &ranges, &xs), &expected) / largest
    });
}

#[test]
fn a_wide_range_costs_little_and_a_narrow_one_much() {
    let maxima = [2.0, 4.0, 8.0, 512.0, 4096.0];
    let errors = maxima.map(|max| error::<3>(Kind::Gru, (16, 32), within(max)));
    let off_centre = error::<3>(Kind::Gru, (16, 32), Range::new(-8.0, 24.0).unwrap());
    println!("gru 16x32 for ranges {maxima:?}: {errors:.4?}; for -8 to 24: {off_centre:.4}");
    assert!(errors[0] > 0.1 && errors[2] < 2e-2 && errors[3] < 2e-2, "{errors:?}");
}

#[test]
fn features_may_have_any_offset_and_scale() {
    let (means, deviations) = ([1013.0, -0.002, 25.0], [4.0, 0.0005, -10.0]);
    let error = over_draws::<3>((3, 32), |weights, xs| {
        let raw: [Range; 3] = std::array::from_fn(|i| {
            let reach = 8.0 * f32::abs(deviations[i]);
            // A sensor's range is seldom centred on what it reads.
            Range::new(means[i] - reach, means[i] + 20.0 * reach).unwrap()
        });
        let ranges: [Range; 3] =
            std::array::from_fn(|i| raw[i].normalized(means[i], deviations[i]).unwrap());
        // The integers come from raw readings, and the cell never sees a mean or a deviation.
        let seen = |(x, i): (&f32, usize)| {
            ranges[i].dequantize(raw[i].quantize(means[i] + x * deviations[i]))
        };
        let seen: Vec<f32> = xs.iter().zip((0..3).cycle()).map(seen).collect();
        worst(&run_int8(&weights.view(), &ranges, &seen), &run_f32(&weights.view(), xs))
    });
    assert!(error < 2e-2, "{error}");
}

#[test]
fn weights_trained_on_raw_features_keep_their_precision() {
    // The second feature is 1000 ± 100, and its weights and the biases allow for that.
    let random = &mut Random(0);
    let mut weights = Weights::<4>::random(2, 16, random);
    for (row, bias) in weights.w.chunks_mut(2).zip(&mut weights.b) {
        row[1] /= 100.0;
        *bias -= row[1] * 1000.0;
    }
    let xs: Vec<f32> =
        random.normal(2 * STEPS).chunks(2).flat_map(|x| [x[0], 1000.0 + 100.0 * x[1]]).collect();
    let ranges = [within(8.0), Range::new(200.0, 1800.0).unwrap()];
    assert!(worst(&run_int8(&weights.view(), &ranges, &xs), &run_f32(&weights.view(), &xs)) < 2e-2);
}

#[test]
fn an_lstm_whose_cell_state_grows_for_ever_tracks_f32() {
    let random = &mut Random(0);
    let mut weights = Weights::<4>::random(3, 4, random);
    for (gate, bias) in [(0, 8.0), (2, 8.0), (3, 4.0)] {
        weights.biases(gate).fill(bias);
    }
    let xs = random.normal(3 * 50_000);
    let error =
        worst(&run_int8(&weights.view(), &[within(8.0)], &xs), &run_f32(&weights.view(), &xs));
    println!("lstm with open gates, at every one of 50,000 steps: {error:.4}");
    assert!(error < 2e-2, "{error}");
}

#[test]
fn an_lstm_counts_up_remembers_and_counts_back() {
    let mut weights = Weights::<4>::filled(1, 1, [0.0; 3]);
    weights.w[3] = 10.0;
    for gate in 0..3 {
        weights.biases(gate).fill(20.0);
    }
    let xs = [vec![1.0; 200], vec![0.0; 50_000], vec![-1.0; 205]].concat();
    let (found, expected) =
        (run_int8(&weights.view(), &[Range::UNIT], &xs), run_f32(&weights.view(), &xs));
    assert!(expected[50_198] > 0.99 && *expected.last().unwrap() < -0.99);
    assert!(worst(&found, &expected) < 2e-2);
}

#[test]
fn a_gru_with_a_shut_gate_forgets_nothing() {
    // The input opens the update gate for one step, and the candidate is then far away.
    let mut weights = Weights::<3>::filled(1, 1, [0.0; 3]);
    (weights.w, weights.b[0], weights.b[2]) = (vec![-40.0, 0.0, 3.0], 20.0, -2.0);
    let xs = [vec![1.0], vec![0.0; 50_000]].concat();
    let found = run_int8(&weights.view(), &[Range::UNIT], &xs);
    assert!((found[0] - 1f32.tanh()).abs() < 1e-2);
    assert_eq!(found[0], found[50_000]);
}

#[test]
fn a_dense_layer_is_within_its_weights_rounding() {
    let random = &mut Random(0);
    for (inputs, outputs) in [(1, 1), (3, 5), (32, 7), (13, 130), (257, 64)] {
        let (w, bias, x) = (
            random.uniform(inputs * outputs, 1.0),
            random.uniform(outputs, 1.0),
            random.uniform(inputs, 1.0),
        );
        let float = elman::DenseView::new(inputs, outputs, &w, Some(&bias)).unwrap();
        let mut expected = vec![0.0; outputs];
        float.forward(&x, &mut expected).unwrap();

        let (ranges, x) = (
            vec![Range::UNIT; inputs],
            x.iter().map(|x| Range::UNIT.quantize(*x)).collect::<Vec<_>>(),
        );
        let reversed = Range::new(-30.0, 50.0).unwrap().normalized(0.0, -1.0);
        for range in [None, Range::new(-30.0, 50.0), reversed] {
            let buffer = &mut vec![0; int8::DenseView::buffer_len(inputs, outputs).unwrap()];
            let layer = match range {
                Some(range) => int8::DenseView::quantize_to(&float, &ranges, range, buffer),
                None => int8::DenseView::quantize(&float, &ranges, buffer),
            };
            let (layer, mut output) = (layer.unwrap(), vec![0; outputs]);
            layer.forward(&x, &mut output).unwrap();
            let found: Vec<f32> =
                output.iter().map(|y| layer.output_range().dequantize(*y)).collect();
            // Four standard deviations of the sum of the weights' errors, and the output's own step.
            let limit = 4.0 * (inputs as f32 / 36.0).sqrt() / 127.0 + 2e-3;
            assert!(worst(&found, &expected) < limit, "{inputs}x{outputs} {range:?}");
        }
    }
}

#[test]
fn the_activations_keep_their_bounds_for_every_input() {
    let check = |apply: fn(&mut [i16]), range: Range, exact: fn(f64) -> f64, bound: f32| {
        let mut values: Vec<i16> = (i16::MIN..=i16::MAX).collect();
        let expected: Vec<f32> =
            values.iter().map(|x| exact(range.dequantize(*x).into()) as f32).collect();
        apply(&mut values);
        assert!(values.is_sorted());
        let found: Vec<f32> = values.iter().map(|y| Range::UNIT.dequantize(*y)).collect();
        assert!(worst(&found, &expected) < bound, "{}", worst(&found, &expected));
    };
    check(int8::tanh, Range::TANH, f64::tanh, 4.3e-4);
    check(int8::sigmoid, Range::SIGMOID, sigmoid, 2.5e-4);
}
