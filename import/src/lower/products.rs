//! Matrix products: dense layers, and products of two signals.

use std::collections::HashMap;
use std::rc::Rc;

use super::arithmetic::weights;
use super::{Call, Lowering, Need};
use crate::error::{Result, quoted};
use crate::ops::{Binary, Dense, Floats, MatMul, Op};
use crate::program::Lane;
use crate::tensor::{Tensor, When, broadcast_shape};

/// Matrices that were converted already, by address and layout: unrolled steps repeat them.
pub type Matrices = HashMap<(*const Lane, usize), (Rc<[Lane]>, Floats)>;

const MISMATCH: &str = "its inputs' shapes do not match";

impl Lowering<'_> {
    /// `a` times `b`, or times the transpose of `b`.
    pub(super) fn matmul(&mut self, a: &Tensor, b: &Tensor, transposed: bool) -> Result<Tensor> {
        ensure!(a.rank() > 0 && b.rank() > 0, "it multiplies a scalar");
        // A vector is a matrix of one row or column, which the result then lacks.
        if a.rank() == 1 || b.rank() == 1 {
            let (rows, columns) = match a.rank() {
                1 => (self.reshaped(a, vec![1, a.shape[0]])?, b.clone()),
                _ => (a.clone(), self.reshaped(b, vec![b.shape[0], 1])?),
            };
            let product = self.matmul(&rows, &columns, transposed)?;
            let added = product.rank() - if a.rank() == 1 && b.rank() > 1 { 2 } else { 1 };
            return self.reshaped(&product, super::layout::without(&product.shape, &[added]));
        }
        let is_weights = |x: &Tensor| {
            x.when == When::Always && x.shape[..x.rank() - 2].iter().all(|&length| length == 1)
        };
        if is_weights(b) {
            return self.dense(a, b, transposed);
        }
        let b = if transposed { flipped(b)? } else { b.clone() };
        if is_weights(a) {
            // Weights on the left: W x is the transpose of xᵀ Wᵀ.
            return flipped(&self.dense(&flipped(&b)?, a, true)?);
        }
        self.product(a, &b)
    }

    fn dense(&mut self, a: &Tensor, b: &Tensor, transposed: bool) -> Result<Tensor> {
        let (inputs, outputs) = (b.shape[b.rank() - 2], b.shape[b.rank() - 1]);
        let (inputs, outputs) = if transposed { (outputs, inputs) } else { (inputs, outputs) };
        let last = a.rank() - 1;
        if a.time_on(last).is_some() {
            self.seen.dense_across |= !self.seen.cell_after;
            let cause =
                "it weighs each position in time differently, as a layer after Flatten does";
            return Err(self.needs_window(Need::Operator, cause));
        }
        let weights = self.matrix(b, outputs, transposed)?;
        ensure!(a.shape[last] == inputs && !weights.is_empty(), "{MISMATCH}");
        let shape = [&a.shape[..last], &[outputs]].concat();
        self.allocate(&shape, a.when)?;
        let dense = Op::Dense(Dense { inputs, weights, bias: None });
        let lanes = self.builder.apply(dense, vec![a.lanes()?.to_vec()])?;
        let added = vec![1; b.rank().saturating_sub(a.rank())];
        self.reshaped(&Tensor::new(shape.clone(), a.when, lanes), [added, shape].concat())
    }

    /// The weights in `b`, with a row for each output.
    fn matrix(&mut self, b: &Tensor, outputs: usize, transposed: bool) -> Result<Floats> {
        let lanes = b.lanes()?;
        let key = (Rc::as_ptr(lanes).cast(), if transposed { 0 } else { outputs });
        if let Some((_, matrix)) = self.matrices.get(&key) {
            return Ok(matrix.clone());
        }
        self.builder.spend(b.len())?;
        let mut matrix = weights(b)?;
        if !transposed {
            let column = |output| matrix.iter().skip(output).step_by(outputs).copied();
            matrix = (0..outputs).flat_map(column).collect();
        }
        // The lanes are kept so that their address stays theirs.
        self.matrices.insert(key, (lanes.clone(), matrix.clone()));
        Ok(matrix)
    }

    /// The product of two batches of matrices.
    fn product(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let ((a_batch, &[m, k]), (b_batch, &[rows, n])) = (matrices(a), matrices(b));
        ensure!(k == rows, "{MISMATCH}");
        if [a, b].iter().any(|x| x.time().is_some_and(|time| time.axis + 2 >= x.rank())) {
            let cause = "it multiplies signals across time, as attention does";
            return Err(self.needs_window(Need::Layer, cause));
        }
        let batch = broadcast_shape(a_batch, b_batch)?;
        let (operands, when) = self.together(&[a, b], batch.len() + 2)?;
        let shape = |matrix: [usize; 2]| [&batch[..], &matrix].concat();
        for matrix in [[m, k], [k, n], [m, n]] {
            self.allocate(&shape(matrix), when)?;
        }
        let a = operands[0].broadcast(&shape([m, k]), when)?;
        let b = operands[1].broadcast(&shape([k, n]), when)?;
        // Either order of the second will do, so it is taken as it lies.
        let by_columns = flipped(&b)?;
        let runs = |x: &Tensor| Ok(x.lanes()?.chunk_by(|a, b| a.index() + 1 == b.index()).count());
        let runs: [Result<usize>; 2] = [runs(&by_columns), runs(&b)];
        let transposed = runs[0].clone()? < runs[1].clone()?;
        let args =
            vec![a.lanes()?.to_vec(), if transposed { by_columns } else { b }.lanes()?.to_vec()];
        ensure!(m * k * n > 0, "its input is empty");
        let lanes =
            self.builder.apply(Op::MatMul(MatMul { sizes: [m, k, n], transposed }), args)?;
        Ok(Tensor::new(shape([m, n]), when, lanes))
    }

    pub(super) fn gemm(&mut self, call: &Call) -> Result<Tensor> {
        let (node, mut a, b) = (call.node, call.input(0)?.clone(), call.input(1)?);
        ensure!(a.rank() == 2 && b.rank() == 2, "its inputs are not matrices");
        if node.flag("transA", false)? {
            self.builder.spend(a.len())?;
            a = flipped(&a)?;
        }
        let product = self.matmul(&a, b, node.flag("transB", false)?)?;
        let product = self.scalar(Binary::Mul, &product, node.float("alpha")?.unwrap_or(1.0))?;
        let Some(bias) = call.optional(2) else { return Ok(product) };
        let bias = self.scalar(Binary::Mul, bias, node.float("beta")?.unwrap_or(1.0))?;
        self.zip(Binary::Add, &product, &bias)
    }

    /// Einsum of one or two operands, as sums, transposes and a batched product.
    pub(super) fn einsum(&mut self, call: &Call) -> Result<Tensor> {
        let equation = call.node.text("equation")?.ok_or_else(|| error!("it has no equation"))?;
        let operands = call.all()?;
        let (mut labels, result) = parse(equation, &operands).ok_or_else(|| {
            error!("its equation {} is not a product of its inputs", quoted(equation))
        })?;
        // An axis that only one operand has, and the result lacks, is summed first.
        let mut operands: Vec<Tensor> = operands.into_iter().cloned().collect();
        for own in 0..operands.len() {
            let all = labels.concat();
            let is_alone = |label: &u8| {
                !result.contains(label) && all.iter().filter(|l| *l == label).count() == 1
            };
            let axes: Vec<usize> =
                (0..labels[own].len()).filter(|&axis| is_alone(&labels[own][axis])).collect();
            let sum = self.fold_axes(Binary::Add, false, &operands[own], &axes)?;
            operands[own] = self.reshaped(&sum, super::layout::without(&sum.shape, &axes))?;
            labels[own].retain(|label| !is_alone(label));
        }
        let order = |from: &[u8], to: &[u8]| -> Vec<usize> {
            to.iter().filter_map(|label| from.iter().position(|other| other == label)).collect()
        };
        let ([a, b], [of_a, of_b]) = (&operands[..], &labels[..]) else {
            return operands[0].transpose(&order(&labels[0], &result));
        };
        let (summed, shared): (Vec<u8>, Vec<u8>) = of_a
            .iter()
            .filter(|label| of_b.contains(label))
            .partition(|label| !result.contains(label));
        let only = |ours: &[u8], theirs: &[u8]| -> Vec<u8> {
            ours.iter().copied().filter(|label| !theirs.contains(label)).collect()
        };
        // Time goes with the batch, so that it need not merge with the rows.
        let time = |x: &Tensor, labels: &[u8]| x.time().map(|time| labels[time.axis]);
        let timed = [time(a, of_a), time(b, of_b)]
            .into_iter()
            .flatten()
            .filter(|label| result.contains(label));
        let mut batch = shared;
        batch.extend(only(&timed.collect::<Vec<_>>(), &batch));
        let (rows, columns) = (only(&only(of_a, of_b), &batch), only(&only(of_b, of_a), &batch));

        let length = |x: &Tensor, labels: &[u8], label: &u8| {
            labels.iter().position(|l| l == label).map_or(1, |axis| x.shape[axis])
        };
        let mut as_matrices = |x: &Tensor, labels: &[u8], sides: [&[u8]; 2]| {
            let sorted = x.transpose(&order(labels, &[&batch, sides[0], sides[1]].concat()))?;
            let batch = batch.iter().map(|label| length(x, labels, label));
            let sides =
                sides.map(|side| side.iter().map(|label| length(x, labels, label)).product());
            self.reshaped(&sorted, batch.chain(sides).collect())
        };
        let (left, right) =
            (as_matrices(a, of_a, [&rows, &summed])?, as_matrices(b, of_b, [&summed, &columns])?);
        let product = self.matmul(&left, &right, false)?;
        let all = [&batch[..], &rows, &columns].concat();
        let shape =
            all.iter().map(|label| length(a, of_a, label).max(length(b, of_b, label))).collect();
        self.reshaped(&product, shape)?.transpose(&order(&all, &result))
    }
}

