//! The statements that take a gradient back through each operator. They call `elman::train::graph`,
//! which generated code knows as `back`.
//!
//! A rule is run twice. The first time its arrays are stand-ins, and its [`Site`] only notes what it
//! asks for, so that the forward pass can keep that.

use std::collections::BTreeSet;

use elman::activation::Activation;
use elman::train::graph::Along;

use crate::emit::tree::{Array, Code, float};
use crate::error::Result;
use crate::ops::{
    Binary, Conv, Dense, Fft, Map, MatMul, Normalize, Op, Pool, Pooling, Reduce, Scan, Slide,
    Softmax, Window,
};
use crate::program::{Action, Home, Instruction, Node, Program, View};

/// A cell along a buffered window keeps its gates if they take at most this. To compute them again
/// costs a small cell most, beside its inference, and to keep them costs a large one too much RAM.
const GATE_BYTES: usize = 16 << 10;

/// What a rule needs besides gradients.
#[derive(Clone, Default)]
pub struct Needs {
    /// The operands that it reads, by position. The one after the last is the result.
    pub values: BTreeSet<usize>,
    /// The values that the operation records as it runs.
    pub records: usize,
    /// The values of `work.spare`, which hold anything before and after.
    pub spare: usize,
    /// The values of `work.rows`, which are zero before and after.
    pub rows: usize,
    /// The sizes of its own `back::Held`.
    pub held: Option<[usize; 2]>,
}

/// What a rule works on.
pub struct Site {
    /// The operands, the result, and then what was recorded.
    pub values: Vec<Array>,
    /// The gradient of each operand that takes one.
    pub d_x: Vec<Option<Array>>,
    pub d_y: Array,
    /// The operand that the result replaced, so that the two have one gradient.
    pub over: Option<usize>,
    /// How many turns ago one ring took each operand, if they are all its frames, and its gradient.
    pub frames: Option<(Vec<usize>, String)>,
    pub layer: String,
    /// The layer's gradient, if it learns.
    pub gradient: Option<String>,
    /// Its own `back::Held` or `back::Cell`.
    pub room: String,
    pub needs: Needs,
}

/// How many turns ago one ring took each of `views`, if they are all its frames.
pub fn frames(program: &Program, views: &[View]) -> Option<Vec<usize>> {
    let Home::Frame { slot: ring, .. } = views[0].home else { return None };
    let ago = |view: &View| match view.home {
        Home::Frame { slot, ago } if (slot, view.len) == (ring, program.slots[ring].next.len()) => {
            Some(ago)
        }
        _ => None,
    };
    views.iter().map(ago).collect()
}

impl Site {
    /// One with stand-ins for an operation, some of whose operands `take` a gradient.
    pub fn probe(
        program: &Program,
        instruction: &Instruction,
        take: &[bool],
        learns: bool,
    ) -> Self {
        let (x, y) = (super::operands(program, instruction), instruction.output);
        let over = if let Action::Apply { over, .. } = instruction.action { over } else { None };
        let array = |view: &View| Array::place("_", view.len);
        Self {
            values: x.iter().chain([&y, &y]).map(array).collect(),
            d_x: x.iter().zip(take).map(|(x, takes)| takes.then(|| array(x))).collect(),
            d_y: array(&y),
            over,
            frames: frames(program, &x).map(|agos| (agos, String::new())),
            layer: String::new(),
            gradient: learns.then(String::new),
            room: String::new(),
            needs: Needs::default(),
        }
    }

    pub fn needs(mut self, node: &Node, is_in_step: bool) -> Result<Needs> {
        self.rule(node, is_in_step)?;
        Ok(self.needs)
    }

