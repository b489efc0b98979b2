//! Builds models into one C library, and runs them from a C program.

use std::path::{Path, PathBuf};
use std::process::Command;

use elman_import::{CLibrary, Model, Port};

use super::firmware::{cargo, scratch, update};

const PRELUDE: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(holds) do { if (!(holds)) { fputs(#holds " fails", stderr); exit(1); } } while (0)

/* The host's `core` is built to unwind, and so names this. Nothing calls it. */
void rust_eh_personality(void) {}

static FILE *file;

static int take(float *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (fscanf(file, "%f", &values[i]) != 1) return 0;
    }
    return 1;
}

static void print(const float *values, size_t count) {
    for (size_t i = 0; i < count; i++) printf("%s%.9g", i ? ", " : "[", values[i]);
    puts("]");
}
"#;

/// Models, and the C programs that use them.
pub struct Library<'a> {
    name: &'static str,
    models: CLibrary<'a>,
    functions: String,
    calls: String,
}

/// Pointers to the parts of `array` that `ports` take, from `start`.
fn parts(array: &str, start: usize, ports: &[Port]) -> Vec<String> {
    let offset = |position: usize| start + ports[..position].iter().map(Port::size).sum::<usize>();
    (0..ports.len()).map(|position| format!("{array} + {}", offset(position))).collect()
}

impl<'a> Library<'a> {
    pub fn new(name: &'static str) -> Self {
        let elman = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_str().unwrap();
        // The last run may have had other models.
        let models = CLibrary::new().elman(elman).force(true);
        Self { name, models, functions: PRELUDE.into(), calls: String::new() }
    }

    /// Adds `model`, with no program.
    pub fn include(&mut self, name: &str, model: &'a Model) {
        self.models = self.models.clone().model(name, model);
        self.functions += &format!("#include \"{name}.h\"\n");
    }

    /// Adds `model`, and a program that does what that of [`super::firmware::Crate::model`] does.
    pub fn model(&mut self, name: &str, model: &'a Model) {
        self.include(name, model);
        let (upper, states) = (name.to_uppercase(), model.states());
        let [output_len, state_len] =
            [&model.outputs(), &states].map(|ports| ports.iter().map(Port::size).sum::<usize>());
        let access = |verb: &str| -> String {
            let call = |(port, part): (&Port, String)| {
                format!("{name}_{verb}_{}(&state, {part});", port.identifier())
            };
            states.iter().zip(parts("row", output_len, &states)).map(call).collect()
        };
        let (set, get) = (access("set"), access("get"));
        let inputs = parts("input", 0, &model.inputs()).join(", ");
        let outputs = parts("row", 0, &model.outputs()).join(", ");
        let len = format!("{upper}_OUTPUTS + {state_len}");
        let row = format!("{{ {name}_output(&state, {outputs}); {get} print(row, {len}); }}");
        let (after_a_step, at_the_end) = if super::is_paced(model) {
            let (stride, delay) = (model.stride(), model.delay());
            let pace = format!("REQUIRE({upper}_STRIDE == {stride} && {upper}_DELAY == {delay});");
            let row = format!("if ({name}_ready(&state)) {row}");
            let flush = format!("while ({name}_flush(&state)) {{ {row} }}");
            (row, pace + &flush)
        } else {
            (row, String::new())
        };
        let body = format!(
            "static {name}_state state;
            static float input[{upper}_INPUTS], row[{len}];
            REQUIRE({name}_self_test());
            memset(&state, 0x7f, sizeof state);
            {name}_reset(&state);
            REQUIRE(take(row + {output_len}, {state_len}));
            {set}
            while (take(input, {upper}_INPUTS)) {{
                {name}_step(&state, {inputs});
                {after_a_step}
            }}
            {at_the_end}"
        );
        self.program(name, &body);
    }

    /// Adds functions for the programs to call.
    pub fn source(&mut self, code: &str) {
        self.functions += code;
    }

    /// Adds a program, which may use the models added so far.
    pub fn program(&mut self, name: &str, body: &str) {
        self.functions += &format!("static void run_{name}(void) {{\n{body}\n}}\n");
        self.calls += &format!("if (!strcmp(argv[1], \"{name}\")) {{ run_{name}(); return 0; }}\n");
    }

    /// Gives the executable, for [`super::firmware::execute`].
    pub fn build(&self) -> PathBuf {
        let folder = scratch(self.name);
        self.models.write(&folder).unwrap();
        // Every C library is `libmodels.a`, and tests run side by side.
        let manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        let renamed = manifest.replace("name = \"models\"", &format!("name = {:?}", self.name));
        update(&folder.join("Cargo.toml"), renamed);
        cargo(&folder, &["build"]);

        let Self { functions, calls, .. } = self;
        let main = format!(
            "{functions}int main(int argc, char **argv) {{
                REQUIRE(argc == 3 && (file = fopen(argv[2], \"r\")));
                {calls}return 2;
            }}\n"
        );
        update(&folder.join("main.c"), main);
        let mut compiler = Command::new("cc");
        compiler.args("-std=c99 -Wall -Wextra -Werror -Iinclude main.c -o main".split(' '));
        compiler.arg(scratch(&format!("target/debug/lib{}.a", self.name))).arg("-lm");
        let output = compiler.current_dir(&folder).output().expect("these tests need a C compiler");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        folder.join("main")
    }
}
