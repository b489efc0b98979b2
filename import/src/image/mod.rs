//! Images: all the numbers of an updatable model, as they lie in a core's memory.
//!
//! The emitter decides what the fields of `Model` are, and lists them as [`Contents`]. An image is
//! those fields, with a header and a CRC. `docs/updates.md` has the format.

mod layers;
mod memory;
mod nudge;
mod numbers;

use std::fmt;

use crc::{CRC_32_ISO_HDLC, Crc};
use elman::image::layout::{self, Header};
pub use layers::int8_dense;
pub use memory::Memory;
pub use nudge::nudged;
pub use numbers::{Numbers, Origin, Stage};

use crate::error::Result;
use crate::{Error, Model, emit};

/// The cores that an image can be [packed](Model::pack) for. Their kernels order weights differently.
///
/// Firmware's `elman::int8::backend()` tells which it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Core {
    /// Cortex-M0, M0+, M3 and M23, and an M33 that is built without its DSP instructions
    #[cfg_attr(feature = "cli", value(aliases = ["m0plus", "m3", "m23"]))]
    M0,
    /// Cortex-M4 and M7, and an M33 that is built with its DSP instructions
    #[cfg_attr(feature = "cli", value(aliases = ["m7", "m33"]))]
    M4,
    /// Cortex-M55, M52 and M85, with Helium
    #[cfg_attr(feature = "cli", value(aliases = ["m52", "m85"]))]
    M55,
    /// x86 and AArch64
    Host,
    /// Any other chip, such as RISC-V
    Portable,
}

impl Core {
    fn layout(self) -> layout::Core {
        match self {
            Self::M0 => layout::Core::CortexM0,
            Self::M4 => layout::Core::CortexM4,
            Self::M55 => layout::Core::Helium,
            Self::Host => layout::Core::Host,
            Self::Portable => layout::Core::Portable,
        }
    }
}

impl fmt::Display for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What the `Model` of an updatable module holds.
#[derive(Default)]
pub struct Contents {
    /// Its fields, in order.
    pub parts: Vec<Part>,
    /// The lines of code that two models must share for one's image to suit the other.
    pub outline: Vec<String>,
    pub id: u32,
}

#[derive(Clone)]
pub enum Part {
    /// The layer that these nodes share.
    Layer(Vec<usize>),
    Numbers(Numbers, Origin),
}

pub static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

impl Contents {
    /// The memory of `model`, or the cause why one of its layers cannot be in an image.
    pub fn body(&self, model: &Model, core: layout::Core) -> Result<Vec<u8>> {
        let mut memory = Memory::writing(core);
        self.transfer(&mut model.clone(), &mut memory)?;
        Ok(memory.finish())
    }

    fn transfer(&self, model: &mut Model, memory: &mut Memory) -> Result<()> {
        let mut held = Vec::new();
        for part in self.parts.iter().cloned() {
            match part {
                Part::Layer(ids) => {
                    let nodes = &mut model.compiled.program.nodes;
                    layers::transfer(&mut nodes[ids[0]], memory)?;
                    ids[1..].iter().for_each(|&id| nodes[id].op = nodes[ids[0]].op.clone());
                }
                Part::Numbers(mut numbers, origin) => {
                    numbers.transfer(memory);
                    held.push((numbers, origin));
                }
            }
        }
        // The program has its first state as real values, so that needs the new ranges.
        held.sort_by_key(|(_, origin)| matches!(origin, Origin::Initial { .. }));
        held.into_iter().for_each(|(numbers, origin)| numbers.restore(origin, model));
        Ok(())
    }
}

impl Model {
    /// An image of all its weights, constants and ranges, for firmware on `core` whose model has the
    /// same [`image_id`](Self::image_id). Both must be [updatable](crate::Options::updatable).
    ///
    /// ```
    /// use elman_import::{Core, Options};
    ///
    /// let retrained = Options::new().updatable(true).open("../data/watch/model.onnx")?;
    /// assert!(retrained.pack(Core::M4)?.starts_with(b"ELMI"));
    /// # Ok::<(), elman_import::Error>(())
    /// ```
    pub fn pack(&self, core: Core) -> Result<Vec<u8>, Error> {
        let (contents, core) = (self.contents()?, core.layout());
        let body = contents.body(self, core)?;
        let mut image =
            [&Header::new(core, contents.id, body.len()).to_bytes()[..], &body].concat();
        image.extend(CRC.checksum(&image).to_le_bytes());
        Ok(image)
    }

    /// The `elman::image::Updatable::ID` of its generated code, and of its images.
    pub fn image_id(&self) -> Result<u32, Error> {
        Ok(self.contents()?.id)
    }

    /// For the command: whether its images suit the firmware whose generated Rust or C header is
    /// `code`.
    #[doc(hidden)]
    pub fn check_firmware(&self, code: &str) -> Result<(), Error> {
        let Contents { outline, id, .. } = self.contents()?;
        let Some(theirs) = emit::id_in(code) else {
            bail!("this is not Rust or a C header that `elman import --updatable` wrote");
        };
        let lines: Vec<&str> = code.lines().map(str::trim).collect();
        let new =
            outline.iter().find(|line| code.contains("impl Model") && !lines.contains(&&***line));
        let clue = new.map_or(String::new(), |line| format!(" It first differs in `{line:.120}`."));
        ensure!(
            id == theirs,
            "this firmware would refuse the image: its ID is {theirs:08x}, and the model's {id:08x}.{clue} \
             {SAME_ID}"
        );
        Ok(())
    }

    /// For the command: the model with the numbers of `image`, which may be for any core. It can
    /// only be run.
    #[doc(hidden)]
    pub fn with_image(mut self, image: &[u8]) -> Result<Self, Error> {
        let (contents, (found, body)) = (self.contents()?, Header::split(image)?);
        let core = found.core().unwrap_or(layout::Core::Portable);
        match Header::new(core, contents.id, contents.body(&self, core)?.len()).accept(found) {
            Err(foreign @ elman::Error::ForeignImage) => {
                bail!(
                    "{foreign}: its ID is {:08x}, and the model's {:08x}. {SAME_ID}",
                    found.id(),
                    contents.id
                )
            }
            verdict => verdict?,
        }
        contents.transfer(&mut self, &mut Memory::reading(core, body))?;
        Ok(self)
    }

    fn contents(&self) -> Result<Contents> {
        ensure!(self.updatable, "the model is not updatable: open it with `Options::updatable`");
        emit::contents(self).map_err(|error| error.at(self.path.display()))
    }
}

const SAME_ID: &str = "The two must have the same layers and sizes, the same flags (such as `--int8` \
    and `--audio`), and the same version of elman";
