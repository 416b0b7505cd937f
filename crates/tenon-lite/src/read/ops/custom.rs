//! Custom operators: MediaPipe's transposed convolution is translated, and any other is kept as it is.

use std::sync::Arc;

use tenon_ir::op::Opaque;
use tenon_ir::{Builder, Op, Result, Type, Value, bail, ensure, error};

use super::convolution::window;
use super::dense::layer;
use crate::read::importer::{Importer, Slot};
use crate::read::node::Node;
use crate::read::tensors;
use crate::schema::{Builtin, Operator, Padding};

pub(super) fn custom(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let name = importer.file.code(node.operator)?.custom_name.clone().unwrap_or_default();
    let results = match name.as_str() {
        "Convolution2DTransposeBias" => transpose_conv_with_bias(&mut importer.b, node).map(|y| vec![y]),
        "TFLite_Detection_PostProcess" => post_process(&mut importer.b, node, &name),
        _ => opaque(importer, node, &name),
    };
    Ok(results.map_err(|error| error.context(format_args!("{name:?}")))?.into_iter().map(Slot::Value).collect())
}

/// LiteRT and TFLite Micro have this operator, so it stays whole, with a definition for the other targets.
fn post_process(b: &mut Builder, node: &Node, name: &str) -> Result<Vec<Value>> {
    let (operands, options) = (node.inputs()?, node.operator.custom_options.clone());
    let definition = super::detection::definition(&options, &b.types(&operands))?;
    let results = definition.types(definition.outputs()).into_iter().cloned().collect();
    let opaque = Opaque { name: name.into(), options, results, definition: Some(Box::new(definition)) };
    b.emit_all(Op::Opaque(Arc::new(opaque)), &operands)
}

fn opaque(importer: &mut Importer, node: &Node, name: &str) -> Result<Vec<Value>> {
    let takes_variable = node.operands.iter().any(|slot| matches!(slot, Some(Slot::Mutable(..))));
    ensure!(!takes_variable, "it takes a variable tensor, and there is no telling how it changes it");
    // Converters leave out a shape that they do not know. Only other custom operators can do without it.
    for (index, tensor) in node.operator.outputs.iter().zip(&node.results) {
        let needs_it = |it: &Operator| it.inputs.contains(index) && importer.file.builtin(it) != Some(Builtin::CUSTOM);
        if tensor.shape.is_empty() && !tensor.has_rank && node.graph.operators.iter().any(needs_it) {
            let error = error!("the file does not say what shape its result {:?} has", tensor.name);
            return Err(error.with_help("compile the part after it alone, with --input-name and --input-shape"));
        }
    }
    let declared = |tensor| Ok(Type::new(tensors::element(tensor)?, tensors::shape(tensor)));
    let results = node.results.iter().copied().map(declared).collect::<Result<_>>()?;
    let opaque = Opaque { name: name.into(), options: node.operator.custom_options.clone(), results, definition: None };
    importer.b.emit_all(Op::Opaque(Arc::new(opaque)), &node.inputs()?)
}

/// Its options are three 32-bit integers: the padding, and the strides along the width and the height.
fn transpose_conv_with_bias(b: &mut Builder, node: &Node) -> Result<Value> {
    let numbers: Vec<i32> =
        node.operator.custom_options.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it)).collect();
    let (is_same, strides) = match numbers[..] {
        [1, width, height, ..] => (true, [height, width]),
        [2, width, height, ..] => (false, [height, width]),
        _ => bail!("its options are not a padding and two strides"),
    };
    let (x, weights) = (node.input(0)?, node.input(1)?);
    let mut window = window(b, weights, b.shape(x), Padding::Valid, &strides.map(|stride| (stride, 1)))?;
    for (axis, size) in window.iter_mut().zip(&b.shape(x)[1..]).filter(|_| is_same) {
        // This kernel takes the padding from the size of its input, where the builtin one takes it from its result.
        *axis = axis.same(size);
    }
    layer(b, node, Op::ConvTranspose { window, groups: 1 }, x, weights, node.optional(2)?)
}