    /// The statements for `node`. They leave the gradient of its result as zeros, unless it is also
    /// an operand's.
    pub fn rule(&mut self, node: &Node, is_in_step: bool) -> Result<Code> {
        let mut lines = match node.op {
            Op::Bands(_) => self.for_operand(0, |site, d_x| {
                code!("back::bands(&{}, {}, {d_x});", site.layer, site.d_y.shared())
            }),
            Op::Cell(_) => self.cell(),
            Op::Conv(ref conv) => self.conv(conv),
            Op::Dense(ref dense) => self.dense(dense, is_in_step),
            Op::Fft(fft) => self.fft(fft),
            Op::Map(map) => self.map(map),
            Op::MatMul(product) => self.matmul(product),
            Op::Mean(_) => self.for_operand(0, |site, d_x| {
                let (d, count) = (site.d_y.shared(), site.value(1).first());
                code!("zip({d_x}, {d}, |sum, d: f32| sum + d / f32::max({count}, 1.0));")
            }),
            Op::Normalize(Normalize { epsilon, len }) => self.for_operand(0, |site, d| {
                let (x, spare) = (site.x(0), site.spare(len));
                code!("back::normalize({d}, {x}, {}, {spare});", float(epsilon))
            }),
            Op::Pool(pool) => self.pool(pool),
            Op::Reduce(reduce) => self.reduce(reduce),
            Op::Scan(ref scan) => self.scan(scan, is_in_step),
            Op::Softmax(Softmax { log, len }) => self.for_operand(0, |site, d_x| {
                let (name, y) = (if log { "log_softmax" } else { "softmax" }, site.y());
                code!("back::{name}::<{len}>({}, {y}, {d_x});", site.d_y.shared())
            }),
            Op::Zip(binary) => self.zip(binary, node.args[0] == node.args[1]),
            _ => bail!("{}: the importer has no gradient for it. Please report it", node.origin),
        };
        lines.extend(self.over.is_none().then(|| code!("back::zero({});", self.d_y.unique())));
        Ok(Code::Lines(lines))
    }

    fn value(&mut self, position: usize) -> Array {
        self.needs.values.insert(position);
        self.values[position].clone()
    }

    fn x(&mut self, operand: usize) -> String {
        self.value(operand).shared()
    }

    fn y(&mut self) -> String {
        self.x(self.d_x.len())
    }

    fn spare(&mut self, len: usize) -> String {
        self.needs.spare = self.needs.spare.max(len);
        format!("work.spare.part_mut::<0, {len}>()")
    }

    /// The statement that `each` makes of an operand's gradient, if it takes one.
    fn for_operand(
        &mut self,
        operand: usize,
        each: impl FnOnce(&mut Self, String) -> Code,
    ) -> Vec<Code> {
        self.d_x[operand].clone().map(|d_x| each(self, d_x.unique())).into_iter().collect()
    }

    /// An operand's gradient, or an empty slice.
    fn optional(&self, operand: usize) -> String {
        self.d_x[operand].as_ref().map_or("&mut []".into(), Array::unique)
    }

    /// A cell, and its gradient if it learns.
    fn cell_and_gradient(&self) -> String {
        let gradient =
            self.gradient.as_ref().map_or("None".into(), |it| format!("Some(&mut {it})"));
        format!("&{}, {gradient}", self.layer)
    }

    fn cell(&mut self) -> Vec<Code> {
        let (x, states, d_x) = (self.x(0), self.x(1), self.optional(0));
        let (room, cell, d) = (&self.room, self.cell_and_gradient(), self.d_y.unique());
        vec![code!("{room}.step({cell}, [{x}, {states}], [{d_x}, {d}]);")]
    }

    fn scan(&mut self, scan @ Scan { cell, bound, .. }: &Scan, is_in_step: bool) -> Vec<Code> {
        let positions = self.values[0].len / cell.inputs;
        let way = way(scan, positions, is_in_step);
        let each = cell.state_len() + way.kept_len(cell.kind.gates(), cell.hidden);
        self.needs.records = positions * each + bound.map_or(0, |_| self.values[1].len);
        let (x, states, d_x) = (self.x(0), self.values[3].shared(), self.optional(0));
        let (room, cell, d) = (&self.room, self.cell_and_gradient(), self.d_y.unique());
        let back = code!("{room}.scan({cell}, {}, [{x}, {states}], [{d_x}, {d}]);", spell(way));
        let first = self.for_operand(1, |site, d_initial| {
            let (all, len) = (site.d_y.clone(), site.values[1].len);
            code!("back::add({d_initial}, {});", all.part(site.d_y.len - len, len).shared())
        });
        [vec![back], first].concat()
    }

