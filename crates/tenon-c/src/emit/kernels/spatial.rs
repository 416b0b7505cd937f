//! Pooling and resizing.

use tenon_ir::op::Pool;

use crate::emit::function::CFunction;
use crate::emit::syntax::{self, code, integer, list, type_tag};
use crate::task::Window;

pub(super) fn pool(f: &mut CFunction, kind: Pool, window: &Window) {
    f.include("pool.h");
    let dtype = f.view("x").dtype;
    let epilogue = f.epilogue();
    let kind = kind.name().to_uppercase();
    code!(f, "static const tn_window window = {};", syntax::window(window));
    f.share("pixel", window.places(), window.taps().saturating_mul(4 * window.places() * window.channels));
    match dtype.range() {
        None => code!(f, "tn_pool_f32(&window, TN_POOL_{kind}, pixel, x, {epilogue});"),
        Some(range) => {
            let lowest = integer(*range.start());
            code!(
                f,
                "tn_pool_quantized(&window, TN_POOL_{kind}, pixel, x, {}, {lowest}, {epilogue});",
                type_tag(dtype)
            );
        }
    }
}

pub(super) fn resize(f: &mut CFunction, interpolates: bool) {
    f.include("resize.h");
    let x = f.view("x");
    let old = x.shape();
    let [height, width] = ["rows", "columns"].map(|table| f.view(table).len() / 3);
    let call = match f.task.epilogue {
        Some(_) => {
            format!("tn_resize_f32(&resize, {}, pixel, x, rows, columns, {});", u8::from(interpolates), f.epilogue())
        }
        None => format!(
            "tn_resize_{}(&resize, pixel, x, rows, columns, y);",
            if interpolates { "quantized" } else { "nearest" }
        ),
    };
    let sizes = list([old[1], old[2], height, width, old[3]]);
    code!(f, "static const tn_resize resize = {{{sizes}, {}}};", type_tag(x.dtype));
    let pixels = old[0] * height * width;
    f.share("pixel", pixels, 8 * pixels * old[3]);
    f.push(call);
}
