//! Pooling and resizing.

use tenon_eval::Stretch;
use tenon_ir::op::{Coordinates, Interpolation, Pool, WindowAxis};
use tenon_ir::{DType, Node, Result, ensure};

use super::fusion::Group;
use super::{Selector, window};
use crate::task::{Kernel, Operand, RowUse, Task};

/// Each new row and column has an entry in a table.
const MAX_RESIZED_SIDE: usize = 1 << 22;

impl Selector<'_> {
    pub(super) fn pool(&mut self, group: &Group, node: &Node, kind: Pool, axes: &[WindowAxis]) -> Result<()> {
        let x = self.dense(node.inputs[0]);
        let window = window(axes, &x.shape(), &self.shape(node.outputs[0]))?;
        let epilogue = self.plain_epilogue(group, x.dtype, x.rank() - 1)?;
        let task = Task::new(Kernel::Pool { kind, window }, [Operand::read("x", &x).by_rows(RowUse::Window)]);
        self.push(task.with_epilogue(epilogue));
        Ok(())
    }

    pub(super) fn resize(
        &mut self,
        group: &Group,
        node: &Node,
        interpolation: Interpolation,
        coordinates: Coordinates,
    ) -> Result<()> {
        let x = self.dense(node.inputs[0]);
        let new = self.shape(node.outputs[0]);
        let interpolates = interpolation == Interpolation::Linear;
        let longest = new[1].max(new[2]);
        ensure!(
            longest <= MAX_RESIZED_SIDE,
            "it resizes to a side of {longest}, and the limit for C is {MAX_RESIZED_SIDE}"
        );
        let mut task = Task::new(Kernel::Resize { interpolates }, [Operand::read("x", &x)]);
        for (name, axis) in [("rows", 1), ("columns", 2)] {
            let stretch = Stretch::new(x.axes[axis].len, new[axis], coordinates);
            let entry = |[first, second]: [usize; 2], weight: i32| [first as i32, second as i32, weight];
            let table: Vec<[i32; 3]> = match x.dtype {
                _ if !interpolates => stretch.nearest().into_iter().map(|pixel| entry([pixel; 2], 0)).collect(),
                DType::I8 | DType::I16 => {
                    stretch.linear_fixed_point().iter().map(|at| entry(at.pixels, at.weight as i32)).collect()
                }
                _ => stretch.linear().iter().map(|at| entry(at.pixels, at.weight.to_bits() as i32)).collect(),
            };
            task.operands.push(Operand::read(name, &self.memory.table(table.into_flattened())));
        }
        match x.dtype {
            DType::F32 => task.epilogue = Some(self.plain_epilogue(group, DType::F32, 3)?),
            _ => task.operands.push(Operand::write("y", &self.dense_result(node.outputs[0]))),
        }
        self.push(task);
        Ok(())
    }
}
