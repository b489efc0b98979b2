//! Compiles generated models, all in one crate, and runs them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use elman_import::{Model, Port};

/// Runs cargo in `folder`, offline, with the versions that the workspace has locked.
pub fn cargo(folder: &Path, arguments: &[&str]) {
    fs::copy("../Cargo.lock", folder.join("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["--offline", "--quiet"]).args(arguments).current_dir(folder);
    let output = cargo
        .env("CARGO_TARGET_DIR", scratch("target"))
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("CARGO_NET_OFFLINE", "true")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// A folder that stays between runs, so that cargo has little to do again.
pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("import").join(name)
}

/// Leaves a file that already holds `bytes` alone, since cargo goes by the time of the last change.
pub fn update(path: &Path, bytes: impl AsRef<[u8]>) {
    if !fs::read(path).is_ok_and(|old| old == bytes.as_ref()) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

/// Runs the program `name` of `executable` on `values`. Gives the lists of numbers that it prints,
/// or else its complaint.
pub fn execute(executable: &Path, name: &str, values: &[f32]) -> Result<Vec<Vec<f32>>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, values.iter().map(|value| format!("{value:?}\n")).collect::<String>())
        .unwrap();
    let output = Command::new(executable).arg(name).arg(file.path()).output().unwrap();
    if !output.status.success() {
        return Err(format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr)));
    }
    let list = |line: &str| {
        let values = line.trim_matches(['[', ']']).split_terminator(", ");
        values.map(|value| value.parse().unwrap()).collect()
    };
    Ok(String::from_utf8(output.stdout).unwrap().lines().map(list).collect())
}

/// A `no_std` library of generated models, and programs that use it.
pub struct Crate {
    name: &'static str,
    folder: PathBuf,
    library: String,
    /// The items of `main.rs`.
    items: String,
    /// The arms of its `match` on the first argument.
    arms: String,
}

const DRIVER: &str = r#"
#[allow(dead_code)]
fn take<const N: usize>(values: &mut Vec<f32>) -> [f32; N] {
    let mut array = [0.0; N];
    fill(&mut array, values);
    array
}

fn fill(array: &mut [f32], values: &mut Vec<f32>) {
    array.copy_from_slice(values.drain(..array.len()).as_slice());
}

#[allow(dead_code)]
fn print(parts: &[&[f32]]) {
    println!("{:?}", parts.concat());
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let text = std::fs::read_to_string(&arguments[2]).unwrap();
    let mut values = text.split_whitespace().map(|v| v.parse().unwrap()).collect::<Vec<f32>>();
    let program: fn(&mut Vec<f32>) = match arguments[1].as_str() {
        ARMS
        _ => panic!("no such program"),
    };
    // An unoptimised build copies a large state many times over.
    let thread = std::thread::Builder::new().stack_size(64 << 20);
    thread.spawn(move || program(&mut values)).unwrap().join().unwrap();
}
"#;

/// `code` for each port, with its identifier in place of `@`.
pub fn each(ports: &[Port], code: &str) -> String {
    ports.iter().map(|port| code.replace('@', port.identifier())).collect()
}

/// The expression that takes one step's input from `values`.
pub fn input(model: &Model) -> String {
    match &model.inputs()[..] {
        [_] => "take(values)".into(),
        ports => format!("Inputs {{ {} }}", each(ports, "@: take(values),")),
    }
}

/// The arrays in the variable `output`, as a list of arguments.
pub fn outputs(model: &Model) -> String {
    match &model.outputs()[..] {
        [_] => "&output,".into(),
        ports => each(ports, "&output.@,"),
    }
}

impl Crate {
    pub fn new(name: &'static str) -> Self {
        let library =
            "//! Models.\n#![no_std]\n#![forbid(unsafe_code)]\n#![deny(warnings, missing_docs)]\n";
        let items = format!("#[allow(unused_imports)]\nuse {name}::*;\n");
        Self { name, folder: scratch(name), library: library.into(), items, arms: String::new() }
    }

