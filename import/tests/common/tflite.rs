//! Writes small `.tflite` files, good and bad. Fields have their numbers in the schema.

use Field::{Byte, Bytes, Float, Floats, Int, Ints, Long, Longs, Table, Tables, Text};
use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset, field_index_to_field_offset};

type Fields = Vec<(u16, Field)>;

#[derive(Clone)]
pub enum Field {
    Byte(i8),
    Int(i32),
    Long(i64),
    Float(f32),
    Text(&'static str),
    Bytes(Vec<u8>),
    Ints(Vec<i32>),
    Longs(Vec<i64>),
    Floats(Vec<f32>),
    Table(Fields),
    Tables(Vec<Fields>),
}

fn table(builder: &mut FlatBufferBuilder, fields: &Fields) -> WIPOffset<UnionWIPOffset> {
    let write = |(_, field): &(u16, Field)| {
        Some(match field {
            Byte(_) | Int(_) | Long(_) | Float(_) => return None,
            Text(text) => builder.create_string(text).as_union_value(),
            Bytes(list) => builder.create_vector(list).as_union_value(),
            Ints(list) => builder.create_vector(list).as_union_value(),
            Longs(list) => builder.create_vector(list).as_union_value(),
            Floats(list) => builder.create_vector(list).as_union_value(),
            Table(fields) => table(builder, fields),
            Tables(list) => {
                let list: Vec<_> = list.iter().map(|fields| table(builder, fields)).collect();
                builder.create_vector(&list).as_union_value()
            }
        })
    };
    let offsets: Vec<_> = fields.iter().map(write).collect();
    let start = builder.start_table();
    for ((number, field), offset) in fields.iter().zip(offsets) {
        let slot = field_index_to_field_offset(*number);
        match *field {
            Byte(value) => builder.push_slot_always(slot, value),
            Int(value) => builder.push_slot_always(slot, value),
            Long(value) => builder.push_slot_always(slot, value),
            Float(value) => builder.push_slot_always(slot, value),
            _ => builder.push_slot_always(slot, offset.unwrap()),
        }
    }
    builder.end_table(start).as_union_value()
}

#[derive(Default)]
pub struct Graph {
    tensors: Vec<Fields>,
    ports: [Vec<i32>; 2],
    /// Each with its code.
    operators: Vec<(Fields, Fields)>,
}

impl Graph {
    pub fn tensor(mut self, shape: &[i32], fields: impl Into<Fields>) -> Self {
        self.tensors.push([vec![(0, Ints(shape.into()))], fields.into()].concat());
        self
    }

    pub fn ports(self, inputs: &[i32], outputs: &[i32]) -> Self {
        Self { ports: [inputs.into(), outputs.into()], ..self }
    }

    pub fn op(mut self, code: i32, from: &[i32], to: &[i32], options: impl Into<Fields>) -> Self {
        let fields = vec![(1, Ints(from.into())), (2, Ints(to.into())), (4, Table(options.into()))];
        self.operators.push((fields, vec![(3, Int(code))]));
        self
    }

    /// A custom operator from tensor 0 to tensor 1.
    pub fn custom(self, name: &'static str) -> Self {
        let mut graph = self.op(32, &[0], &[1], []);
        graph.operators.last_mut().unwrap().1.push((1, Text(name)));
        graph
    }
}

pub struct File {
    graphs: Vec<Graph>,
    buffers: Vec<Fields>,
    /// The model's other fields.
    fields: Fields,
}

impl File {
    pub fn new(graphs: impl IntoIterator<Item = Graph>) -> Self {
        Self {
            graphs: graphs.into_iter().collect(),
            buffers: vec![Vec::new()],
            fields: vec![(0, Int(3))],
        }
    }

    /// The first is number 1.
    pub fn buffer(mut self, data: &[u8]) -> Self {
        self.buffers.push(vec![(0, Bytes(data.into()))]);
        self
    }

    /// A buffer that lies after the flatbuffer.
    pub fn buffer_at(mut self, start: i64, len: i64) -> Self {
        self.buffers.push(vec![(1, Long(start)), (2, Long(len))]);
        self
    }

    /// Sets a field of the model.
    pub fn with(mut self, number: u16, field: Field) -> Self {
        self.fields.retain(|(other, _)| *other != number);
        self.fields.push((number, field));
        self
    }

    pub fn bytes(self) -> Vec<u8> {
        let (mut codes, mut graphs) = (Vec::new(), Vec::new());
        for Graph { tensors, ports: [inputs, outputs], operators } in self.graphs {
            let numbered = operators.into_iter().map(|(mut fields, code)| {
                fields.push((0, Int(codes.len() as i32)));
                codes.push(code);
                fields
            });
            let fields = [Tables(tensors), Ints(inputs), Ints(outputs), Tables(numbered.collect())];
            graphs.push((0..).zip(fields).collect());
        }
        let mut model = self.fields;
        model.extend([(1, Tables(codes)), (2, Tables(graphs)), (4, Tables(self.buffers))]);
        let mut builder = FlatBufferBuilder::new();
        let root = table(&mut builder, &model);
        builder.finish(root, Some("TFL3"));
        builder.finished_data().into()
    }
}