    fn dense(&mut self, dense: &Dense, is_in_step: bool) -> Vec<Code> {
        let (layer, d) = (self.layer.clone(), self.d_y.clone());
        let mut lines = self
            .for_operand(0, |_, d_x| code!("back::dense_input(&{layer}, {}, {d_x});", d.shared()));
        if let Some(gradient) = self.gradient.clone() {
            let operands = format!("&{layer}, &mut {gradient}, {}", self.x(0));
            self.needs.held = is_in_step.then_some([dense.inputs, dense.outputs()]);
            lines.push(match is_in_step {
                true => code!("{}.dense({operands}, {});", self.room, d.shared()),
                false => code!("back::dense_weights({operands}, {});", d.unique()),
            });
        }
        lines
    }

    fn conv(&mut self, conv: &Conv) -> Vec<Code> {
        let (layer, d) = (self.layer.clone(), self.d_y.shared());
        let mut lines = vec![window(conv.window, conv.groups * conv.inputs)];
        lines.extend(conv.relu.then(|| code!("back::relu({}, {});", self.d_y.unique(), self.y())));
        let columns = conv.weights.len() / conv.outputs;
        if let Some(gradient) = self.gradient.clone() {
            let x = self.rows();
            lines.push(match conv.is_depthwise() {
                true => code!("window.depthwise(&{layer}, &mut {gradient}, {x}, {d});"),
                false => {
                    self.needs.held = Some([columns, conv.groups * conv.outputs]);
                    let (spare, sums) =
                        (self.spare(columns), format!("&mut {gradient}, &mut {}", self.room));
                    code!("window.conv(&{layer}, ({sums}), {x}, {d}, {spare});")
                }
            });
        }
        lines.extend(self.for_rows(|site, d_x| match conv.is_depthwise() {
            true => code!("window.depthwise_input(&{layer}, {d}, {d_x});"),
            false => code!("window.conv_input(&{layer}, {d}, {d_x}, {});", site.spare(columns)),
        }));
        lines
    }

    fn pool(&mut self, Pool { pooling, channels, window: slides }: Pool) -> Vec<Code> {
        let back = self.for_rows(|site, d_x| match pooling {
            Pooling::Max => {
                code!(
                    "window.max_pool({}, {}, {}, {d_x});",
                    site.rows(),
                    site.y(),
                    site.d_y.unique()
                )
            }
            _ => {
                let with_padding = pooling == Pooling::AverageWithPadding;
                code!("window.average_pool({with_padding}, {}, {d_x});", site.d_y.shared())
            }
        });
        [vec![window(slides, channels)], back].concat()
    }

    /// All the operands, as a window's input.
    fn rows(&mut self) -> String {
        let rows: Vec<Array> = (0..self.d_x.len()).map(|row| self.value(row)).collect();
        format!("&{}", Array::list(&rows))
    }

    /// [`for_operand`](Self::for_operand) for all the rows under a window. Those that lie apart take their gradient
    /// by way of `work.rows`.
    fn for_rows(&mut self, each: impl FnOnce(&mut Self, String) -> Code) -> Vec<Code> {
        let count = self.d_x.len();
        if count == 1 || self.d_x.iter().all(Option::is_none) {
            return self.for_operand(0, each);
        }
        if let Some((agos, ring)) = self.frames.clone() {
            return vec![each(self, format!("&mut (&mut {ring}, &{agos:?})"))];
        }
        let len = self.values[..count].iter().map(|row| row.len).max().unwrap_or(0);
        self.needs.rows = count * len;
        let all = format!("work.rows.part_mut::<0, {}>()", count * len);
        let mut lines = vec![each(self, all.clone())];
        for row in 0..count {
            let part = format!("work.rows.part::<{}, {len}>()", row * len);
            lines.extend(self.for_operand(row, |_, d_x| code!("back::add({d_x}, {part});")));
        }
        [lines, vec![code!("back::zero({all});")]].concat()
    }

    fn fft(&mut self, Fft { size, inverse }: Fft) -> Vec<Code> {
        self.for_operand(0, |site, d_x| {
            let (spare, d) = (site.spare(2 * size + 2), site.d_y.shared());
            code!("back::fft({}.view(), {inverse}, {d}, {d_x}, {spare});", site.layer)
        })
    }

