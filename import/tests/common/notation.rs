//! A graph and its options on one line. `refusals.txt` describes the notation.

use elman_import::Options;

use super::onnx::{Message, message, node, tensor};

type Words<'a> = dyn Iterator<Item = &'a str> + 'a;

/// What a row asks of the importer.
#[derive(Default)]
pub struct Request {
    pub options: Options,
    opset: Option<i64>,
    pub int8: bool,
    /// The layers that learn, and the length of the tape.
    pub trainable: Option<(usize, usize)>,
    constants: usize,
}

/// `1x?x3`, where an open axis becomes -1.
fn shape(text: &str) -> Option<Vec<i64>> {
    text.split('x').map(|n| if n == "?" { Some(-1) } else { n.parse().ok() }).collect()
}

/// The items of `[a,b]`.
fn list(text: &str) -> Option<Vec<&str>> {
    Some(text.strip_prefix('[')?.strip_suffix(']')?.split_terminator(',').collect())
}

fn parsed<T: std::str::FromStr>(items: &[&str]) -> Option<Vec<T>> {
    items.iter().map(|item| item.parse().ok()).collect()
}

fn integers(name: &str, shape: &[i64], values: &[i64]) -> Message {
    values.iter().fold(tensor(name, 7, shape), |tensor, &value| tensor.int(7, value))
}

impl Request {
    /// The request in `row`, and its model's file.
    pub fn parse(row: &str) -> (Self, Vec<u8>) {
        let (mut request, row) = (Self::default(), row.replace(';', " ; "));
        let graph = request.graph(&mut row.split_whitespace(), true);
        let file = graph.file(request.opset.unwrap_or(21));
        (request, file)
    }

    /// The constant that `word` spells, as a graph, or `None` if it is a name.
    fn constant(name: &str, word: &str) -> Option<Message> {
        if let Some(shape) = word.strip_prefix('w').and_then(shape) {
            return Some(message().weights(name, &shape));
        }
        if let Some(shape) = word.strip_prefix('i').and_then(shape) {
            let zeros = vec![0; shape.iter().product::<i64>() as usize];
            return Some(message().tensor(integers(name, &shape, &zeros)));
        }
        let (shape, items) = list(word).map_or((vec![], vec![word]), |l| (vec![l.len() as i64], l));
        match parsed(&items) {
            Some(values) => Some(message().tensor(integers(name, &shape, &values))),
            None => Some(message().floats(name, &shape, &parsed(&items)?)),
        }
    }

    fn attribute(&mut self, node: Message, name: &str, value: &str, rest: &mut Words) -> Message {
        if value == "{" {
            return node.with(name, 5, message().bytes(6, self.graph(rest, false)));
        }
        match (list(value), value.parse(), value.parse::<f32>()) {
            (Some(items), ..) => match parsed(&items) {
                Some(values) => node.with_ints(name, &values),
                None => node.with(name, 8, items.iter().fold(message(), |m, i| m.bytes(9, i))),
            },
            (_, Ok(value), _) => node.with_int(name, value),
            (.., Ok(value)) => node.with(name, 1, message().float(2, value)),
            _ => node.with(name, 3, message().bytes(4, value)),
        }
    }

    /// Adds the node `[outputs=]Op`, whose operands are the words up to the next `;`.
    fn node(&mut self, mut graph: Message, head: &str, words: &mut Words) -> Message {
        let (outputs, op) = head.split_once('=').unwrap_or(("y", head));
        let mut node = node(op, "", &outputs.replace(',', " "));
        while let Some(word) = words.next().filter(|&word| word != ";") {
            self.constants += 1;
            let name = format!("k{}", self.constants);
            node = if let Some((name, value)) = word.split_once('=') {
                self.attribute(node, name, value, words)
            } else if let Some(constant) = Self::constant(&name, word) {
                graph.0.extend(constant.0);
                node.bytes(1, name)
            } else {
                node.bytes(1, if word == "_" { "" } else { word })
            };
        }
        graph.node(node)
    }

    fn flag(&mut self, flag: &str) {
        let options = self.options.clone();
        match flag.split('=').collect::<Vec<_>>()[..] {
            ["opset", opset] => self.opset = opset.parse().ok(),
            ["int8"] => self.int8 = true,
            ["trainable", layers, tape] => {
                self.trainable = layers.parse().ok().zip(tape.parse().ok())
            }
            ["time-axis", axis] => self.options = options.time_axis(axis.parse().ok()),
            ["state", input, output] => self.options = options.state(input, output),
            ["bind", name, value] => self.options = options.bind(name, value.parse().unwrap()),
            ["shape", name, lengths] => {
                let lengths: Vec<_> = lengths.split('x').map(|n| n.parse().unwrap()).collect();
                self.options = options.shape(name, &lengths);
            }
            _ => panic!("no flag {flag}"),
        }
    }

    fn graph(&mut self, words: &mut Words, is_outermost: bool) -> Message {
        let (mut graph, mut has_input, mut has_output) = (message(), false, false);
        while let Some(word) = words.next().filter(|&word| word != "}") {
            if let Some(flag) = word.strip_prefix("--") {
                self.flag(flag);
            } else if let Some(name) = word.strip_prefix('>') {
                (graph, has_output) = (graph.output(name), true);
            } else if let Some((name, kind)) = word.rsplit_once(':') {
                has_input = true;
                graph = match kind {
                    "int" => graph.typed_input(name, 7, Some(&[])),
                    "any" => graph.typed_input(name, 1, None),
                    _ => graph.input(name, &shape(kind).unwrap()),
                };
            } else {
                graph = self.node(graph, word, words);
            }
        }
        if is_outermost && !has_input {
            self.flag("time-axis=none");
            graph = graph.input("x", &[1, 2, 6]);
        }
        if has_output { graph } else { graph.output("y") }
    }
}
