//! Tensors from nothing, and the integers that are known only at run time.

use tenon_ir::op::Distribution;
use tenon_ir::{DType, Dim, DimOp, DimView, Node, Result, Tensor, error};

use super::Scope;
use super::scalar::store;
use crate::layer::Layer;
use crate::library::Kernel;
use crate::syntax::{self, code};

impl Scope<'_> {
    /// An `int64_t` expression for a dim.
    pub(super) fn dim(&self, layer: &mut Layer, dim: &Dim) -> Result<String> {
        layer.uses(Kernel::Integer);
        Ok(match dim.view() {
            DimView::Known(value) => syntax::integer(value),
            DimView::Symbol(symbol) => {
                let view =
                    self.shared.symbols.get(&symbol).ok_or_else(|| error!("the size {dim} has no value in C"))?;
                let name = layer.new_name("size");
                layer.read(&name, view);
                format!("(int64_t)*{name}")
            }
            DimView::Apply(op, a, b) => {
                let (left, right) = (self.dim(layer, &a)?, self.dim(layer, &b)?);
                if op == DimOp::FloorDiv && b.known().is_none_or(|divisor| divisor == 0) {
                    layer.fail_if(&format!("{right} == 0"), "TN_DIVISION_BY_ZERO");
                }
                format!("tn_int_{}({left}, {right})", if op == DimOp::FloorDiv { "floor_div" } else { op.name() })
            }
        })
    }

    pub(super) fn dims(&mut self, node: &Node, values: &[Dim]) -> Result<()> {
        let y = self.dense_result(node.outputs[0]);
        let mut layer = Layer::new("dims", &[]);
        layer.write("y", &y);
        for (at, dim) in values.iter().enumerate() {
            let value = self.dim(&mut layer, dim)?;
            store(&mut layer, y.dtype, &at.to_string(), &value);
        }
        self.call(layer);
        Ok(())
    }

    pub(super) fn iota(&mut self, node: &Node) {
        let y = self.dense_result(node.outputs[0]);
        let mut layer = Layer::new("iota", &[]);
        layer.write("y", &y);
        layer.repeat("i", y.len());
        store(&mut layer, y.dtype, "i", "i");
        self.call(layer);
    }

    pub(super) fn random(&mut self, node: &Node, distribution: Distribution, seed: u64) {
        let (y, counter) = (self.dense_result(node.outputs[0]), self.state(Tensor::from_i64s(DType::I64, [], [0])));
        let mut layer = Layer::new("random", &[Kernel::Random]);
        layer.write("y", &y);
        layer.write("counter", &counter);
        // Two nodes with one seed still give different numbers.
        let seed = seed ^ (self.shared.initial_states.len() as u64) << 32;
        code!(
            layer,
            "tn_random({}, UINT64_C({seed}), {}, counter, y);",
            u8::from(distribution == Distribution::Normal),
            y.len()
        );
        self.call(layer);
    }
}
