//! `elman pack`, and `elman run --image`.

use std::fs;

use crate::Folder;

/// A folder with two sets of weights for one model, and rows for it.
fn folder() -> Folder {
    let file = |name| fs::read(format!("tests/images/{name}.onnx")).unwrap();
    let row =
        |row: usize| (0..8).map(|at| format!("0.{}", row * at % 7)).collect::<Vec<_>>().join(",");
    let folder = Folder::new().with("rows.csv", (1..30).map(row).collect::<Vec<_>>().join("\n"));
    folder.with("old.onnx", file("integers")).with("new.onnx", file("integers_retrained"))
}

#[test]
fn run_gives_the_numbers_of_an_image() {
    let folder = folder();
    let printed = folder.elman("pack new.onnx --core m55").unwrap().output;
    let size = folder.read("new.image").len();
    assert!(
        printed.contains(&format!("wrote new.image: {size} bytes for the core m55")),
        "{printed}"
    );
    let run = |line: &str| folder.elman(&format!("run {line} rows.csv")).unwrap().rows();
    assert_eq!(run("old.onnx --image new.image"), run("new.onnx"));
    assert_ne!(run("old.onnx"), run("new.onnx"));
}

#[test]
fn run_refuses_what_firmware_would() {
    let folder = folder();
    folder.elman("pack new.onnx --core m0").unwrap();
    let image = folder.read("new.image");
    let changed = |at: usize| [&image[..at], &[image[at] ^ 2], &image[at + 1..]].concat();
    let sealed = |mut image: Vec<u8>| {
        let (body, crc) = image.split_last_chunk_mut().unwrap();
        *crc = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(body).to_le_bytes();
        image
    };
    for (bytes, words) in [
        (Vec::new(), "there is no image"),
        (image[..image.len() - 1].into(), "cut short or damaged"),
        (changed(1000), "cut short or damaged"),
        (sealed(changed(4)), "format 3 and layout 1"),
        (sealed(changed(6)), "format 1 and layout 3"),
        (sealed(changed(9)), "packed for `--core ?`"),
    ] {
        fs::write(folder.path("bad.image"), bytes).unwrap();
        folder.refuses("run old.onnx rows.csv --image bad.image", words);
    }
    folder.refuses("run watch.onnx rows.csv --image new.image", "the image is of another model");
    folder.refuses("run old.onnx rows.csv --image new.image --int8", "the same flags");
    folder.refuses("run old.onnx rows.csv --image missing", "cannot read missing");
    folder.refuses(
        "run old.onnx rows.csv --image new.image -o new.image",
        "will not write over the input",
    );
    assert_eq!(folder.read("new.image"), image);
}

#[test]
fn pack_checks_an_image_against_the_firmwares_code() {
    let folder = folder();
    folder.elman("import old.onnx --updatable -o model.rs").unwrap();
    folder.elman("import old.onnx --updatable --c models --elman ..").unwrap();
    folder.elman("import old.onnx -o fixed.rs").unwrap();
    for code in ["model.rs", "models/include/old.h"] {
        folder
            .refuses(&format!("pack watch.onnx --core m4 --for {code}"), "would refuse the image");
        assert!(!folder.path("watch.image").exists());
        folder.elman(&format!("pack new.onnx --core m4 --for {code}")).unwrap();
    }
    folder.refuses(
        "pack watch.onnx --core m4 --for model.rs",
        "differs in `gru1: elman::Gru<3, 32>,`",
    );
    folder
        .refuses("pack new.onnx --core m4 --for fixed.rs", "that `elman import --updatable` wrote");
    folder.refuses("import old.onnx --updatable --trainable", "cannot be used with");
}

#[test]
fn pack_replaces_only_images() {
    let folder = folder().with("notes.txt", "mine");
    folder.refuses("pack new.onnx --core m4 -o notes.txt", "is not an image");
    folder.refuses("pack new.onnx --core m4 -o new.onnx --force", "will not write over the input");
    assert_eq!(folder.read("notes.txt"), b"mine");
    folder.elman("pack new.onnx --core m4 -o notes.txt --force").unwrap();
    folder.elman("pack new.onnx --core m0 -o notes.txt").unwrap();
    assert_eq!(folder.read("notes.txt")[8], 1);
}
