//! The C functions of a front end for sound.

use super::Access::{Update, Write};
use super::{BOOL, Function, Kind, give};
use crate::{Audio, Model, Port};

const INTEGERS: [&str; 2] = ["int16_t", "i16"];

pub fn functions(m: &str, model: &Model, audio: &Audio) -> Vec<Function> {
    let outputs = model.outputs();
    let on_audio = |name: &str, doc: &str, access| {
        Function::new(m, &format!("audio_{name}"), doc).takes_weights(model).takes(
            "audio",
            Kind::Audio,
            access,
        )
    };
    let (alone, first) = if model.updatable { ("model", "model, ") } else { ("", "") };
    let new = if model.updatable {
        format!("{m}::Audio::new(model)")
    } else {
        format!("const {{ {m}::Audio::new() }}")
    };
    let next = |name, doc, sample| {
        let function = on_audio(name, doc, Update).takes("samples", Kind::Samples(sample), Update);
        function.takes("count", Kind::Count, Update)
    };
    // `call` gives an `Option`, and `write` passes on what is in it.
    let with_result = |function: Function, call: &str, write: Vec<String>| {
        let body = [format!("let Some(result) = {call} else {{ return false }};")];
        let body: Vec<_> = body.into_iter().chain(write).chain(["true".into()]).collect();
        Function { result: Some(BOOL), ..function.runs(body) }
    };
    let with_floats = |function: Function, call: &str| {
        let function = match audio.gives_sound() {
            true => function.takes("output", Kind::Floats(audio.hop()), Write),
            false => function.takes_ports("output", &outputs, Write),
        };
        with_result(function, call, give(&outputs, "result"))
    };

    let doc = "Takes from the front of `count` samples until there is a result. It moves `samples` \
               on and\n * lowers `count`. False once it has taken them all.";
    let call = |method| format!("consume(samples, count, |chunk| audio.{method}({first}chunk))");
    let finish = "At the end of a recording, gives each result that was waiting for later \
                  samples.\n * Then it resets the stream, and gives false.";
    let mut functions = vec![
        on_audio("reset", "Starts a stream of sound. Call it before the first samples.", Write)
            .runs([format!("audio.write({new});")]),
        with_floats(next("next", doc, INTEGERS), &call("next")),
        with_floats(
            next("next_float", "The same, with full scale at 1.", ["float", "f32"]),
            &call("next"),
        ),
        with_floats(on_audio("finish", finish, Update), &format!("audio.finish({alone})")),
    ];
    if audio.has_integer_form(model) {
        let doc = "Takes samples with no floats, and gives what the integer output does.";
        let output = Kind::Integers(outputs.iter().map(Port::size).sum());
        let function = next("next_integer", doc, INTEGERS).takes("output", output, Write);
        functions.push(with_result(
            function,
            &call("next_integer"),
            vec!["output.write(result);".into()],
        ));
    }
    functions
}
