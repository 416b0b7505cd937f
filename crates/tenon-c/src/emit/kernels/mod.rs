//! The body of each task's function, which hands constant sizes to a kernel from `kernels/`.

mod copy;
mod depthwise;
mod elementwise;
mod gemm;
mod index;
mod language;
mod lstm;
mod reduce;
mod reference;
mod rows;
mod sizes;
mod spatial;
mod winograd;

use super::function::CFunction;
use crate::task::Kernel;

pub(super) fn body(f: &mut CFunction) {
    let task = f.task;
    match task.kernel {
        Kernel::Map => elementwise::map(f),
        Kernel::Scalar(op) => elementwise::scalar(f, op),
        Kernel::Copy => copy::copy(f),
        Kernel::Retype => copy::retype(f),
        Kernel::Slice(ref starts) => copy::with_moving_starts(f, "x", starts),
        Kernel::UpdateSlice(ref starts) => copy::with_moving_starts(f, "y", starts),
        Kernel::Sizes(ref values) => sizes::sizes(f, values),
        Kernel::Iota => sizes::iota(f),
        Kernel::Random { distribution, seed } => sizes::random(f, distribution, seed),
        Kernel::Require => f.fail_if("!*holds", "TN_FAILED_CHECK"),

        Kernel::Gather { axis, batch_dims } => index::gather(f, axis, batch_dims),
        Kernel::GatherNd => index::gather_nd(f),
        Kernel::ScatterNd(combine) => index::scatter_nd(f, combine),

        Kernel::Reduce { kind, zero_point } => reduce::reduce(f, kind, zero_point),
        Kernel::CumSum { exclusive, reverse } => reduce::cumsum(f, exclusive, reverse),
        Kernel::ArgReduce(kind) => reduce::arg_reduce(f, kind),
        Kernel::TopK => reduce::top_k(f),
        Kernel::NonMaxSuppression { boxes } => reduce::non_max_suppression(f, boxes),

        Kernel::EachRow { op, width } => rows::each_row(f, op, width),
        Kernel::EachQuantizedRow { op, width, input, output } => rows::each_quantized_row(f, op, width, input, output),
        Kernel::Pool { kind, ref window } => spatial::pool(f, kind, window),
        Kernel::Resize { interpolates } => spatial::resize(f, interpolates),
        Kernel::Lstm { ref arithmetic, input_zero } => lstm::lstm(f, arithmetic, input_zero),

        Kernel::Gemm(ref product) => gemm::gemm(f, product),
        Kernel::Conv(ref conv) => gemm::conv(f, conv),
        Kernel::BlockProduct(product) => language::block_product(f, product),
        Kernel::BlockProductI16(product) => language::block_product_i16(f, product),
        Kernel::BlockProductF32(product) => language::block_product_f32(f, product),
        Kernel::Lookup(table) => language::lookup(f, table),
        Kernel::LookupF32 { columns } => language::lookup_f32(f, columns),
        Kernel::Attention(ref attention) => language::attention(f, attention),
        Kernel::Pack { run, zero } => gemm::pack(f, run, zero),
        Kernel::QuantizeParts { asymmetric } => gemm::quantize_parts(f, asymmetric),
        Kernel::Depthwise(ref conv) => depthwise::depthwise(f, conv),
        Kernel::Winograd(ref conv) => winograd::winograd(f, conv),
        Kernel::Reference(ref product) => reference::reference(f, product),
    }
}
