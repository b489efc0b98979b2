//! What a trainable model adds for C: its weights in RAM, a trainer, optimizers and checkpoints.

use super::Access::{Read, Update, Write};
use super::{BOOL, Function, Kind, STATUS, give};
use crate::Model;
use crate::passes::differentiate::{Target, Training};

/// The Rust that all trainable models of a library share.
pub const SHARED: &str = include_str!("../template/learning.rs");

/// The unit in which C's flash is written.
const WRITE_BYTES: usize = 512;

/// The structs of which C knows only the size: the end of each name, its Rust type and its meaning.
const STRUCTS: [[&str; 3]; 4] = [
    ["model", "@::Model", "The weights that learn."],
    ["trainer", "@::Trainer", "Their gradient, and all that is needed to compute it."],
    ["velocity", "@::Model", "The state of SGD with momentum."],
    ["moments", "elman::train::Moments<@::Model>", "The state of Adam."],
];

/// The model whose module in Rust and prefix in C is `m`.
pub struct Learning<'a> {
    m: &'a str,
    model: &'a Model,
    training: &'a Training,
}

impl Function {
    fn changes_model(self) -> Self {
        self.takes_a("model", "@_model *", "&mut @::Model")
    }

    fn takes_trainer(self) -> Self {
        self.takes_a("trainer", "@_trainer *", "&mut @::Trainer")
    }
}

impl<'a> Learning<'a> {
    pub fn of(m: &'a str, model: &'a Model) -> Option<Self> {
        Some(Self { m, model, training: model.training.as_ref()? })
    }

    /// `input` is the Rust for one step's input.
    pub fn functions(&self, input: &str) -> impl Iterator<Item = Function> {
        [self.inference(input), self.gradients(), self.optimizers(), self.checkpoints()]
            .into_iter()
            .flatten()
    }

    pub fn sizes(&self) -> [(String, usize); 3] {
        let sizes = [
            ("TAPE_STEPS", self.training.choice.steps),
            ("CHECKPOINT_BYTES", self.checkpoint_bytes()),
            ("SLOT_BYTES", self.slot_bytes()),
        ];
        sizes.map(|(name, size)| (name.into(), size))
    }

    pub fn struct_names(&self) -> [String; 4] {
        STRUCTS.map(|[name, ..]| format!("{}_{name}", self.m))
    }

    /// The header's types.
    pub fn types(&self) -> String {
        let for_target = |target: Target, attribute: &str| -> String {
            let typedef = |(([_, _, doc], name), bytes): (([&str; 3], String), usize)| {
                format!(
                    "/* {doc} */\ntypedef struct {{\n    uint64_t opaque[{}]{attribute};\n}} {name};\n",
                    bytes / 8
                )
            };
            STRUCTS
                .into_iter()
                .zip(self.struct_names())
                .zip(self.bytes(target))
                .map(typedef)
                .collect()
        };
        format!(
            "{}\n#if UINTPTR_MAX == UINT32_MAX && !defined __i386__\n{}#else\n\
             /* A computer aligns weights further than malloc does. */\n{}#endif\n",
            include_str!("../template/learning.h"),
            for_target(Target::MICROCONTROLLER, ""),
            for_target(
                Target::COMPUTER,
                &format!(" __attribute__((aligned({})))", Target::COMPUTER.align)
            ),
        )
    }

    /// Rust that fails to compile unless the header's structs have room for the real ones.
    pub fn checks(&self) -> String {
        let for_target = |target: Target| -> String {
            let check = |([_, kind, _], bytes): ([&str; 3], usize)| {
                let (kind, align) = (kind.replace('@', self.m), target.align);
                format!(
                    "    assert!(size_of::<{kind}>() <= {bytes} && align_of::<{kind}>() <= {align});\n"
                )
            };
            STRUCTS.into_iter().zip(self.bytes(target)).map(check).collect()
        };
        format!(
            "\n// The header's structs for learning have room.\n\
             const _: () = if cfg!(all(target_pointer_width = \"32\", not(target_arch = \"x86\"))) {{\n{}}} else {{\n{}}};\n",
            for_target(Target::MICROCONTROLLER),
            for_target(Target::COMPUTER),
        )
    }

    /// The size of each of [`STRUCTS`].
    fn bytes(&self, target: Target) -> [usize; 4] {
        let footprint = self.training.footprint(self.model, target);
        let moments = 2 * footprint.model + size_of::<[f32; 2]>();
        [footprint.model, footprint.trainer(), footprint.model, moments]
            .map(|bytes| bytes.next_multiple_of(target.align))
    }