/// The labels of each operand's axes and of the result's. An ellipsis becomes digits.
fn parse(equation: &str, operands: &[&Tensor]) -> Option<(Vec<Vec<u8>>, Vec<u8>)> {
    let equation = equation.replace(' ', "");
    let (terms, result) =
        equation.split_once("->").map_or((&*equation, None), |(a, b)| (a, Some(b)));
    let expand = |term: &str, hidden: usize| {
        let labels =
            term.replacen("...", "76543210".get(8usize.checked_sub(hidden)?..)?, 1).into_bytes();
        let is_new =
            |at: usize| labels[at].is_ascii_alphanumeric() && !labels[..at].contains(&labels[at]);
        (0..labels.len()).all(is_new).then(|| labels.clone())
    };
    let of = |(term, x): (&str, &&Tensor)| {
        expand(term, (x.rank() + 3).saturating_sub(term.len()).min(8))
            .filter(|labels| labels.len() == x.rank())
    };
    (terms.split(',').count() == operands.len()).then_some(())?;
    let labels: Vec<Vec<u8>> = terms.split(',').zip(operands).map(of).collect::<Option<_>>()?;
    let all = labels.concat();
    let hidden =
        labels.iter().map(|labels| labels.iter().filter(|l| l.is_ascii_digit()).count()).max()?;
    let result = match result {
        Some(result) => expand(result, hidden)?,
        None => {
            let once = |label: &u8| all.iter().filter(|other| *other == label).count() == 1;
            let letters = (b'A'..=b'z').filter(once);
            expand("...", hidden)?.into_iter().chain(letters).collect()
        }
    };
    result.iter().all(|label| all.contains(label)).then_some((labels, result))
}

/// The batch's axes of `x`, and the last two.
fn matrices(x: &Tensor) -> (&[usize], &[usize; 2]) {
    x.shape.split_last_chunk().expect("vectors have been made matrices")
}

/// `x` with its last two axes exchanged.
fn flipped(x: &Tensor) -> Result<Tensor> {
    let mut order: Vec<usize> = (0..x.rank()).collect();
    order[x.rank().saturating_sub(2)..].reverse();
    x.transpose(&order)
}
