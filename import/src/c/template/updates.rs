
// What the functions of updatable models share. The headers say what each type means.

use elman::image::Updatable;

/// How far apart the library takes the two slots to be. The driver knows their true size.
const IMAGE_SLOT: u32 = 1 << 30;

fn open_image<M: Updatable>(model: &mut MaybeUninit<*const M>, bytes: &[u8], built_in: &M) -> Status {
    let opened = elman::image::open(bytes);
    model.write(opened.unwrap_or(built_in));
    Status::of(opened)
}

#[allow(dead_code)]
fn write_ends<const N: usize>(
    ranges: impl Iterator<Item = elman::int8::Range>,
    min: &mut MaybeUninit<[f32; N]>,
    max: &mut MaybeUninit<[f32; N]>,
) {
    let ends = min.write([0.0; N]).iter_mut().zip(max.write([0.0; N]));
    ends.zip(ranges).for_each(|((min, max), range)| (*min, *max) = (range.min(), range.max()));
}

/// `elman_stored`.
#[repr(C)]
struct Stored {
    start: u32,
    count: u32,
    inner: elman::image::Stored,
}

impl Flash {
    fn images<T>(
        &self,
        work: impl FnOnce(elman::image::Slots, &mut Driver<'_, IMAGE_SLOT>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        work(elman::image::Slots::new(0..2 * IMAGE_SLOT), &mut self.driver(0)?)
    }

    /// Tells C of the image that `work` gives.
    fn find(
        &self,
        stored: &mut MaybeUninit<Stored>,
        work: impl FnOnce(elman::image::Slots, &mut Driver<'_, IMAGE_SLOT>) -> Result<elman::image::Stored, Error>,
    ) -> Status {
        Status::of(self.images(|slots, flash| {
            let inner = work(slots, flash)?;
            let (start, count) = (flash.outer(inner.range().start), inner.range().len() as u32);
            stored.write(Stored { start, count, inner });
            Ok(())
        }))
    }
}

/// `elman_download`.
struct Download {
    inner: Result<elman::image::Download, Error>,
    /// The bytes of the slot that are taken.
    used: usize,
}

const _: () = assert!(size_of::<Download>() <= 768 && align_of::<Download>() <= 8);

impl Download {
    fn start<M: Updatable>(place: &mut MaybeUninit<Self>, flash: &Flash, running: Option<&Stored>) -> Status {
        let inner = Self::check_room(flash, WRITE_BYTES + elman::image::size::<M>()).and_then(|()| {
            flash.images(|slots, flash| slots.download::<M>(flash, running.map(|it| it.inner)))
        });
        // The slot's record takes one unit.
        Status::of(place.write(Self { inner, used: WRITE_BYTES }).get())
    }

    fn write(&mut self, flash: &Flash, bytes: &[u8]) -> Status {
        self.used = self.used.saturating_add(bytes.len());
        if let (Ok(_), Err(full)) = (&self.inner, Self::check_room(flash, self.used)) {
            self.inner = Err(full);
        }
        Status::of(flash.images(|_, flash| self.get()?.write(flash, bytes)))
    }

    fn get(&mut self) -> Result<&mut elman::image::Download, Error> {
        self.inner.as_mut().map_err(|error| *error)
    }

    fn check_room(flash: &Flash, needed: usize) -> Result<(), Error> {
        let found = flash.slot_bytes as usize / WRITE_BYTES * WRITE_BYTES;
        if needed <= found { Ok(()) } else { Err(Error::SlotSize { needed, found }) }
    }
}
