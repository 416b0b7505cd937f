//! The function that finishes a kernel's results: it applies element-wise ops to one vector, and stores it.

use std::collections::HashMap;

use tenon_ir::{DType, Result, Value};

use super::Scope;
use super::fusion::Group;
use crate::layer::Layer;
use crate::library::Kernel;
use crate::program::Program;
use crate::syntax::{self, Lines, c_type, code, type_tag};
use crate::view::{Axis, View, count, merged_together};

/// A row of element-wise work is cut at about this length, so that threads can share it.
const LONGEST_ROW: usize = 4096;

/// Statements on vectors, in which floats are `tn_vec` and all else is `tn_ivec`.
pub(super) struct Formula {
    shape: Vec<usize>,
    operands: Vec<Operand>,
    statements: Vec<String>,
    /// The variable that holds each value.
    variables: HashMap<Value, String>,
    /// The kernel's own result, `x`.
    argument: DType,
}

struct Operand {
    view: View,
    /// Whether it is loaded at the results' position. If not, the formula gets its address.
    is_loaded: bool,
}

fn vector_type(dtype: DType) -> &'static str {
    if dtype == DType::F32 { "tn_vec" } else { "tn_ivec" }
}

impl Formula {
    pub(super) fn new(shape: Vec<usize>, argument: DType) -> Self {
        Self { shape, operands: Vec::new(), statements: Vec::new(), variables: HashMap::new(), argument }
    }

    /// A variable that holds the expression.
    pub(super) fn bind(&mut self, dtype: DType, expression: &str) -> String {
        let name = format!("t{}", self.statements.len());
        self.statements.push(format!("const {} {name} = {expression};", vector_type(dtype)));
        name
    }

    /// An expression for the elements of a view, broadcast to the results.
    pub(super) fn load(&mut self, program: &Program, view: &View) -> String {
        let is_one_number = view.axes.iter().all(|axis| axis.len == 1 || axis.stride == 0);
        match is_one_number.then(|| program.known(&view.with_axes(Vec::new()))).flatten() {
            Some(number) if view.dtype == DType::F32 => format!("tn_splat({})", syntax::real(number.to_f32s()[0])),
            Some(number) => format!("tn_isplat({})", syntax::integer(number.to_i64s()[0] as i32)),
            None => self.add(view.broadcast(&self.shape), true),
        }
    }

    /// One of two biases for each channel, as the kernel's arithmetic needs.
    pub(super) fn load_either(&mut self, if_signed: &View, if_unsigned: &View) -> String {
        let [if_signed, if_unsigned] = [if_signed, if_unsigned].map(|view| self.address(view));
        format!("tn_iload(TN_BIAS({if_signed}, {if_unsigned}) + column, TN_I32, 1, lanes)")
    }

    /// A pointer to a view's first element.
    pub(super) fn address(&mut self, view: &View) -> String {
        self.add(view.clone(), false)
    }

    fn add(&mut self, view: View, is_loaded: bool) -> String {
        self.operands.push(Operand { view, is_loaded });
        format!("a{}", self.operands.len() - 1)
    }

    pub(super) fn define(&mut self, value: Value, variable: String) {
        self.variables.insert(value, variable);
    }

    fn loaded(&mut self) -> impl Iterator<Item = &mut View> {
        self.operands.iter_mut().filter(|operand| operand.is_loaded).map(|operand| &mut operand.view)
    }
}