    fn checkpoint_bytes(&self) -> usize {
        self.training.checkpoint_bytes(&self.model.compiled.program)
    }

    fn slot_bytes(&self) -> usize {
        self.checkpoint_bytes().next_multiple_of(WRITE_BYTES)
    }

    fn function(&self, name: &str, doc: &str) -> Function {
        Function::new(self.m, name, doc)
    }

    fn inference(&self, input: &str) -> Vec<Function> {
        let (m, inputs, outputs) = (self.m, self.model.inputs(), self.model.outputs());
        let mut functions = vec![
            self.function(
                "model_reset",
                "Gives `model` the factory weights. Call it before any other use.",
            )
            .takes_a("model", "@_model *", "&mut MaybeUninit<@::Model>")
            .runs([format!(
                "model.write(const {{ {m}::Model::zeroed() }}).copy_from(&{m}::MODEL);"
            )]),
        ];
        for (with, scratch) in [("", ""), ("_with", ", scratch")] {
            let twin = |name: &str, access| {
                let doc = format!("{m}_{name}{with}, with the weights of `model`.");
                let function = self.function(&format!("model_{name}{with}"), &doc);
                function.reads_model().takes("state", Kind::State, access)
            };
            let mut twins = vec![
                twin("step", Update)
                    .takes_ports("input", &inputs, Read)
                    .runs([format!("model.step{with}({input}, state{scratch});")]),
                twin("output", Read)
                    .takes_ports("output", &outputs, Write)
                    .runs(give(&outputs, &format!("model.output{with}(state{scratch})"))),
            ];
            let flush =
                twin("flush", Update).returns(BOOL, format!("model.flush{with}(state{scratch})"));
            twins.extend(self.model.is_timed().then_some(flush));
            functions.extend(twins.into_iter().map(|function| match with {
                "" => function,
                _ => function.takes("scratch", Kind::Scratch, Update),
            }));
        }
        functions
    }

    fn gradients(&self) -> Vec<Function> {
        let (m, Model { program, compiled, .. }) = (self.m, self.model);
        let window =
            if program.inputs.len() > 1 { "Items<@::Inputs>" } else { "Items<[f32; @::INPUTS]>" };
        let loss =
            if program.outputs.len() > 1 { "Loss<@::Outputs>" } else { "Loss<[f32; @::OUTPUTS]>" };
        let start = |name: &str, doc: &str| {
            let function = self.function(name, doc).takes_trainer().reads_model();
            function.takes_a("window", "const float *", window).takes_a("steps", "uint32_t ", "u32")
        };
        let end = |function: Function, method: &str, arguments: &str| {
            let call = format!("trainer.{method}(model, window.first(steps), {arguments})");
            function
                .takes_a("loss", "float *", "&mut MaybeUninit<f32>")
                .returns(STATUS, format!("Status::of_learning({call}, loss)"))
        };
        let with_loss = |function: Function| {
            function.takes_a("function", "elman_loss *", loss).takes_a(
                "context",
                "void *",
                "*mut c_void",
            )
        };
        let at_each = "|position, y, d| Ok(function(context, position as u32, y, d))";

        let mut functions = vec![
            self.function(
                "trainer_reset",
                "Makes the gradient zero. Call it before any other use.",
            )
            .takes_a("trainer", "@_trainer *", "&mut MaybeUninit<@::Trainer>")
            .runs([format!("trainer.write(const {{ {m}::Trainer::new() }});")]),
        ];
        let doc = "Adds the gradient of a loss after the last step, and gives that `loss`. `window` has\n \
                   * _INPUTS values for each step. `function` is called once, with a position of 0.";
        let once = "|y, d| Ok(function(context, 0, y, d))";
        functions.push(end(with_loss(start("learn_with", doc)), "learn_with", once));
        if self.training.classifies(&compiled.program) {
            let function = start("learn", "The same for the cross-entropy of the class `label`.");
            functions.push(end(
                function.takes_a("label", "uint32_t ", "u32"),
                "learn",
                "label as usize",
            ));
        }
        if self.training.learns_each {
            let doc = "Adds the gradient of a loss at every step that brings an output, in no set order.\n \
                       * The position is the step. It goes on from `state`, and gives the losses' sum.";
            let function = with_loss(start("learn_each", doc).takes("state", Kind::State, Update));
            functions.push(end(function, "learn_each", &format!("state, {at_each}")));
        }
        if self.training.learns_each && self.model.is_timed() {
            let doc = "The same from a new state, and to the end of the flush. The position counts outputs.";
            functions.push(end(with_loss(start("learn_frames", doc)), "learn_frames", at_each));
        }
        functions
    }

