//! One model as C sees it: its header, and the Rust behind that.

use super::facts::{Facts, Ranges};
use super::functions::{Function, functions, learning::Learning, updates};
use crate::emit::MARK;
use crate::emit::names::comment;
use crate::error::Result;
use crate::{Audio, Model, Port};

/// The headers of C and of POSIX, and the others at the top of newlib, picolibc and glibc.
const SYSTEM_HEADERS: &str = "aio aliases alloca ar argp argz assert byteswap complex cpio ctype \
    devctl dirent dlfcn elf endian envlock envz err errno error execinfo fastmath fcntl features \
    fenv float fmtmsg fnmatch fstab fts ftw getopt glob grp iconv ieee754 ieeefp ifaddrs inttypes \
    iso646 langinfo lastlog libgen libintl limits link locale malloc math memory mntent monetary \
    mqueue ndbm netdb newlib nl_types obstack paths picolibc poll printf pthread pty pwd reent \
    regex resolv sched search semaphore setjmp shadow signal spawn stab stdalign stdarg stdatomic \
    stdbit stdbool stdckdint stddef stdint stdio stdio_ext stdlib stdnoreturn string strings \
    syscall sysexits syslog tar termio termios tgmath threads time uchar ucontext ulimit unctrl \
    unistd unwind utime utmp utmpx values wait wchar wctype wordexp";

pub struct Interface<'a> {
    name: &'a str,
    facts: Facts,
    /// At least what `Audio` holds besides the state, if the model has a front end.
    audio_bytes: Option<usize>,
    learning: Option<Learning<'a>>,
    /// The names and values of the header's constants.
    constants: Vec<(String, String)>,
    functions: Vec<Function>,
    /// What the header adds to each function's name. It differs from one import to the next.
    stamp: String,
}

