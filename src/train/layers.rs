//! The weights of the cells, the dense layer and the convolutions, as [`Parameters`].

use core::iter;

use super::parameters::{Parameters, Role, Shape, Weights, WeightsMut};
use crate::{
    Dense,
    cell::Recurrent,
    conv::{Conv, Depthwise},
    matrix::Panels,
};

impl<const G: usize, const R: usize, const C: usize> Panels<G, R, C> {
    const fn shape(role: Role) -> &'static Shape {
        match role {
            Role::Input => &Shape { role: Role::Input, gates: G, units: R, columns: C },
            Role::Recurrent => &Shape { role: Role::Recurrent, gates: G, units: R, columns: C },
            _ => &Shape { role: Role::Dense, gates: G, units: R, columns: C },
        }
    }

    fn as_weights(&self, role: Role) -> Weights<'_> {
        let values = [self.weights.as_flattened().as_flattened(), self.bias.as_flattened()];
        Weights { shape: Self::shape(role), values, unbiased: self.unbiased }
    }

    fn as_weights_mut(&mut self, role: Role) -> WeightsMut<'_> {
        let Self { weights, bias, unbiased } = self;
        let values = [weights.as_flattened_mut().as_flattened_mut(), bias.as_flattened_mut()];
        WeightsMut { shape: Self::shape(role), values, unbiased, keeps_bias: false }
    }
}

impl<const G: usize, const I: usize, const H: usize, O> Parameters for Recurrent<G, I, H, O> {
    fn weights(&self) -> impl Iterator<Item = Weights<'_>> {
        let (mut w, mut r) = (Some(&self.w), Some(&self.r));
        // Lazily, because iterators that hold their items take several times the stack.
        iter::from_fn(move || match w.take() {
            Some(w) => Some(w.as_weights(Role::Input)),
            None => Some(r.take()?.as_weights(Role::Recurrent)),
        })
    }

    fn weights_mut(&mut self) -> impl Iterator<Item = WeightsMut<'_>> {
        let (mut w, mut r) = (Some(&mut self.w), Some(&mut self.r));
        iter::from_fn(move || match w.take() {
            Some(w) => Some(w.as_weights_mut(Role::Input)),
            None => Some(r.take()?.as_weights_mut(Role::Recurrent)),
        })
    }
}

impl<const I: usize, const O: usize> Parameters for Dense<I, O> {
    fn weights(&self) -> impl Iterator<Item = Weights<'_>> {
        iter::once(&self.w).map(|w| w.as_weights(Role::Dense))
    }

    fn weights_mut(&mut self) -> impl Iterator<Item = WeightsMut<'_>> {
        iter::once(&mut self.w).map(|w| w.as_weights_mut(Role::Dense))
    }
}

impl<const I: usize, const O: usize, const H: usize, const W: usize, const G: usize>
    Conv<I, O, H, W, G>
{
    const SHAPE: &Shape = &Shape { role: Role::Conv, gates: G, units: O, columns: H * W * I };
}

impl<const I: usize, const O: usize, const H: usize, const W: usize, const G: usize> Parameters
    for Conv<I, O, H, W, G>
{
    fn weights(&self) -> impl Iterator<Item = Weights<'_>> {
        iter::once(self).map(|Self { weights, bias, unbiased, .. }| {
            let weights = weights.as_flattened().as_flattened().as_flattened().as_flattened();
            Weights {
                shape: Self::SHAPE,
                values: [weights, bias.as_flattened()],
                unbiased: *unbiased,
            }
        })
    }

    fn weights_mut(&mut self) -> impl Iterator<Item = WeightsMut<'_>> {
        iter::once(self).map(|Self { weights, bias, unbiased, .. }| {
            let taps = weights.as_flattened_mut().as_flattened_mut().as_flattened_mut();
            let values = [taps.as_flattened_mut(), bias.as_flattened_mut()];
            WeightsMut { shape: Self::SHAPE, values, unbiased, keeps_bias: false }
        })
    }
}

impl<const C: usize, const H: usize, const W: usize> Depthwise<C, H, W> {
    const SHAPE: &Shape = &Shape { role: Role::Depthwise, gates: 1, units: C, columns: H * W };
}

impl<const C: usize, const H: usize, const W: usize> Parameters for Depthwise<C, H, W> {
    fn weights(&self) -> impl Iterator<Item = Weights<'_>> {
        iter::once(self).map(|Self { weights, bias, unbiased, .. }| {
            let values = [weights.as_flattened().as_flattened(), bias];
            Weights { shape: Self::SHAPE, values, unbiased: *unbiased }
        })
    }

    fn weights_mut(&mut self) -> impl Iterator<Item = WeightsMut<'_>> {
        iter::once(self).map(|Self { weights, bias, unbiased, .. }| {
            let values = [weights.as_flattened_mut().as_flattened_mut(), bias];
            WeightsMut { shape: Self::SHAPE, values, unbiased, keeps_bias: false }
        })
    }
}
