//! Selects the cases, and draws their data.
//!
//! Both happen here because the compiler evaluates constants slowly: a case that is not selected
//! is not compiled, and its weights are never packed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use elman_testing::random::{CellData, Random};
use elman_testing::reference::{Kind, Reference};

/// The steps of a cell's case. The last is measured, so it starts from a state that is not zero.
const STEPS: usize = 3;

/// Enough weights for a dense layer of 128x257, and its biases.
const UNIFORM: usize = 33 * 1024;

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-env-changed=ELMAN_BENCH_CASES");
    println!("cargo::rustc-check-cfg=cfg(fpu, helium)");
    println!("cargo::rustc-check-cfg=cfg(case, values(any()))");
    if env::var("TARGET").unwrap().ends_with("hf") {
        println!("cargo::rustc-cfg=fpu");
    }
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    if ["cortex-m52", "cortex-m55", "cortex-m85"].iter().any(|core| flags.contains(core)) {
        println!("cargo::rustc-cfg=helium");
    }

    let filter = env::var("ELMAN_BENCH_CASES").unwrap_or_default();
    let (filter, wanted) = filter.strip_prefix('!').map_or((&*filter, true), |rest| (rest, false));
    let mut cells = BTreeSet::new();
    for (file, name) in names() {
        let matches = |part| part == file || format!("^{name}$").contains(part);
        if filter.split(',').any(matches) == wanted {
            println!("cargo::rustc-cfg=case={name:?}");
            if let [cell, _, size, ..] = name.split(' ').collect::<Vec<_>>()[..] {
                cells.insert((cell.to_owned(), size.to_owned()));
            }
        }
    }

    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let mut source = array(&out, "NORMAL", &[1024], &Random(0).normal(1024));
    source += &array(&out, "UNIFORM", &[UNIFORM], &Random(2).uniform(UNIFORM, 1.0));
    source.extend(cells.iter().filter_map(|(cell, size)| cell_data(&out, cell, size)));
    fs::write(out.join("data.rs"), source).unwrap();
}

/// The file and the name of every case. A name is the string that starts a line of `cases!`.
fn names() -> Vec<(String, String)> {
    let mut names = Vec::new();
    for file in fs::read_dir("src").unwrap().map(Result::unwrap) {
        for line in fs::read_to_string(file.path()).unwrap().lines() {
            if let Some((name, _)) =
                line.trim().strip_prefix('"').and_then(|it| it.split_once("\" =>"))
            {
                names.push((file.file_name().into_string().unwrap(), name.to_owned()));
            }
        }
    }
    names
}

/// A module such as `gru_16x32`, drawn as the peers' data was.
fn cell_data(out: &Path, cell: &str, size: &str) -> Option<String> {
    let kinds = [("rnn", Kind::Rnn), ("gru", Kind::Gru), ("lstm", Kind::Lstm)];
    let (_, kind) = kinds.into_iter().find(|&(name, _)| name == cell)?;
    let (inputs, hidden) = size.split_once('x')?;
    let (gates, inputs, hidden) = (kind.gates(), inputs.parse().ok()?, hidden.parse().ok()?);

    let CellData { w, r, b, xs } = &CellData::new(gates, inputs, hidden, STEPS);

    let (mut h, mut c) = (vec![0.0; hidden], vec![0.0; hidden]);
    for x in xs.chunks(inputs) {
        Reference { kind, w, r, b }.step(x, &h.clone(), &mut c, &mut h);
    }
    let expected: Vec<f32> = h.iter().map(|&h| h as f32).collect();

    let folder = out.join(format!("{cell}_{size}"));
    fs::create_dir_all(&folder).unwrap();
    let items = [
        format!("pub const I: usize = {inputs};\npub const H: usize = {hidden};\n"),
        array(&folder, "W", &[gates, hidden, inputs], w),
        array(&folder, "R", &[gates, hidden, hidden], r),
        array(&folder, "B", &[2, gates, hidden], b),
        array(&folder, "INPUTS", &[STEPS, inputs], xs),
        array(&folder, "EXPECTED", &[hidden], &expected),
    ];
    Some(format!("pub mod {cell}_{size} {{\n{}}}\n", items.concat()))
}

/// A static of nested arrays. It is read from a binary file, which compiles far faster than text.
fn array(folder: &Path, name: &str, shape: &[usize], values: &[f32]) -> String {
    let path = folder.join(name);
    fs::write(&path, values.iter().flat_map(|v| v.to_le_bytes()).collect::<Vec<_>>()).unwrap();
    let nested = shape.iter().rfold("f32".to_owned(), |inner, n| format!("[{inner}; {n}]"));
    format!(
        "// SAFETY: any bits make an f32.\n\
         pub static {name}: {nested} = unsafe {{ core::mem::transmute(*include_bytes!({path:?})) }};\n"
    )
}
