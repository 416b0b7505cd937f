//! Convolutions with one filter for each channel.

use tenon_ir::Result;

use super::{Numbers, Product};
use crate::layer::Layer;
use crate::library::Kernel;
use crate::lower::Scope;
use crate::lower::window::Window;
use crate::syntax::{code, type_tag};

impl Scope<'_> {
    pub(super) fn depthwise(&mut self, product: &Product, numbers: Numbers, window: Window) -> Result<()> {
        let (x, weights) = (self.dense(product.x), self.view(product.weights));
        let weights = self.reshaped(&weights, &[window.channels, window.taps()]);
        let weights = self.densified(&weights.transposed());
        let kernel = if numbers == Numbers::Real { Kernel::DepthwiseReal } else { Kernel::DepthwiseBytes };
        let mut layer = Layer::new("depthwise", &[kernel]);
        layer.read("x", &x);
        layer.read("weights", &weights);
        let finish = self.epilogue(&mut layer, product, numbers, None)?;
        let ([x_type, weight_type], (zero, weight_zero)) = ([x.dtype, weights.dtype].map(type_tag), numbers.zeros());
        code!(
            layer,
            "static const tn_depthwise depthwise = {{{window}, {x_type}, {weight_type}, {zero}, {weight_zero}}};"
        );
        layer.share("row", window.batch * window.slides[1].output, (2 * window.places()).saturating_mul(weights.len()));
        code!(layer, "tn_depthwise_{}_row(&depthwise, row, x, weights, {finish});", numbers.name());
        self.call(layer);
        Ok(())
    }
}