impl<'a> Interface<'a> {
    /// `generated` is the contents of the model's Rust files.
    pub fn new<'b>(
        name: &'a str,
        model: &'a Model,
        generated: impl IntoIterator<Item = &'b Vec<u8>>,
    ) -> Result<Self> {
        let facts = Facts::of(model)?;
        let functions = functions(name, model, &facts);
        let crc = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
        let mut digest = crc.digest();
        generated.into_iter().for_each(|file| digest.update(file));
        functions.iter().for_each(|function| digest.update(function.c(name).as_bytes()));
        let stamp = format!("_import_{:08x}", digest.finalize());
        let audio_bytes = model.audio().map(Audio::state_bytes);
        let learning = Learning::of(name, model);
        let mut interface =
            Self { name, facts, audio_bytes, learning, constants: Vec::new(), functions, stamp };
        interface.define_sizes(model);
        Ok(interface)
    }

    fn define_sizes(&mut self, model: &Model) {
        let total = |ports: Vec<Port>| ports.iter().map(Port::size).sum();
        let mut sizes = vec![
            ("INPUTS".to_owned(), total(model.inputs())),
            ("OUTPUTS".into(), total(model.outputs())),
        ];
        sizes.extend(model.window().map(|steps| ("WINDOW".into(), steps)));
        if let Some(audio) = model.audio() {
            sizes.push(("SAMPLE_RATE".into(), audio.sample_rate() as usize));
            sizes.push(("HOP".into(), audio.hop()));
        }
        if model.is_timed() {
            sizes.extend([("STRIDE".into(), model.stride()), ("DELAY".into(), model.delay())]);
        }
        for (what, ports) in
            [("INPUT", model.inputs()), ("OUTPUT", model.outputs()), ("STATE", model.states())]
        {
            sizes.extend(
                ports.iter().map(|it| (format!("{what}_{}_SIZE", it.identifier()), it.size())),
            );
        }
        sizes.push(("STATE_VALUES".into(), self.facts.state_values));
        sizes.extend(self.learning.iter().flat_map(Learning::sizes));
        sizes.extend(self.structs().map(|it| (format!("{}_BYTES", it.name), it.word * it.words)));

        let mut constants: Vec<_> =
            sizes.into_iter().map(|(name, size)| (name, size.to_string())).collect();
        constants.extend(self.facts.image_id.map(|id| ("IMAGE_ID".into(), format!("{id:#010x}u"))));
        if let (Some(Ranges { inputs, outputs }), None) = (&self.facts.int8, self.facts.image_id) {
            for (what, ranges) in [("INPUT", inputs), ("OUTPUT", outputs)] {
                for (end, name) in ["MIN", "MAX"].into_iter().enumerate() {
                    let values: Vec<_> =
                        ranges.iter().map(|it| format!("{:?}f", it[end])).collect();
                    constants
                        .push((format!("{what}_{name}"), format!("{{{}}}", values.join(", "))));
                }
            }
        }
        let prefixed = |(name, value)| (format!("{}_{name}", self.name).to_uppercase(), value);
        self.constants = constants.into_iter().map(prefixed).collect();
    }

    fn structs(&self) -> impl Iterator<Item = Opaque> {
        let word = self.facts.word;
        let opaque = |name, doc, bytes: usize| Opaque {
            name,
            doc,
            word,
            words: bytes.div_ceil(word).max(1),
        };
        let state = "What the model remembers of one stream. Copy it to save it.";
        let scratch = "Room to work in. It keeps nothing between calls, and need not be cleared.";
        let both = [
            opaque("State", state, self.facts.state_bytes),
            opaque("Scratch", scratch, self.facts.scratch_bytes),
        ];
        // Its counters are as wide as a pointer.
        let audio = self.audio_bytes.map(|bytes| Opaque {
            name: "Audio",
            doc: "One stream of sound, through the front end and the model.",
            word: 8,
            words: (self.facts.state_bytes + bytes).div_ceil(8),
        });
        both.into_iter().chain(audio)
    }

    /// Every name that the header declares.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let functions = self.functions.iter().map(|function| function.name.clone());
        let constants = self.constants.iter().map(|(name, _)| name.clone());
        let learning = self.learning.iter().flat_map(Learning::struct_names);
        functions
            .chain(constants)
            .chain(learning)
            .chain(self.facts.image_id.map(|_| format!("{}_model", self.name)))
            .chain(self.structs().map(|it| it.c_name(self.name)))
    }

    /// The symbols that the library exports, a line each.
    pub fn exports(&self) -> String {
        self.functions.iter().map(|it| format!("{0}\n{0}{1}\n", it.name, self.stamp)).collect()
    }

    /// The model's part of `lib.rs`.
    pub fn rust(&self) -> String {
        let Self { name, stamp, .. } = self;
        let checks: String = self
            .structs()
            .map(|it| it.check(name))
            .chain(self.learning.iter().map(Learning::checks))
            .collect();
        let functions: String =
            self.functions.iter().map(|it| format!("\n{}", it.rust(name))).collect();
        format!("\nmod {name};\n{checks}\nexport! {{\n    \"{stamp}\"\n{functions}}}\n")
    }

    pub fn header(&self) -> String {
        let Self { name, stamp, .. } = self;
        let define = |(name, value): &(String, String)| format!("#define {name} {value}\n");
        let rename = |function: &Function| format!("#define {0} {0}{stamp}\n", function.name);
        let declare =
            |function: &Function| format!("\n/* {} */\n{}\n", function.doc, function.c(name));
        let ranges = match self.facts.int8 {
            Some(_) if self.facts.image_id.is_none() => {
                "\n * _MIN and _MAX are what -32768 and 32768 stand for, value by value, in the integer functions."
            }
            _ => "",
        };
        let has_flash = self.learning.is_some() || self.facts.image_id.is_some();
        format!(
            r#"/* {MARK} from {file}.
 * No pointer may be null, and no two may overlap. The functions keep nothing of their own, so
 * threads and interrupt handlers may call them, each with its own state. */

{opening}
#ifdef __cplusplus
extern "C" {{
#endif

/* _INPUTS and _OUTPUTS count the values of one step, and each _SIZE those of one array.{ranges} */
{constants}
/* Only the library that was imported with this header has these symbols. */
{renames}{structs}{functions}
#ifdef __cplusplus
}}
#endif

#endif
"#,
            file = comment(&self.facts.source),
            opening = self.opening(),
            constants = self.constants.iter().map(define).collect::<String>(),
            renames = self.functions.iter().map(rename).collect::<String>(),
            structs = self
                .structs()
                .map(|it| it.typedef(name))
                .chain(has_flash.then(|| include_str!("template/flash.h").into()))
                .chain(self.learning.iter().map(Learning::types))
                .chain(self.facts.image_id.map(|_| updates::types(name)))
                .collect::<String>(),
            functions = self.functions.iter().map(declare).collect::<String>(),
        )
    }

    /// The header's guard and its `#include`s.
    fn opening(&self) -> String {
        let (name, guard) = (self.name, format!("ELMAN_{}_H", self.name.to_uppercase()));
        let needed = ["stdbool", "stdint"].into_iter().filter(|&header| header != name);
        let includes: String = needed.map(|header| format!("#include <{header}.h>\n")).collect();
        if !SYSTEM_HEADERS.split(' ').any(|header| header == name) {
            return format!("#ifndef {guard}\n#define {guard}\n\n{includes}");
        }
        format!(
            "/* This file has the name of a system header, so it gives that too. */\n\
             #pragma GCC system_header\n\
             #if __has_include_next(<{name}.h>)\n#include_next <{name}.h>\n#endif\n\n\
             {includes}\n\
             /* If <stdint.h> itself led here, its types are not there yet. */\n\
             #if defined UINT32_MAX && !defined {guard}\n#define {guard}\n"
        )
    }
}

/// A struct of the Rust module, of which C knows only the size.
struct Opaque {
    /// Its name in Rust.
    name: &'static str,
    doc: &'static str,
    /// The bytes in a word of it, which is also its alignment.
    word: usize,
    words: usize,
}

impl Opaque {
    fn c_name(&self, model: &str) -> String {
        format!("{model}_{}", self.name.to_lowercase())
    }

    fn typedef(&self, model: &str) -> String {
        let (doc, bits, words, name) = (self.doc, 8 * self.word, self.words, self.c_name(model));
        format!("\n/* {doc} */\ntypedef struct {{\n    uint{bits}_t opaque[{words}];\n}} {name};\n")
    }

    /// Rust that fails to compile unless the C struct has room for the real one.
    fn check(&self, model: &str) -> String {
        let (kind, word, bytes) =
            (format!("{model}::{}", self.name), self.word, self.word * self.words);
        format!(
            "\n// The header's `{}` has room for it.\n\
             const _: () = assert!(size_of::<{kind}>() <= {bytes} && align_of::<{kind}>() <= {word});\n",
            self.c_name(model)
        )
    }
}
