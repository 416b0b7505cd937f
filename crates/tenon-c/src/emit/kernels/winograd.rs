//! Winograd's 3x3 convolution.

use tenon_ir::DType;

use super::gemm;
use crate::emit::function::CFunction;
use crate::emit::syntax::{self, code, list};
use crate::task::{Epilogue, Gemm, Left, Numbers, Operand, Packing, Register, Right, VectorOp, Winograd};
use crate::view::Axis;

pub(super) fn winograd(f: &mut CFunction, winograd: &Winograd) {
    let &Winograd { window, size, filters, .. } = winograd;
    f.include("winograd.h");
    let channels = window.channels;
    let block = winograd.block();
    let tiles = window.tiles(size);
    // One matrix for each position in a tile, with a row for each tile.
    let [inputs, products] = [channels, filters].map(|width| {
        let positions = Axis { len: winograd.positions(), stride: winograd.pitch(width) as isize };
        [positions, Axis { len: block, stride: width as isize }, Axis { len: width, stride: 1 }]
    });
    let product = Gemm {
        numbers: Numbers::F32,
        left: Left::matrices(DType::F32, &inputs[..1], &inputs[1..2], channels),
        right: Right { batch: vec![winograd.positions()], columns: filters, packing: Packing::F32, zero: 0 },
    };
    let epilogue = f.epilogue();
    let keep = f.define_epilogue(&Epilogue {
        argument: DType::F32,
        ops: vec![(VectorOp::Argument, DType::F32)],
        stored: Register(0),
        operands: Vec::new(),
        result: Operand::write("products", &f.view("products").with_axes(products.into())),
        first_column: 2,
    });
    gemm::describe(f, &product);
    let sizes = list([size, filters, winograd.pitch(channels), winograd.pitch(filters)]);
    code!(f, "static const tn_winograd winograd = {{{}, {sizes}}};", syntax::window(&window));

    code!(f, "for (tn_size first = 0; first < {tiles}; first += {block}) {{");
    code!(f, "const tn_size tiles = tn_least({block}, {tiles} - first);");
    f.share("tile", "tiles", gemm::work(&product));
    code!(f, "tn_winograd_input(&winograd, first + tile, x, inputs + tile * {channels});");
    f.close(1);
    gemm::multiply(f, &product, "inputs", "0", &keep);
    f.share("tile", "tiles", gemm::work(&product));
    code!(f, "tn_winograd_output(&winograd, first + tile, products + tile * {filters}, {epilogue});");
}
