//! Brings what a device has learned back to the host: into a model, and from there into its file.

mod checkpoint;
mod export;
mod matrices;

use std::path::Path;

use self::checkpoint::{Checkpoint, Dump};
use crate::error::Result;
use crate::ops::Op;
use crate::passes::differentiate::{Choice, Layers};
use crate::{Model, files, identity, passes, read};

/// `model`, with the weights that a device would load from the file at `path`. That is a checkpoint,
/// or a dump of both its slots.
///
/// Unless `model` is trainable, the layers that learned are taken to be the last that fit.
pub fn load(mut model: Model, path: &Path) -> Result<Model> {
    let bytes = read::bytes(path)?;
    let (layers, ops) = learned(&mut model, &bytes).map_err(|error| error.at(path.display()))?;
    let mut compiled = model.compiled.program.clone();
    for (nodes, op) in layers.iter().zip(ops) {
        // What learns is compiled as it is.
        let factory = &model.program.nodes[nodes[0]].op;
        let pairs = compiled.nodes.iter_mut().zip(&model.compiled.program.nodes);
        pairs.filter(|(_, old)| old.op == *factory).for_each(|(new, _)| new.op = op.clone());
        nodes.iter().for_each(|&id| model.program.nodes[id].op = op.clone());
    }
    model.compiled.program = compiled;
    if model.training.is_none() {
        let optimised = passes::optimise(&model.program, &mut model.log)?;
        model.compiled = passes::compile(optimised, &mut model.log)?;
    }
    Ok(model)
}

/// Writes the file of `model` to `path`, with the weights that the model has now. Gives how many of
/// the file's values that changed. Only with `force` does it replace another file.
pub fn export(model: &Model, path: &Path, force: bool) -> Result<usize> {
    let (file, changed) = export::file(model).map_err(|error| error.at(model.path.display()))?;
    let (files, sources) = ([(path.to_owned(), file)], model.files.iter().collect::<Vec<_>>());
    files::check_places(&files, &sources)?;
    // Nothing tells an earlier export from a model of the user's.
    let is_empty = !path.metadata().is_ok_and(|old| old.len() > 0);
    ensure!(
        force || is_empty || files::holds(path, &files[0].1),
        "will not write over {}, which holds something else. Choose another place, or give `--force`",
        path.display()
    );
    files::replace_all(&files, &sources).map(|()| changed)
}

/// The nodes of each layer that learned, and what it is now.
fn learned(model: &mut Model, bytes: &[u8]) -> Result<(Vec<Vec<usize>>, Vec<Op>)> {
    let Dump { checkpoints, has_damage } = Dump::new(bytes)?;
    let all = match &model.training {
        Some(training) => training.choice.layers.clone(),
        None => {
            ensure!(
                model.summary.is_none(),
                "say which layers of the int8 model learned, with the `--trainable` of its import"
            );
            Choice::new(&model.program, Layers::Last(None), [None; 2])?.layers
        }
    };
    let starts = 0..if model.training.is_some() { 1 } else { all.len() };
    let load = |checkpoint: &Checkpoint| {
        let mut tails = starts.clone().map(|start| &all[start..]);
        let Some(layers) = tails.find(|layers| belongs(checkpoint, model, layers)) else {
            checkpoint.check_version()?;
            bail!(
                "this checkpoint is of another model, or of other layers of it. Give the file that \
                 the firmware was imported from, with the same options and `--trainable`"
            );
        };
        let ops = layers.iter().map(|nodes| &model.program.nodes[nodes[0]].op);
        Ok((layers.to_vec(), matrices::read(ops, checkpoint.body()?)?))
    };
    let loads = checkpoints.iter().map(load).reduce(|latest: Result<_>, other| match other {
        Ok(_) => latest.or(other),
        Err(_) => latest,
    });
    let loaded = loads.expect("a dump has a checkpoint")?;
    model.notes.extend(has_damage.then(|| {
        "one slot of the checkpoint's flash fails its CRC, so the other is taken, as the device \
         would. The damaged one may have been the later"
            .into()
    }));
    Ok(loaded)
}

/// Whether the firmware that saved `checkpoint` was `model`, with these `layers` learning.
fn belongs(checkpoint: &Checkpoint, model: &Model, layers: &[Vec<usize>]) -> bool {
    let ops = layers.iter().map(|nodes| &model.program.nodes[nodes[0]].op);
    let shapes: Vec<_> = ops.flat_map(matrices::shapes).collect();
    let ids = || identity::checkpoint_ids(model.structure, &model.program, &layers.concat());
    checkpoint.has_room_for(&shapes) && ids().into_iter().any(|id| checkpoint.is_of(id, &shapes))
}
