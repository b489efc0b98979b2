//! Names in generated code. Nothing from a user's file gets there but through this module.

use std::collections::HashMap;

use crate::ops::Binary;
use crate::program::{Lane, Node, Port, Program};

/// Rust's keywords, and the names that generated code has already.
const TAKEN: &str = "abstract as async await become box break clone const continue core crate default \
    do dyn elman else enum extern false final fn for gen if impl in let lib loop macro main match mod \
    move mut new override priv pub read ref reset return self static std struct super trait true try \
    type typeof union unsafe unsized use virtual where while write yield";

/// A snake-case identifier that is like `name`, and valid in Rust and as part of a name in C.
pub fn identifier(name: &str, prefix: &str) -> String {
    let name: String = name.trim_end_matches(":0").chars().take(48).collect();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    // These prefixes would clash with a setter, or promise a kind of method to Clippy.
    let promising =
        ["set_", "to_", "as_", "into_", "from_", "is_"].iter().any(|p| name.starts_with(p));
    let taken = promising || TAKEN.split(' ').any(|word| word == name);
    match name.chars().next() {
        None => prefix.into(),
        Some(first) if first.is_ascii_digit() || taken => format!("{prefix}_{name}"),
        Some(_) => name,
    }
}

/// A different identifier for each port.
pub fn fields(ports: &[Port], prefix: &str) -> Vec<String> {
    let mut fields: Vec<String> = Vec::new();
    for port in ports {
        let mut field = identifier(&port.name, prefix);
        while fields.contains(&field) {
            field = format!("{field}_{}", fields.len());
        }
        fields.push(field);
    }
    fields
}

/// `text` in backticks, without whatever could end a comment, continue it or hide in it.
pub fn comment(text: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || "_-.:/".contains(c) { c } else { '_' };
    format!("`{}`", text.chars().take(60).map(safe).collect::<String>())
}

/// Hands out `dense1`, `dense2`, `gru1` and so on.
#[derive(Default)]
struct Counter(HashMap<&'static str, usize>);

impl Counter {
    fn next(&mut self, kind: &'static str) -> String {
        let count = self.0.entry(kind).or_default();
        *count += 1;
        format!("{kind}{count}")
    }
}

/// The fields of `Model` and `State`.
pub struct Names {
    /// For each node that is a layer.
    pub layers: HashMap<usize, String>,
    pub slots: Vec<String>,
}

impl Names {
    /// Layers that have the same weights are one field.
    pub fn new(program: &Program) -> Self {
        let mut counter = Counter::default();
        let mut layers: HashMap<usize, String> = HashMap::new();
        let mut order = [program.step(), program.read_out()].concat();
        order.extend((0..program.nodes.len()).filter(|id| !order.contains(id)).collect::<Vec<_>>());
        for (position, &id) in order.iter().enumerate() {
            let node = &program.nodes[id];
            let Some(layer) = node.op.layer() else { continue };
            let is_twin =
                |other: &Node| other.op == node.op && other.is_integer() == node.is_integer();
            let twin = order[..position].iter().find(|&&other| is_twin(&program.nodes[other]));
            layers.insert(
                id,
                twin.map_or_else(|| counter.next(layer.stem()), |twin| layers[twin].clone()),
            );
        }
        let mut slots: Vec<String> = Vec::new();
        for slot in 0..program.slots.len() {
            let layer = program.updater(slot).and_then(|(id, _)| layers.get(&id));
            slots.push(match (layer, program.pools(slot)) {
                _ if program.slots[slot].ring => counter.next("ring"),
                (Some(layer), _) if !slots.contains(layer) => layer.clone(),
                (_, Some((Binary::Add, [Lane::ONE]))) => counter.next("count"),
                (_, Some((Binary::Add, _))) => counter.next("sum"),
                _ => counter.next("kept"),
            });
        }
        Self { layers, slots }
    }
}

#[test]
fn any_name_becomes_an_identifier() {
    let cases = [
        ("Identity_1:0", "identity_1"),
        ("tf_op/stack__2", "tf_op_stack_2"),
        ("42", "x_42"),
        ("type", "x_type"),
        ("set_h", "x_set_h"),
        ("\"]; fn main() {} //\n*/", "fn_main"),
        ("输入", "x"),
    ];
    for (name, want) in cases {
        assert_eq!(identifier(name, "x"), want);
    }
    assert_eq!(comment("a*/\n`b\\"), "`a_/__b_`");
}
