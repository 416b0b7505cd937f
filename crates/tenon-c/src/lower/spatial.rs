//! Pooling and resizing.

use tenon_eval::Stretch;
use tenon_ir::op::{Coordinates, Interpolation, Pool, WindowAxis};
use tenon_ir::{DType, Node, Result, ensure};

use super::Scope;
use super::fusion::Group;
use super::window::Window;
use crate::layer::Layer;
use crate::library::Kernel;
use crate::syntax::{code, integer, list, type_tag};

/// Each new row and column has an entry in a table.
const MAX_RESIZED_SIDE: usize = 1 << 22;

impl Scope<'_> {
    pub(super) fn pool(&mut self, group: &Group, node: &Node, kind: Pool, axes: &[WindowAxis]) -> Result<()> {
        let x = self.dense(node.inputs[0]);
        let window = Window::new(axes, &x.shape(), &self.shape(node.outputs[0]))?;
        let mut layer = Layer::new("pool", &[Kernel::Pool]);
        layer.read("x", &x);
        let (finish, kind) = (self.finish_channels(&mut layer, group, x.dtype)?, kind.name().to_uppercase());
        code!(layer, "static const tn_window window = {window};");
        layer.share("pixel", window.places(), window.taps().saturating_mul(4 * window.places() * window.channels));
        match x.dtype.range() {
            None => code!(layer, "tn_pool_real(&window, TN_POOL_{kind}, pixel, x, {finish});"),
            Some(range) => {
                let (tag, lowest) = (type_tag(x.dtype), integer(*range.start()));
                code!(layer, "tn_pool_levels(&window, TN_POOL_{kind}, pixel, x, {tag}, {lowest}, {finish});");
            }
        }
        self.call(layer);
        Ok(())
    }

    pub(super) fn resize(
        &mut self,
        group: &Group,
        node: &Node,
        interpolation: Interpolation,
        coordinates: Coordinates,
    ) -> Result<()> {
        let (x, new) = (self.dense(node.inputs[0]), self.shape(node.outputs[0]));
        let (old, blends) = (x.shape(), interpolation == Interpolation::Linear);
        let longest = new[1].max(new[2]);
        ensure!(
            longest <= MAX_RESIZED_SIDE,
            "it resizes to a side of {longest}, and the limit for C is {MAX_RESIZED_SIDE}"
        );
        let mut layer = Layer::new("resize", &[Kernel::Resize]);
        layer.read("x", &x);
        for (name, axis) in [("rows", 1), ("columns", 2)] {
            let stretch = Stretch::new(old[axis], new[axis], coordinates);
            let entry = |[first, second]: [usize; 2], weight: i32| [first as i32, second as i32, weight];
            let table: Vec<[i32; 3]> = match x.dtype {
                _ if !blends => stretch.nearest().into_iter().map(|pixel| entry([pixel; 2], 0)).collect(),
                DType::I8 | DType::I16 => {
                    stretch.linear_fixed_point().iter().map(|at| entry(at.pixels, at.weight as i32)).collect()
                }
                _ => stretch.linear().iter().map(|at| entry(at.pixels, at.weight.to_bits() as i32)).collect(),
            };
            layer.read(name, &self.table(table.into_flattened()));
        }
        let call = if x.dtype == DType::F32 {
            let finish = self.finish_channels(&mut layer, group, x.dtype)?;
            format!("tn_resize_real(&resize, {}, pixel, x, rows, columns, {finish});", u8::from(blends))
        } else {
            layer.write("y", &self.dense_result(node.outputs[0]));
            format!("tn_resize_{}(&resize, pixel, x, rows, columns, y);", if blends { "levels" } else { "nearest" })
        };
        code!(
            layer,
            "static const tn_resize resize = {{{}, {}}};",
            list([old[1], old[2], new[1], new[2], new[3]]),
            type_tag(x.dtype)
        );
        layer.share("pixel", new[..3].iter().product::<usize>(), 8 * new.iter().product::<usize>());
        layer.push(call);
        self.call(layer);
        Ok(())
    }
}
