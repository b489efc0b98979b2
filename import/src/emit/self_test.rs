//! The generated `self_test`: a few steps of seeded noise, and the answer that they gave on the host.

use super::names::fields;
use super::tree::{Code, float, list};
use super::{Module, function, port_value};
use crate::error::Result;
use crate::eval::{Evaluator, Integers};
use crate::image::{Numbers, Origin};
use crate::program::len;

/// The outputs that it takes steps for, once the first has come.
const OUTPUTS: usize = 8;

/// The least value and the width of the noise. The first with which the model gives finite numbers
/// is taken: `log(x - 5)` needs one of the later ones.
const NOISES: [[f32; 2]; 8] = [
    [0.0, 1.0],
    [1.0, 1.0],
    [10.0, 10.0],
    [1e3, 1e3],
    [1e6, 1e6],
    [1e-3, 1e-3],
    [-2.0, 1.0],
    [-2e3, 1e3],
];

impl Module<'_> {
    pub(super) fn self_test(&mut self) -> Result<Code> {
        let steps = self.program.timing().map_or(0, |timing| timing.warm_up)
            + OUTPUTS * self.model.stride();
        let (step, verdict) = match self.model.int8 {
            Some(_) => self.integer_test(steps)?,
            None => self.float_test(steps)?,
        };
        // Without `black_box`, the compiler could run the test instead of the device.
        let [model, given] = if self.model.updatable { ["self"; 2] } else { ["&MODEL", ""] };
        let mut body = vec![
            code!(
                "let (model, mut state, mut seed) = (core::hint::black_box({model}), State::new({given}), 1);"
            ),
            Code::block(format!("for _ in 0..{steps}"), step),
        ];
        body.extend(self.model.is_timed().then(|| code!("while model.flush(&mut state) {{}}")));
        body.push(verdict);
        let usual = |body| {
            function(
                "Whether the model gives here the answer that it gave when it was imported.",
                "pub fn self_test() -> bool",
                body,
            )
        };
        if !self.model.updatable {
            return Ok(usual(body));
        }
        let doc = "Whether these weights give here the answer that they gave when they were imported or packed.";
        let method = function(doc, "pub fn self_test(&self) -> bool", body);
        Ok(Code::Paragraphs(vec![
            Code::block("impl Model", method),
            usual(vec![code!("MODEL.self_test()")]),
        ]))
    }

    /// The output after `steps` of noise, each value of which is `scale` of a draw.
    fn answer(&self, steps: usize, scale: impl Fn(u16) -> f64) -> Result<Vec<f64>> {
        let arithmetic = Integers::of(self.program)?;
        let (mut stream, mut seed) = (Evaluator::new(&self.model.compiled, arithmetic), 1);
        for _ in 0..steps {
            let draws = (0..len(&self.program.inputs))
                .flat_map(|_| elman::generated::noise::<_, 1>(&mut seed, &scale));
            stream.step(&draws.collect::<Vec<_>>())?;
        }
        while stream.flush()? {}
        stream.output()
    }

    /// Integers are the same on every core, so it asks for every bit.
    fn integer_test(&mut self, steps: usize) -> Result<(Code, Code)> {
        let answer = self.answer(steps, |n| f64::from(n as i16 / 4))?;
        let held = Numbers::I16(answer.iter().map(|&integer| integer as i16).collect());
        let held = self.hold("model", "test_answer", held, Origin::Derived);
        let answer = held.unwrap_or_else(|| list(answer.iter().map(f64::to_string)));
        Ok((
            code!("model.step_integer(&noise(&mut seed, |n| n as i16 / 4), &mut state);"),
            code!("model.output_integer(&state) == {answer}"),
        ))
    }

    fn float_test(&mut self, steps: usize) -> Result<(Code, Code)> {
        let mut best: Option<(usize, [f32; 2], Vec<f32>)> = None;
        for noise @ [least, width] in NOISES {
            let draw = |n: u16| f64::from(least + f32::from(n) * (width / 65536.0));
            let answer = self.answer(steps, draw)?;
            let answer: Vec<f32> = answer.into_iter().map(|value| value as f32).collect();
            let odd = answer.iter().filter(|value| !value.is_finite()).count();
            best = best.filter(|best| best.0 <= odd).or(Some((odd, noise, answer)));
            if odd == 0 {
                break;
            }
        }
        let (odd, [least, width], answer) = best.expect("there is a first noise");
        let held = self.hold(
            "model",
            "test_noise",
            Numbers::F32(vec![least, width / 65536.0]),
            Origin::Derived,
        );
        let draw = format!(
            "noise(&mut seed, |n| {})",
            match (least, width) {
                _ if let Some(noise) = held => format!("{noise}[0] + f32::from(n) * {noise}[1]"),
                (0.0, 1.0) => "f32::from(n) / 65536.0".into(),
                _ => format!("{} + f32::from(n) * ({} / 65536.0)", float(least), float(width)),
            }
        );
        let step = code!(
            "model.step(&{}, &mut state);",
            port_value(&self.program.inputs, "Input", |_| draw.clone())
        );

        // Rounded, so that the last bits of this computer's back end seldom show in the file.
        let round = |x: f32| if x.abs() < 1.0 { format!("{x:.4}") } else { format!("{x:.3e}") };
        let mut answer = answer.into_iter().map(|x| round(x).parse().unwrap_or(x));
        let (ports, mut checks) = (&self.program.outputs, Vec::new());
        for (port, field) in ports.iter().zip(fields(ports, "output")) {
            let want: Vec<f32> = answer.by_ref().take(port.lanes.len()).collect();
            let field = if ports.len() > 1 { format!(".{field}") } else { String::new() };
            let name = format!("test_answer{}", checks.len() + 1);
            let held = self.hold("model", &name, Numbers::F32(want.clone()), Origin::Derived);
            let want = held.unwrap_or_else(|| self.weights.vector(&want));
            checks.push(format!("output{field}.iter().zip(&{want}).all(close)"));
        }
        let excuse = if odd > 0 || self.model.updatable {
            "!got.is_finite() && !want.is_finite() || "
        } else {
            ""
        };
        let close = code!(
            "let close = |(got, want): (&f32, &f32)| {excuse}(got - want).abs() <= 1e-3 * (1.0 + want.abs());"
        );
        Ok((
            step,
            Code::Lines(vec![
                code!("let output = model.output(&state);"),
                close,
                Code::Line(checks.join("\n&& ")),
            ]),
        ))
    }
}
