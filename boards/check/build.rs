//! Imports a model of each kind. The program never runs, so it needs no memory map.

use elman_import::{Audio, Error, Model, Options};

const MODELS: &str = "../../import/tests/images";

fn main() -> Result<(), Error> {
    // xtask reads the relocations to see which functions have their address taken.
    println!("cargo::rustc-link-arg=--emit-relocs");
    Model::open("keywords.onnx")?.with_audio(Audio::open("mfcc.toml")?)?.build("keywords.rs")?;
    Model::open("keywords.onnx")?.trainable(None, None)?.build("trainable.rs")?;
    Model::open(format!("{MODELS}/residual.tflite"))?.build("residual.rs")?;

    let updatable = |name| Options::new().updatable(true).open(format!("{MODELS}/{name}.onnx"));
    updatable("floats")?.build("floats.rs")?;
    let listener = updatable("integers")?.with_audio(Audio::open("micro.toml")?)?;
    let sound: Vec<f32> = (0..4000).map(|at| (at * at % 199) as f32 / 199.0 - 0.5).collect();
    let rows = listener.audio_features()?.push(&sound);
    listener.quantize(&rows, None)?.build("integers.rs")
}
