// What the functions of trainable models share. The headers say what each type means.

use elman::train::checkpoint::{Loaded, Slots};
use elman::train::{Adam, Fraction, Momentum, Parameters, Positive, Sgd};

impl Status {
    fn of_learning(result: Result<f32, Error>, loss: &mut MaybeUninit<f32>) -> Self {
        Self::of(result.map(|value| loss.write(value)))
    }

    fn of_load(result: Result<Loaded, Error>) -> Self {
        if let Ok(Loaded::Fallback(_)) = result { Self::Fallback } else { Self::of(result) }
    }
}

/// `elman_loss`, for the model's type of output. That is floats with nothing between them.
type Loss<Y> = extern "C" fn(*mut c_void, u32, &Y, &mut Y) -> f32;

/// `elman_optimizer`.
#[repr(C)]
struct Optimizer {
    rate: f32,
    weight_decay: f32,
    clip: f32,
    batch: u32,
    momentum: f32,
    beta2: f32,
    epsilon: f32,
}

/// `$kind` with the settings that all optimizers have. It returns `None` if one is out of range.
macro_rules! with_settings {
    ($kind:ident, $it:ident) => {{
        let optional =
            |value| if value == 0.0 { Some(None) } else { Positive::new(value).map(Some) };
        let plain = $kind::new(Positive::new($it.rate)?).clip(optional($it.clip)?);
        let plain = plain.batch($it.batch as usize);
        optional($it.weight_decay)?.map_or(plain, |decay| plain.weight_decay(decay))
    }};
}

impl Optimizer {
    fn sgd(&self) -> Option<Sgd> {
        Some(with_settings!(Sgd, self))
    }

    fn momentum(&self) -> Option<Momentum> {
        Some(self.sgd()?.momentum(Fraction::new(self.momentum)?))
    }

    fn adam(&self) -> Option<Adam> {
        let adam = with_settings!(Adam, self).epsilon(Positive::new(self.epsilon)?);
        Some(adam.betas(Fraction::new(self.momentum)?, Fraction::new(self.beta2)?))
    }
}

impl Flash {
    /// Has `work` use the two slots, of which a checkpoint needs the first `SLOT` bytes.
    fn with<const SLOT: u32>(
        &self,
        work: impl FnOnce(Slots, &mut Driver<'_, SLOT>) -> Status,
    ) -> Status {
        self.driver(SLOT).map_or(Status::BadSlots, |mut it| work(Slots::new(0..2 * SLOT), &mut it))
    }
}