    /// Adds `model` as the module `name`, and a program of that name. It takes the states and then
    /// the steps, and prints the outputs and the states for each frame, to the end of the flush.
    pub fn model(&mut self, name: &str, model: &Model) {
        self.library_module(name, model);
        let (input, outputs) = (input(model), outputs(model));
        let set = each(&model.states(), "state.set_@(&take(values));");
        let get = each(&model.states(), "&state.@(),");
        let frame = format!("let output = MODEL.output(&state); print(&[{outputs} {get}]);");
        let (after_a_step, at_the_end) = if super::is_paced(model) {
            let (pace, frame) =
                ((model.stride(), model.delay()), format!("if state.ready() {{ {frame} }}"));
            let flush = format!("while MODEL.flush(&mut state) {{ {frame} }}");
            (frame, format!("{flush} assert_eq!((STRIDE, DELAY), {pace:?});"))
        } else {
            (frame, String::new())
        };
        let program = format!(
            "assert!(self_test(), \"its self-test fails\");
            let mut state = State::new();
            {set}
            while !values.is_empty() {{
                MODEL.step(&{input}, &mut state);
                {after_a_step}
                let mut copy = State::new();
                copy.write(&state.read());
                assert!(copy == state, \"`write` does not undo `read`\");
            }}
            {at_the_end}
            state.reset();
            assert!(state == elman::Cell::initial_state(&MODEL), \"`reset` leaves something\");"
        );
        self.program(name, name, &program);
    }

    /// Adds `model` as the module `name`, with no program.
    pub fn library_module(&mut self, name: &str, model: &Model) {
        self.write(name, model);
        self.library += &format!("/// A model.\npub mod {name};\n");
    }

    /// Adds `model` as the private module `name`, of which only what a program calls is compiled.
    pub fn module(&mut self, name: &str, model: &Model) {
        self.write(name, model);
        self.items += &format!("mod {name};\n");
    }

    /// Adds the private module `name`, for the programs to use.
    pub fn source(&mut self, name: &str, code: &str) {
        update(&self.path(&format!("src/{name}.rs")), code);
        self.items += &format!("mod {name};\n");
    }

    fn write(&self, name: &str, model: &Model) {
        let fresh = tempfile::tempdir().unwrap();
        model.write(fresh.path().join(format!("{name}.rs"))).unwrap();
        for file in fs::read_dir(&fresh).unwrap().map(Result::unwrap) {
            update(&self.path("src").join(file.file_name()), fs::read(file.path()).unwrap());
        }
    }

    /// Adds the module `name`, which includes `file`.
    pub fn include(&mut self, name: &str, file: &str) {
        self.library += &format!("/// A model.\npub mod {name} {{ include!({file:?}); }}\n");
    }

    /// Adds a program that has the items of `module` in scope, and reads `values`.
    pub fn program(&mut self, name: &str, module: &str, body: &str) {
        self.items += &format!(
            "#[allow(unused_variables)]\n\
             fn run_{name}(values: &mut Vec<f32>) {{ use crate::{module}::*; {body} }}\n"
        );
        self.arms += &format!("{name:?} => run_{name},\n");
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    /// With `ELMAN_CLIPPY` set, as in CI, the models are linted too.
    pub fn build(&self) {
        let elman = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let manifest = format!(
            "[package]\nname = {:?}\nedition = \"2024\"\n[dependencies]\nelman.path = {elman:?}\n\
             [workspace]\n",
            self.name
        );
        update(&self.path("Cargo.toml"), manifest);
        update(&self.path("src/lib.rs"), &self.library);
        update(&self.path("src/main.rs"), self.items.clone() + &DRIVER.replace("ARMS", &self.arms));
        cargo(&self.folder, &["build"]);
        if env::var_os("ELMAN_CLIPPY").is_some() {
            cargo(&self.folder, &["clippy", "--lib"]);
        }
    }

    pub fn executable(&self) -> PathBuf {
        scratch("target/debug").join(self.name)
    }

    /// The lists of numbers that a program prints.
    #[track_caller]
    pub fn run(&self, program: &str, values: &[f32]) -> Vec<Vec<f32>> {
        execute(&self.executable(), program, values).unwrap_or_else(|e| panic!("{program}: {e}"))
    }
}
