//! One C function of a model: its parameters are pointers, and all sizes are constants in its body.

use tenon_ir::Origin;

use crate::library::Kernel;
use crate::program::{Argument, BufferId, Call, Program, Step, Storage};
use crate::syntax::{self, Lines, c_type, code};
use crate::view::{Axis, View, merged_together};

/// Multiply-adds, or their like, below which starting threads costs more than it saves.
const WORK_FOR_THREADS: usize = 400_000;

pub(crate) struct Layer {
    stem: &'static str,
    kernels: Vec<Kernel>,
    parameters: Vec<(String, Argument)>,
    lines: Lines,
    can_fail: bool,
    in_place: Vec<[View; 2]>,
}

impl Layer {
    pub(crate) fn new(stem: &'static str, kernels: &[Kernel]) -> Self {
        let (parameters, in_place) = (Vec::new(), Vec::new());
        Self { stem, kernels: kernels.to_vec(), parameters, lines: Lines::body(), can_fail: false, in_place }
    }

    pub(crate) fn uses(&mut self, kernel: Kernel) {
        self.kernels.push(kernel);
    }

    /// Adds a parameter that points to the view's first element.
    pub(crate) fn read(&mut self, name: &str, view: &View) {
        self.parameters.push((name.into(), Argument { view: view.clone(), is_written: false }));
    }

    pub(crate) fn write(&mut self, name: &str, view: &View) {
        self.parameters.push((name.into(), Argument { view: view.clone(), is_written: true }));
    }

    /// A name that no parameter has yet.
    pub(crate) fn new_name(&self, stem: &str) -> String {
        format!("{stem}{}", self.parameters.len())
    }

    /// Declares that no element of `operand` is read after the same one of `result` is written.
    pub(crate) fn may_overwrite(&mut self, result: &View, operand: &View) {
        self.in_place.push([result.clone(), operand.clone()]);
    }

    pub(crate) fn push(&mut self, line: impl AsRef<str>) {
        self.lines.push(line);
    }

    pub(crate) fn close(&mut self, blocks: usize) {
        self.lines.close(blocks);
    }

    pub(crate) fn fail_if(&mut self, condition: &str, status: &str) {
        self.can_fail = true;
        code!(self, "if ({condition}) return {status};");
    }

    /// Opens a loop.
    pub(crate) fn repeat(&mut self, variable: &str, count: impl std::fmt::Display) {
        code!(self, "for (tn_size {variable} = 0; {variable} < {count}; {variable}++) {{");
    }

    /// Opens a loop whose iterations are independent, and together do about so much work.
    pub(crate) fn share(&mut self, variable: &str, count: impl std::fmt::Display, work: usize) {
        if work >= WORK_FOR_THREADS {
            self.push("TN_PARALLEL");
        }
        self.repeat(variable, count);
    }

    /// Opens loops over lists of axes with equal lengths, and gives the offset along each list.
    pub(crate) fn each_element(&mut self, lists: &[&[Axis]]) -> (Vec<String>, usize) {
        let lists = merged_together(lists);
        for (at, axis) in lists[0].iter().enumerate() {
            if at + 1 == lists[0].len() && axis.len <= 4 {
                self.push("TN_UNROLL");
            }
            self.repeat(&format!("i{at}"), axis.len);
        }
        let term = |(at, axis): (usize, &Axis)| syntax::scaled(&format!("i{at}"), axis.stride);
        (lists.iter().map(|axes| syntax::sum(axes.iter().enumerate().filter_map(term))).collect(), lists[0].len())
    }

    /// Defines a function for this one to call, with one more parameter at the end, and takes on its pointers.
    /// Gives its name, and the names and views of the pointers.
    pub(crate) fn adopt(&mut self, program: &mut Program, inner: Layer, extra: &str) -> (String, Vec<(String, View)>) {
        let (function, arguments) = inner.define(program, Some(extra));
        let take_on = |argument: Argument| {
            let (name, view) = (self.new_name("tensor"), argument.view.clone());
            self.parameters.push((name.clone(), argument));
            (name, view)
        };
        (function, arguments.into_iter().map(take_on).collect())
    }

    /// Defines the function, and gives the step that calls it.
    pub(crate) fn into_step(self, program: &mut Program, origin: &Origin) -> Step {
        let in_place = self.in_place.iter().filter_map(|views| self.shareable(program, views)).collect();
        let (can_fail, (function, arguments)) = (self.can_fail, self.define(program, None));
        Step::Call(Call { function, arguments, can_fail, in_place, origin: origin.clone() })
    }

    fn define(self, program: &mut Program, extra: Option<&str>) -> (String, Vec<Argument>) {
        let declare = |(name, argument): &(String, Argument)| {
            // Nothing writes a constant, so compilers may keep what they load from it across stores.
            let restrict = if program.is_constant(&argument.view) { "restrict " } else { "" };
            let qualifier = if argument.is_written { "" } else { "const " };
            format!("{qualifier}{} *{restrict}{name}", c_type(argument.view.dtype))
        };
        let parameters = syntax::list(self.parameters.iter().map(declare).chain(extra.map(String::from)));
        let mut body = self.lines.finish();
        if self.can_fail {
            body.insert_str(body.len() - "}\n".len(), "    return TN_DONE;\n");
        }
        let head = if self.can_fail { "TN_LAYER int" } else { "TN_LAYER void" };
        program.kernels.extend(self.kernels);
        let function = program.define(head, self.stem, &format!("({parameters}) {{\n{body}"));
        (function, self.parameters.into_iter().map(|(_, argument)| argument).collect())
    }

    /// The buffers of two views, if each is all of one in the arena, and no other parameter points into them.
    fn shareable(&self, program: &Program, views: &[View; 2]) -> Option<[BufferId; 2]> {
        let is_alone = |view: &View| {
            let buffer = program.buffer(view.buffer);
            let uses = self.parameters.iter().filter(|(_, argument)| argument.view.buffer == view.buffer).count();
            matches!(buffer.storage, Storage::Arena) && view.is_dense() && view.bytes() == buffer.bytes && uses == 1
        };
        (views.iter().all(is_alone) && views[0].bytes() == views[1].bytes()).then(|| [views[0].buffer, views[1].buffer])
    }
}
