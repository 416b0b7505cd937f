//! Convolutions with one filter for each channel.

use tenon_ir::Result;

use super::{Numbers, Product};
use crate::layer::Layer;
use crate::library::Kernel;
use crate::lower::Scope;
use crate::lower::window::Window;
use crate::syntax::{code, type_tag};
use crate::view::View;

/// A layer that lacks only its loop over the rows of results.
pub(super) struct Depthwise {
    pub(super) layer: Layer,
    /// The statement that computes `row`.
    pub(super) call: String,
}

impl Scope<'_> {
    pub(super) fn depthwise(&mut self, product: &Product, numbers: Numbers, window: Window) -> Result<()> {
        let x = self.dense(product.x);
        let Depthwise { mut layer, call } = self.depthwise_layer(product, numbers, window, &x, 0)?;
        let work = (2 * window.places() * window.channels).saturating_mul(window.taps());
        layer.share("row", window.batch * window.slides[1].output, work);
        layer.push(call);
        self.call(layer);
        Ok(())
    }

    /// Unless `ring_rows` is 0, `x` holds only so many rows of the image, each at its number modulo that.
    pub(super) fn depthwise_layer(
        &mut self,
        product: &Product,
        numbers: Numbers,
        window: Window,
        x: &View,
        ring_rows: usize,
    ) -> Result<Depthwise> {
        let weights = self.reshaped(&self.view(product.weights), &[window.channels, window.taps()]);
        let weights = self.densified(&weights.transposed());
        let kernel = if numbers == Numbers::Real { Kernel::DepthwiseReal } else { Kernel::DepthwiseBytes };
        let mut layer = Layer::new("depthwise", &[kernel]);
        layer.read("x", x);
        layer.read("weights", &weights);
        let finish = self.epilogue(&mut layer, product, numbers, None)?;
        let ([x_type, weight_type], (zero, weight_zero)) = ([x.dtype, weights.dtype].map(type_tag), numbers.zeros());
        let levels = format!("{x_type}, {weight_type}, {zero}, {weight_zero}");
        code!(layer, "static const tn_depthwise depthwise = {{{window}, {ring_rows}, {levels}}};");
        Ok(Depthwise {
            layer,
            call: format!("tn_depthwise_{}_row(&depthwise, row, x, weights, {finish});", numbers.name()),
        })
    }
}
