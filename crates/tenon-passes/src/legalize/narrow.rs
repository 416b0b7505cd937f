//! Turns all 64-bit integers into 32-bit ones, at the inputs and outputs too, for a target that has none.

use tenon_ir::{DType, Graph, Op, Result, Tensor, Value, error};

pub(super) fn narrow_integers(graph: Graph) -> Result<Graph> {
    let mut b = tenon_eval::builder();
    let narrow = |dtype| if dtype == DType::I64 { DType::I32 } else { dtype };
    let mut input = |&old: &Value| b.input(tenon_ir::Type { dtype: narrow(graph.dtype(old)), ..graph.ty(old).clone() });
    let inputs = graph.inputs().iter().map(&mut input).collect::<Result<Vec<_>>>()?;
    let outputs = b.inline_with(graph, &inputs, &mut |b, site| {
        let mut op = site.op.clone();
        match &mut op {
            // A quantized one is a bias, which the kernel reads as it is.
            Op::Constant(tensor) if tensor.dtype() == DType::I64 && tensor.quant().is_none() => {
                *tensor = narrowed(tensor)?
            }
            Op::Cast(dtype) | Op::Dims { dtype, .. } | Op::Iota { dtype, .. } | Op::ArgReduce { dtype, .. } => {
                *dtype = narrow(*dtype);
            }
            // Its positions are wide whatever its operand is.
            Op::NonZero => {
                let positions = b.emit(op, site.inputs)?;
                return Ok(Some(vec![b.cast(positions, DType::I32)?]));
            }
            _ => return Ok(None),
        }
        b.emit_all(op, site.inputs).map(Some)
    })?;
    b.finish(&outputs)
}

/// The ends of the range stand for "no bound", and still do afterwards.
fn narrowed(tensor: &Tensor) -> Result<Tensor> {
    let narrow = |number: i64| match number {
        i64::MAX => Ok(i32::MAX),
        _ if number <= -i64::MAX => Ok(i32::MIN),
        _ => number.try_into().map_err(|_| error!("the target has only 32-bit integers, and {number} is none")),
    };
    Tensor::try_new(tensor.shape(), tensor.iter().map(narrow).collect::<Result<Vec<i32>>>()?)
}
