//! Imports a keyword spotter in each form. The program never runs, so it needs no memory map.

use elman_import::{Audio, Error, Options};

fn main() -> Result<(), Error> {
    // xtask reads the relocations to see which functions have their address taken.
    println!("cargo::rustc-link-arg=--emit-relocs");
    let open = |updatable| Options::new().updatable(updatable).open("keywords.onnx");
    open(false)?.with_audio(Audio::open("mfcc.toml")?)?.build("keywords.rs")?;
    open(true)?.with_audio(Audio::open("micro.toml")?)?.build("updatable.rs")
}