    fn matmul(&mut self, MatMul { sizes: [m, k, n], transposed }: MatMul) -> Vec<Code> {
        let d = self.d_y.shared();
        let first = self.for_operand(0, |site, d_a| {
            let (b, spare) = (site.x(1), site.spare(m * k));
            code!("back::add_matmul({d_a}, [{d}, {b}], {:?}, {}, {spare});", [m, n, k], !transposed)
        });
        let second = self.for_operand(1, |site, d_b| {
            let a = site.x(0);
            let (both, sizes) = match transposed {
                true => (format!("{d}, {a}"), [n, m, k]),
                false => (format!("{a}, {d}"), [k, m, n]),
            };
            let spare = site.spare(sizes[0] * m + k * n);
            code!("back::add_transposed_matmul({d_b}, [{both}], {sizes:?}, {spare});")
        });
        [first, second].concat()
    }

    fn reduce(&mut self, Reduce { binary, len }: Reduce) -> Vec<Code> {
        let d = self.d_y.shared();
        self.for_operand(0, |site, d_x| match binary {
            Binary::Add => code!("back::sum::<{len}>({d}, {d_x});"),
            Binary::Mul => code!("back::factors({d}, {}, {d_x}, {});", site.x(0), site.spare(len)),
            Binary::Min | Binary::Max => {
                code!(
                    "back::extreme::<{len}>({d}, {}, {}, {d_x});",
                    site.x(0),
                    binary == Binary::Max
                )
            }
            _ => unreachable!("no other operation folds a row"),
        })
    }

    fn map(&mut self, map: Map) -> Vec<Code> {
        self.for_operand(0, |site, d| {
            let (name, slope): (_, String) = match map {
                Map::RELU => return code!("back::relu({d}, {});", site.y()),
                Map::SIGMOID => ("y", "d * y * (1.0 - y)".into()),
                Map::TANH => ("y", "d * (1.0 - y * y)".into()),
                // Its result has the sign of its argument, and is more often kept anyway.
                Map::Activation(Activation::LeakyRelu { alpha }) if alpha > 0.0 => {
                    ("y", format!("if y > 0.0 {{ d }} else {{ d * {} }}", float(alpha)))
                }
                Map::Activation(f) => {
                    return code!("back::activation(Activation::{f:?}, {d}, {});", site.x(0));
                }
                Map::Abs => ("x", "if x == 0.0 { 0.0 } else { d * f32::signum(x) }".into()),
                Map::Atan => ("x", "d / (1.0 + x * x)".into()),
                Map::Cos => ("x", "-d * back::at(x, elman::math::sin)".into()),
                Map::Erf => ("x", "d * 1.1283792 * back::at(-x * x, elman::math::exp)".into()),
                Map::Exp => ("y", "d * y".into()),
                Map::Ln => ("x", "d / x".into()),
                Map::Sin => ("x", "d * back::at(x, elman::math::cos)".into()),
                Map::Sqrt => ("y", "0.5 * d / y".into()),
                Map::Pow(2.0) => ("x", "2.0 * d * x".into()),
                Map::Pow(exponent) => {
                    let power =
                        format!("back::at(x, |x| elman::math::pow(x, {}))", float(exponent - 1.0));
                    ("x", format!("d * {} * {power}", float(exponent)))
                }
            };
            let value = if name == "y" { site.y() } else { site.x(0) };
            code!("back::each({d}, ({value}, &[()]), |d, {name}: f32, ()| {slope});")
        })
    }