impl Scope<'_> {
    /// A formula for the group, whose kernel hands over vectors of this type.
    pub(super) fn formula(&self, group: &Group, argument: DType) -> Formula {
        Formula::new(self.shape(group.last().outputs[0]), argument)
    }

    /// The variable or the number that stands for a value in a formula.
    pub(super) fn operand(&self, formula: &mut Formula, value: Value) -> String {
        if !formula.variables.contains_key(&value) {
            let loaded = formula.load(self.program, &self.view(value));
            formula.define(value, loaded);
        }
        formula.variables[&value].clone()
    }

    /// Adds the group's chain to a formula in which `head` is the kernel's result, and makes the layer store what comes
    /// out. The kernel's columns are the axes from `first_column` on. Gives the kernel's last two arguments.
    pub(super) fn finish(
        &mut self,
        layer: &mut Layer,
        group: &Group,
        mut formula: Formula,
        head: String,
        first_column: usize,
    ) -> Result<(String, View)> {
        group.head.iter().for_each(|node| formula.define(node.outputs[0], head.clone()));
        let stored = self.chain(layer, group, &mut formula)?;
        for view in formula.loaded().filter(|view| view.stride_from(first_column).is_none()) {
            *view = self.copied(view);
        }
        let result = self.result(group.last().outputs[0], |home| home.stride_from(first_column).is_some());
        Ok((self.store(layer, formula, &stored, &result, first_column), result))
    }

    /// As [`Scope::finish`], for a kernel whose results need no more than the chain, and whose columns are channels.
    pub(super) fn finish_channels(&mut self, layer: &mut Layer, group: &Group, argument: DType) -> Result<String> {
        let formula = self.formula(group, argument);
        let last = formula.shape.len() - 1;
        Ok(self.finish(layer, group, formula, "x".into(), last)?.0)
    }

    fn chain(&mut self, layer: &mut Layer, group: &Group, formula: &mut Formula) -> Result<String> {
        for node in &group.chain {
            let expression = self.expression(layer, formula, node)?;
            let variable = formula.bind(self.graph.dtype(node.outputs[0]), &expression);
            formula.define(node.outputs[0], variable);
        }
        Ok(formula.variables[&group.last().outputs[0]].clone())
    }

    /// A group that has only element-wise ops.
    pub(super) fn map(&mut self, group: &Group) -> Result<()> {
        let (mut layer, mut formula) = (Layer::new("map", &[]), self.formula(group, DType::F32));
        let stored = self.chain(&mut layer, group, &mut formula)?;
        let result = self.result(group.last().outputs[0], |_| true);
        self.map_into(layer, formula, &stored, &result);
        Ok(())
    }

    /// Computes a formula that has no kernel before it, in rows that are as long as the views allow.
    pub(super) fn map_into(&mut self, mut layer: Layer, mut formula: Formula, stored: &str, result: &View) {
        let lists: Vec<&[Axis]> =
            [result].into_iter().chain(formula.loaded().map(|view| &*view)).map(|view| &view.axes[..]).collect();
        let mut lists = merged_together(&lists);
        let width = lists[0].last().map_or(1, |axis| axis.len);
        let piece =
            (16..LONGEST_ROW + 1).step_by(16).rfind(|piece| width > LONGEST_ROW && width.is_multiple_of(*piece));
        let columns = piece.unwrap_or(width);
        for axes in &mut lists {
            let Axis { stride, .. } = axes.pop().unwrap_or(Axis { len: 1, stride: 0 });
            axes.extend([
                Axis { len: width / columns, stride: stride * columns as isize },
                Axis { len: columns, stride },
            ]);
        }
        let result = result.with_axes(lists.remove(0));
        formula.loaded().zip(lists).for_each(|(view, axes)| view.axes = axes);
        let work = result.len() * 4 * (1 + formula.statements.len());
        let finish = self.store(&mut layer, formula, stored, &result, result.rank() - 1);
        layer.share("row", result.len() / columns, work);
        code!(layer, "tn_map(row, {columns}, {finish});");
        self.call(layer);
    }

    /// Defines the function that stores the variable `stored` in `result`, and gives the arguments that pass it on.
    pub(super) fn store(
        &mut self,
        layer: &mut Layer,
        formula: Formula,
        stored: &str,
        result: &View,
        first_column: usize,
    ) -> String {
        layer.uses(Kernel::Finish);
        // The pointer to a vector, and the arguments that say how its elements lie.
        let place = |pointer: String, view: &View| {
            let stride = view.stride_from(first_column).unwrap_or_default();
            let row =
                (count(&view.axes[..first_column]) > 1).then(|| syntax::offset(&view.axes[..first_column], "row"));
            let offset = syntax::sum(row.filter(|row| row != "0").into_iter().chain(syntax::scaled("column", stride)));
            let tag = if view.dtype == DType::F32 { String::new() } else { format!("{}, ", type_tag(view.dtype)) };
            (
                if view.dtype == DType::F32 { "tn_" } else { "tn_i" },
                format!("{pointer} + ({offset}), {tag}{stride}, lanes"),
            )
        };
        let (mut body, mut pointers) = (Lines::body(), Vec::new());
        body.push("(void)x, (void)row, (void)column;");
        for (at, Operand { view, is_loaded }) in formula.operands.iter().enumerate() {
            let pointer = format!("(const {} *)tensors->operand[{at}]", c_type(view.dtype));
            if *is_loaded {
                let (family, arguments) = place(pointer, view);
                code!(body, "const {} a{at} = {family}load({arguments});", vector_type(view.dtype));
                layer.may_overwrite(result, view);
            } else {
                code!(body, "const {} *const a{at} = {pointer};", c_type(view.dtype));
            }
            pointers.push(layer.new_name("operand"));
            layer.read(&pointers[at], view);
        }
        formula.statements.iter().for_each(|statement| body.push(statement));
        let (family, arguments) = place(format!("({} *)tensors->result", c_type(result.dtype)), result);
        code!(body, "{family}store({arguments}, {stored});");

        let parameters = format!(
            "const tn_tensors *tensors, {} x, size_t row, tn_size column, int lanes",
            vector_type(formula.argument)
        );
        let function =
            self.program.define("TN_CALLBACK void", "finish", &format!("({parameters}) {{\n{}", body.finish()));
        let name = layer.new_name("result");
        layer.write(&name, result);
        format!(
            "{function}, &(tn_tensors){{{name}, {{{}}}}}",
            if pointers.is_empty() { "0".into() } else { syntax::list(pointers) }
        )
    }
}