    fn optimizers(&self) -> Vec<Function> {
        let zeroed = format!("{}::Model::zeroed()", self.m);
        let start = |name: &str, doc: &str| {
            let function = self.function(name, doc).changes_model().takes_trainer();
            function.takes_a("optimizer", "const elman_optimizer *", "&Optimizer")
        };
        let update = |name: &str, state: &str| {
            let update = format!("it.update(model, &mut trainer.gradient{state})");
            format!("optimizer.{name}().map_or(Status::BadOptimizer, |it| Status::of({update}))")
        };
        let reset = "Call it before the first update, and when the weights are replaced.";
        vec![
            start("sgd", "Updates the weights by the trainer's gradient, and makes that zero.")
                .returns(STATUS, update("sgd", "")),
            start("momentum", "The same with momentum.")
                .takes_a("velocity", "@_velocity *", "&mut @::Model")
                .returns(STATUS, update("momentum", ", velocity")),
            self.function("velocity_reset", reset)
                .takes_a("velocity", "@_velocity *", "&mut MaybeUninit<@::Model>")
                .runs([format!("velocity.write(const {{ {zeroed} }});")]),
            start("adam", "The same by Adam.")
                .takes_a("moments", "@_moments *", "&mut elman::train::Moments<@::Model>")
                .returns(STATUS, update("adam", ", moments")),
            self.function("moments_reset", reset)
                .takes_a(
                    "moments",
                    "@_moments *",
                    "&mut MaybeUninit<elman::train::Moments<@::Model>>",
                )
                .runs([format!(
                    "moments.write(const {{ elman::train::Moments::new({zeroed}, {zeroed}) }});"
                )]),
        ]
    }

    fn checkpoints(&self) -> Vec<Function> {
        let with_flash = Function::takes_flash;
        let on_slots =
            |work: &str| format!("flash.with::<{}>(|slots, flash| {work})", self.slot_bytes());
        let load = "Loads the latest checkpoint that is whole. After ELMAN_FLASH_FAULT the model may be part\n \
                    * loaded: load again, or reset it. Any other error leaves it as it was.";
        let wipe = "Erases the slot that `offset` lies in, and reads nothing: for when a read there faults.";
        vec![
            with_flash(
                self.function(
                    "save",
                    "Saves a checkpoint. A power cut leaves it or the one before.",
                )
                .reads_model(),
            )
            .returns(STATUS, on_slots("Status::of(slots.save(flash, model))")),
            with_flash(self.function("load", load).changes_model())
                .returns(STATUS, on_slots("Status::of_load(slots.load_with_status(flash, model))")),
            with_flash(self.function("erase", "Forgets both checkpoints."))
                .returns(STATUS, on_slots("Status::of(slots.erase(flash))")),
            with_flash(self.function("wipe_slot", wipe))
                .takes_a("offset", "uint32_t ", "u32")
                .returns(
                    STATUS,
                    on_slots("Status::of(slots.wipe_slot(flash, flash.inner(offset)))"),
                ),
            self.function("to_bytes", "Writes a checkpoint to RAM. It has _CHECKPOINT_BYTES.")
                .reads_model()
                .takes_a("bytes", "uint8_t *", "*mut u8")
                .runs([
                    format!(
                        "for (at, byte) in (0..{}).zip(elman::train::checkpoint::bytes(model)) {{",
                        self.checkpoint_bytes()
                    ),
                    "    // SAFETY: the header asks for room for so many bytes.".into(),
                    "    unsafe { bytes.add(at).write(byte) };".into(),
                    "}".into(),
                ]),
            self.function(
                "from_bytes",
                "Loads the checkpoint at the start of `count` bytes. An error changes nothing.",
            )
            .changes_model()
            .takes_a("bytes", "const uint8_t *", "Items<u8>")
            .takes_a("count", "uint32_t ", "u32")
            .returns(
                STATUS,
                "Status::of(elman::train::checkpoint::load(model, bytes.first(count)))".into(),
            ),
        ]
    }
}
