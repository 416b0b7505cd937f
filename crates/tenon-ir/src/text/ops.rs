//! The attributes of each op.

use super::attributes::{parse_field, print_field};
use super::{Cursor, Printer, Text};
use crate::op::{Binary, Compare, Unary};
use crate::{Op, Result, error};

macro_rules! ops {
    ($($name:literal => $variant:ident $(($only:ident))? $({ $($field:ident),+ })?,)+) => {
        pub(super) fn print_attributes(op: &Op, out: &mut Printer) {
            match op {
                Op::Unary(_) | Op::Binary(_) | Op::Compare(_) => {}
                $(Op::$variant $(($only))? $({ $($field),+ })? => {
                    $(out.put(' '); $only.print(out);)?
                    $($(out.put(' '); print_field(stringify!($field), $field, out);)+)?
                })+
            }
        }

        pub(super) fn parse(name: &str, text: &mut Cursor) -> Result<Op> {
            match name {
                $($name => {
                    $(let $only = Text::parse(text)?;)?
                    $($(let $field = parse_field(stringify!($field), text)?;)+)?
                    Ok(Op::$variant $(($only))? $({ $($field),+ })?)
                })+
                _ => family_member(name).ok_or_else(|| error!("there is no op {name:?}")),
            }
        }
    };
}

ops! {
    "constant" => Constant(tensor),
    "dims" => Dims { dtype, shape, values },
    "bind" => Bind(symbol),
    "iota" => Iota { dtype, len },
    "random" => Random { distribution, shape, seed },
    "select" => Select,
    "clamp" => Clamp { min, max },
    "leaky_relu" => LeakyRelu { alpha },
    "cast" => Cast(dtype),
    "reshape" => Reshape(shape),
    "transpose" => Transpose(perm),
    "broadcast" => Broadcast(shape),
    "slice" => Slice(spans),
    "concat" => Concat { axis },
    "split" => Split { axis, sizes },
    "pad" => Pad { mode, widths },
    "tile" => Tile(counts),
    "space_to_depth" => SpaceToDepth { block },
    "depth_to_space" => DepthToSpace { block },
    "gather" => Gather { axis, batch_dims },
    "gather_nd" => GatherNd,
    "lookup" => Lookup,
    "scatter_nd" => ScatterNd(combine),
    "update_slice" => UpdateSlice { starts },
    "reduce" => Reduce { kind, axes },
    "arg_reduce" => ArgReduce { kind, axis, dtype },
    "cumsum" => CumSum { axis, exclusive, reverse },
    "top_k" => TopK { k },
    "non_zero" => NonZero,
    "non_max_suppression" => NonMaxSuppression { max },
    "conv" => Conv { window, groups },
    "conv_transpose" => ConvTranspose { window, groups },
    "pool" => Pool { kind, window },
    "fully_connected" => FullyConnected { asymmetric },
    "matmul" => MatMul { transpose_a, transpose_b },
    "attention" => Attention { start, window, scale },
    "softmax" => Softmax { axis, beta },
    "log_softmax" => LogSoftmax { axis },
    "normalize" => Normalize { kind, axes, epsilon },
    "lrn" => Lrn { radius, bias, alpha, beta },
    "resize" => Resize { interpolation, coordinates, size },
    "lstm" => Lstm(lstm),
    "quantize" => Quantize(element),
    "dequantize" => Dequantize,
    "retype" => Retype(element),
    "densify" => Densify(sparsity),
    "if" => If { then, otherwise },
    "while" => While { condition, body },
    "require" => Require { message },
    "opaque" => Opaque(opaque),
}

fn family_member(name: &str) -> Option<Op> {
    let unary = Unary::from_name(name).map(Op::Unary);
    unary.or(Binary::from_name(name).map(Op::Binary)).or(Compare::from_name(name).map(Op::Compare))
}
