//! Of what generated trainers call, the part that no sample model reaches.

use elman::Lstm;
use elman::cell::Standard;
use elman::train::Parameters;
use elman::train::graph::{Along, Cell, cell_rows, record_scan};

#[test]
fn a_clipped_cell_state_passes_no_gradient() {
    const STEPS: usize = 6;
    let mut lstm = Lstm::<1, 3>::zeroed();
    lstm.randomize(3);
    let x = [1.5, 2.0, 1.0, -0.5, -2.0, 0.5];
    for (backward, keeps_gates) in [(false, false), (true, false), (true, true)] {
        // The loss is the sum of each `h`, and of the last `h` and `c`.
        let run = |x: &[f32; STEPS], bound| {
            let (mut y, mut states) = ([0.0; 3 * STEPS + 6], [0.0; 21 * STEPS + 6]);
            let along = Along { steps: STEPS, backward, bound, keeps_gates };
            record_scan(&lstm, along, [x, &[0.0; 6]], [&mut y, &mut states]);
            (y.iter().sum::<f32>(), states, along)
        };
        let (loss, states, along) = run(&x, Some(0.1));
        assert!((loss - run(&x, None).0).abs() > 0.01, "the bound is never met");

        let (mut d_x, mut room) = ([0.0; STEPS], Cell::<1, 3, { cell_rows(4, true) }>::new());
        let d_y = &mut [1.0; 3 * STEPS + 6];
        room.scan::<4, Standard>(&lstm, None, along, [&x, &states], [&mut d_x, d_y]);
        for (at, slope) in d_x.into_iter().enumerate() {
            let [up, down] = [1e-3, -1e-3].map(|by| {
                let mut moved = x;
                moved[at] += by;
                run(&moved, along.bound).0
            });
            assert!((slope - (up - down) / 2e-3).abs() < 5e-4, "{at}: {slope}, {up}, {down}");
        }
    }
}
