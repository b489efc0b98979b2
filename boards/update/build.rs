//! Imports the models as updatable, and packs those that only test the layout.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use elman_import::{Core, Csv, Model, Options};

const WATCH: &str = "../../data/watch";
const LAYERS: &str = "../../import/tests/images";

fn main() -> Result<(), Box<dyn Error>> {
    let core = match env::var("TARGET")?.as_str() {
        "thumbv6m-none-eabi" => Core::M0,
        "thumbv7em-none-eabihf" => Core::M4,
        _ => Core::M55,
    };
    println!("cargo::rustc-env=CORE={core}");
    for argument in
        ["-Tlink.x", "-Tdefmt.x", "--nmagic", "--emit-relocs", "--defsym=flash_size=768K"]
    {
        println!("cargo::rustc-link-arg={argument}");
    }
    let open = |path: String| Options::new().updatable(true).open(path);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let pack = |model: &Model, name: &str| -> Result<(), Box<dyn Error>> {
        Ok(fs::write(out.join(name).with_extension("image"), model.pack(core)?)?)
    };

    let rows = Csv::new().columns(["4-6"]).open(format!("{WATCH}/recordings.csv"), 3)?;
    let rows = rows.collect::<Result<Vec<_>, _>>()?;
    let rows: Vec<_> = rows.chunks(50).step_by(9).flatten().cloned().collect();
    let exercises = open(format!("{WATCH}/model.onnx"))?;
    for (name, model) in
        [("exercises_int8", exercises.clone().quantize(&rows, None)?), ("exercises", exercises)]
    {
        model.build(format!("{name}.rs"))?;
        pack(&model, name)?;
    }

    for (name, file, is_int8) in
        [("floats", "floats", false), ("mixed", "floats", true), ("integers", "integers", true)]
    {
        let import = |end: &str| {
            let model = open(format!("{LAYERS}/{file}{end}.onnx"))?;
            let width = model.inputs()[0].size();
            let row = |row| {
                (0..width).map(|at| ((row * width + at) * 37 % 41) as f32 / 20.0 - 1.0).collect()
            };
            if is_int8 {
                model.quantize(&(0..48).map(row).collect::<Vec<_>>(), None)
            } else {
                Ok(model)
            }
        };
        import("")?.build(format!("{name}.rs"))?;
        pack(&import("_retrained")?, name)?;
    }
    open(format!("{LAYERS}/residual.tflite"))?.build("residual.rs")?;
    pack(&open(format!("{LAYERS}/residual_retrained.tflite"))?, "residual")
}
