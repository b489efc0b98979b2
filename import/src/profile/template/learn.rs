// What a trainable model adds. It marks three more regions, and prints a line of its own.

use core::hint::black_box;
use core::mem::MaybeUninit;

use elman::train::{Parameters, Positive, Sgd};

use crate::model::{self, Model, Trainer};
use crate::{print, print_word, watched};

static mut LEARNED: MaybeUninit<Model> = MaybeUninit::uninit();
static mut TRAINER: MaybeUninit<Trainer> = MaybeUninit::uninit();
static mut STREAM: MaybeUninit<model::State> = MaybeUninit::uninit();
static mut ROOM: model::Scratch = model::Scratch::new();

#[inline(never)]
fn learning_reset<'a>(
    learned: &'a mut MaybeUninit<Model>,
    trainer: &'a mut MaybeUninit<Trainer>,
) -> (&'a mut Model, &'a mut Trainer) {
    let learned = learned.write(const { Model::zeroed() });
    learned.copy_from(&model::MODEL);
    (learned, trainer.write(const { Trainer::new() }))
}

/// Half the sum of the squares of the logits.
fn loss(logits: &Logits, d_logits: &mut Logits) -> Result<f32, elman::Error> {
    *d_logits = *logits;
    // SAFETY: one array or several, they are so many floats with nothing between them.
    let values = unsafe { &*(&raw const *logits).cast::<[f32; model::OUTPUTS]>() };
    Ok(values.iter().map(|value| value * value).sum::<f32>() / 2.0)
}

#[inline(never)]
fn learning_window(trainer: &mut Trainer, learned: &Model, window: &[Step]) -> bool {
    learn_from(trainer, learned, window).is_ok()
}

#[inline(never)]
fn learning_update(trainer: &mut Trainer, learned: &mut Model) -> bool {
    const SGD: Sgd = Sgd::new(Positive::new(0.01).unwrap());
    SGD.update(learned, &mut trainer.gradient).is_ok()
}

#[inline(never)]
#[unsafe(link_section = ".harness.learn")]
pub fn learn() {
    // SAFETY: this runs once, and nothing else names these statics.
    let (learned, trainer, stream, room) =
        black_box(unsafe { (&mut LEARNED, &mut TRAINER, &mut STREAM, &mut ROOM) });
    // SAFETY: a step is only floats, and `WINDOW` has those of so many steps.
    let window = black_box(unsafe {
        core::slice::from_raw_parts(WINDOW.as_ptr().cast::<Step>(), model::TAPE_STEPS)
    });
    let (learned, trainer) = learning_reset(learned, trainer);
    let mut went_well = true;
    print(b"case window\n");
    watched(|| infer(learned, window, stream.write(const { model::State::new() }), room));
    print(b"case learn\n");
    let learning = watched(|| went_well &= learning_window(trainer, learned, window));
    print(b"case update\n");
    let updating = watched(|| went_well &= learning_update(trainer, learned));
    for word in [size_of::<Model>(), size_of::<Trainer>(), learning.max(updating), went_well.into()]
    {
        print_word(word as u32);
    }
    print(b"\n");
}
