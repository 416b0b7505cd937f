//! Convolutions with one filter for each channel.

use crate::emit::function::CFunction;
use crate::emit::syntax::{self, code, list, type_tag};
use crate::task::{Depthwise, Numbers};

pub(super) fn depthwise(f: &mut CFunction, Depthwise { window, numbers }: &Depthwise) {
    let (family, header) = match numbers {
        Numbers::F32 => ("f32", "depthwise_f32.h"),
        Numbers::I8 { .. } | Numbers::I16 { .. } => ("quantized", "depthwise_quantized.h"),
    };
    f.include(header);
    let epilogue = f.epilogue();
    let types = list(["x", "weights"].map(|name| type_tag(f.view(name).dtype)));
    let zeros = list([numbers.zero(), numbers.weight_zero()]);
    code!(f, "static const tn_depthwise depthwise = {{{}, {types}, {zeros}}};", syntax::window(window));
    let work = (2 * window.places() * window.channels).saturating_mul(window.taps());
    f.share("row", window.batch * window.slides[1].output, work);
    code!(f, "tn_depthwise_{family}_row(&depthwise, row, x, weights, {epilogue});");
}