    /// `is_twice` if the two operands are one.
    fn zip(&mut self, binary: Binary, is_twice: bool) -> Vec<Code> {
        let own = self.over.expect("it works in place");
        let (other, [first, second]) = (1 - own, [0, 1].map(|operand| slope(binary, operand)));
        if is_twice {
            let both = format!("let b = a; let first = {}; first + {}", first.0, second.0);
            return self.for_operand(own, |site, d| {
                code!("back::each({d}, ({}, &[()]), |d, a: f32, ()| {{ {both} }});", site.x(own))
            });
        }
        // The operands of `each` and `add_each`, and their closure.
        let rule = |site: &mut Self, operand: usize| {
            let (expression, reads) = [first, second][operand];
            let [(own, own_name), (other, other_name)] =
                [own, other].map(|operand| match reads[operand] {
                    true => (site.x(operand), ["a: f32", "b: f32"][operand]),
                    false => (format!("&[(); {}]", site.values[operand].len), "()"),
                });
            format!("({own}, {other}), |d, {own_name}, {other_name}| {expression}")
        };
        let d = self.d_y.shared();
        let to_other = self.for_operand(other, |site, d_other| match (binary, other) {
            (Binary::Add, _) | (Binary::Sub, 0) => code!("back::add({d_other}, {d});"),
            (Binary::Mul, _) => code!("back::add_product({d_other}, {d}, {});", site.x(own)),
            _ => code!("back::add_each({d_other}, {d}, {});", rule(site, other)),
        });
        let to_own = self.for_operand(own, |site, d| match (binary, own) {
            (Binary::Add, _) | (Binary::Sub | Binary::Rem, 0) => Code::default(),
            (Binary::Mul, _) => code!("_ = elman::math::mul({d}, {});", site.x(other)),
            _ => code!("back::each({d}, {});", rule(site, own)),
        });
        [to_other, to_own].concat()
    }
}

/// An operand's gradient as an expression in `d`, `a` and `b`, and whether that reads `a` and `b`.
/// Of two that are equal, the first is the least and the greatest.
fn slope(binary: Binary, operand: usize) -> (&'static str, [bool; 2]) {
    let (neither, a, b, both) = ([false; 2], [true, false], [false, true], [true; 2]);
    let slopes = match binary {
        Binary::Add => [("d", neither), ("d", neither)],
        Binary::Sub => [("d", neither), ("-d", neither)],
        Binary::Mul => [("d * b", b), ("d * a", a)],
        Binary::Div => [("d / b", b), ("-d * (a / b) / b", both)],
        Binary::Min => {
            [("if b < a { 0.0 } else { d }", both), ("if b < a { d } else { 0.0 }", both)]
        }
        Binary::Max => {
            [("if b > a { 0.0 } else { d }", both), ("if b > a { d } else { 0.0 }", both)]
        }
        Binary::Rem => [("d", neither), ("-d * (a - a % b) / b", both)],
        Binary::PRelu => {
            [("if a > 0.0 { d } else { d * b }", both), ("if a < 0.0 { d * a } else { 0.0 }", a)]
        }
        Binary::Greater | Binary::Equal => [("0.0", neither); 2],
        Binary::If => [("if b != 0.0 { d } else { 0.0 }", b), ("0.0", neither)],
    };
    slopes[operand]
}

/// The statement that makes the variable `window`.
fn window(window: Window, channels: usize) -> Code {
    let down = match window {
        Window::Row(taps, _) => Slide { taps, ..Slide::each(taps) },
        Window::Image(down, _) => down,
    };
    let slide = |(name, slide): (&str, Slide)| {
        let Slide { len, taps, stride, dilation, before, after, .. } = slide;
        let outputs = slide.outputs().expect("the program is verified");
        code!(
            "{name}: back::Slide {{ len: {len}, taps: {taps}, stride: {stride}, dilation: {dilation}, \
             padding: [{before}, {after}], outputs: {outputs} }},"
        )
    };
    let slides = [("down", down), ("along", window.along())].map(slide);
    let fields = slides.into_iter().chain([code!("channels: {channels},")]);
    Code::enclosed("let window = &back::Window", fields.collect(), ";")
}

/// How a scan of so many `positions` in all is recorded.
pub fn way(
    &Scan { ref cell, steps, backward, bound }: &Scan,
    positions: usize,
    is_in_step: bool,
) -> Along {
    let (gates, keeping) = (cell.kind.gates(), Along { steps, backward, bound, keeps_gates: true });
    let is_standard = gates > 1 && cell.is_plain() && cell.peepholes.is_none();
    let is_small = 4 * positions * keeping.kept_len(gates, cell.hidden) <= GATE_BYTES;
    Along { keeps_gates: is_standard && is_small && !is_in_step, ..keeping }
}

pub fn spell(Along { steps, backward, bound, keeps_gates }: Along) -> String {
    let bound = bound.map_or("None".into(), |bound| format!("Some({})", float(bound)));
    format!(
        "back::Along {{ steps: {steps}, backward: {backward}, bound: {bound}, keeps_gates: {keeps_gates} }}"
    )
}
