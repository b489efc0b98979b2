//! What an updatable model adds for C: opening an image, and downloading one to flash.

use super::Access::Write;
use super::{Function, Kind, STATUS};
use crate::Model;

/// The Rust that all updatable models of a library share.
pub const SHARED: &str = include_str!("../template/updates.rs");

/// The header's types, for the model `m`.
pub fn types(m: &str) -> String {
    let model =
        format!("/* Weights, where they lie in flash. */\ntypedef struct {m}_model {m}_model;\n");
    format!("{}\n{model}", include_str!("../template/updates.h"))
}

pub fn functions(m: &str, model: &Model) -> Vec<Function> {
    let function = |name: &str, doc: &str| Function::new(m, name, doc);
    let open = "Checks the image at the start of `count` bytes, and points `model` into it. Nothing is\n \
                * copied. On an error, `model` is the built-in one. Start streams anew with either.";
    let mut functions = vec![
        function("built_in", "The weights that the model was imported with.")
            .returns(["const @_model *", "&'static @::Model"], format!("&{m}::MODEL")),
        function("open", open)
            .takes_a("model", "const @_model **", "&mut MaybeUninit<*const @::Model>")
            .takes_a("image", "const uint8_t *", "Items<u8>")
            .takes_a("count", "uint32_t ", "u32")
            .returns(STATUS, format!("open_image(model, image.first(count), &{m}::MODEL)")),
        function(
            "image_bytes",
            "The size of an image. A slot needs 512 bytes more, and room for any signature.",
        )
        .returns(["uint32_t", "u32"], format!("elman::image::size::<{m}::Model>() as u32")),
    ];
    functions.extend(ranges(m, model));
    functions.extend(slots(m));
    functions
}

/// These stand for the constants `_MIN` and `_MAX` of other integer models.
fn ranges(m: &str, model: &Model) -> Vec<Function> {
    if model.int8.is_none() {
        return Vec::new();
    }
    let function = |what: &str, len: usize, ranges: String| {
        let doc = format!("What -32768 and 32768 stand for, in each value of the integer {what}.");
        Function::new(m, &format!("{what}_ranges"), &doc)
            .reads_model()
            .takes("min", Kind::Floats(len), Write)
            .takes("max", Kind::Floats(len), Write)
            .runs([format!("write_ends({ranges}, min, max);")])
    };
    let outputs = model.outputs();
    let range = |port: &crate::Port| {
        let suffix =
            if outputs.len() > 1 { format!("_{}", port.identifier()) } else { String::new() };
        format!("(model.output_range{suffix}(), {})", port.size())
    };
    let each = outputs.iter().map(range).collect::<Vec<_>>().join(", ");
    let total = |ports: &[crate::Port]| ports.iter().map(crate::Port::size).sum();
    vec![
        function("input", total(&model.inputs()), "model.input_ranges().iter().copied()".into()),
        function(
            "output",
            total(&outputs),
            format!(
                "[{each}].into_iter().flat_map(|(range, len)| core::iter::repeat_n(range, len))"
            ),
        ),
    ]
}

fn slots(m: &str) -> Vec<Function> {
    let function = |name: &str, doc: &str| Function::new(m, name, doc);
    let on_download = |name: &str, doc: &str| {
        let function = function(&format!("download_{name}"), doc);
        function.takes_a("download", "elman_download *", "&mut Download").takes_flash()
    };
    let giving = |function: Function, work: &str| {
        function
            .takes_a("stored", "elman_stored *", "&mut MaybeUninit<Stored>")
            .returns(STATUS, format!("flash.find(stored, {work})"))
    };
    let start = "Starts to receive an image. `running` is the one that is open, or null if the built-in\n \
                 * weights serve: its slot is left alone. Give each later call the same flash.";
    let write = "Takes the next `count` bytes. Those after the image's end, such as a signature, are stored\n \
                 * with it. After an error, start anew.";
    let finish = "Writes what is left, and reads it all back. The image does not count yet, so this is the\n \
                  * time to check its signature.";
    let wipe = "Erases the slot that `offset` lies in, and reads nothing. With the start of the latest\n \
                * image, this goes back to the one before.";
    vec![
        giving(
            function("latest", "Finds the latest image of this model that is whole.").takes_flash(),
            &format!("|slots, flash| slots.latest::<{m}::Model>(flash)"),
        ),
        function("download_start", start)
            .takes_a("download", "elman_download *", "&mut MaybeUninit<Download>")
            .takes_flash()
            .takes_a("running", "const elman_stored *", "Option<&Stored>")
            .returns(STATUS, format!("Download::start::<{m}::Model>(download, flash, running)")),
        on_download("write", write)
            .takes_a("bytes", "const uint8_t *", "Items<u8>")
            .takes_a("count", "uint32_t ", "u32")
            .returns(STATUS, "download.write(flash, bytes.first(count))".into()),
        giving(on_download("finish", finish), "|_, flash| download.get()?.finish(flash)"),
        giving(
            on_download("commit", "Finishes the download, and makes its image the latest."),
            "|_, flash| download.get()?.commit(flash)",
        ),
        function("erase", "Forgets both images. Stop running either first.")
            .takes_flash()
            .returns(STATUS, "Status::of(flash.images(|slots, flash| slots.erase(flash)))".into()),
        function("wipe_slot", wipe).takes_flash().takes_a("offset", "uint32_t ", "u32").returns(
            STATUS,
            "Status::of(flash.images(|slots, flash| slots.wipe_slot(flash, flash.inner(offset))))"
                .into(),
        ),
    ]
}
