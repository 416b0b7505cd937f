//! The C function of one task: its parameters are pointers, and all sizes are constants in its body.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;

use super::kernels;
use super::syntax::{self, Lines, c_type, code};
use crate::memory::Memory;
use crate::task::{Operand, Task};
use crate::view::{Axis, View, merged_together};

/// Multiply-adds, or their like, below which starting threads costs more than it saves.
const WORK_FOR_THREADS: usize = 400_000;

/// All that comes before the weights in a source file.
#[derive(Default)]
pub(super) struct Definitions {
    pub(super) headers: BTreeSet<&'static str>,
    /// Each after those that it uses.
    pub(super) functions: Vec<String>,
    names: HashMap<String, String>,
}

/// How to call a task's function, whose parameters are its operands.
pub(super) struct Callee {
    pub(super) name: String,
    /// Whether it returns a status.
    pub(super) can_fail: bool,
}

impl Definitions {
    /// Defines `head NAME rest` and gives the name. Equal functions are defined once, so repeated layers share code.
    pub(super) fn define(&mut self, head: &str, stem: &str, rest: &str) -> String {
        let name = self.names.entry(format!("{head}{rest}")).or_insert_with(|| {
            let name = format!("{stem}_{}", self.functions.len());
            self.functions.push(format!("{head} {name}{rest}"));
            name
        });
        name.clone()
    }

    pub(super) fn define_task(&mut self, memory: &Memory, task: &Task) -> Callee {
        let mut function = CFunction { definitions: self, memory, task, lines: Lines::body(), can_fail: false };
        kernels::body(&mut function);
        let CFunction { lines, can_fail, .. } = function;
        let declare = |operand: &Operand| {
            // Nothing writes a constant, so compilers may keep what they load from it across stores.
            let restrict = if memory.is_constant(&operand.view) { "TN_RESTRICT " } else { "" };
            let qualifier = if operand.is_written { "" } else { "const " };
            format!("{qualifier}{} *{restrict}{}", c_type(operand.view.dtype), operand.name)
        };
        let parameters = syntax::list(task.all_operands().map(declare));
        let mut body = lines.finish();
        if can_fail {
            body.insert_str(body.len() - "}\n".len(), "    return TN_DONE;\n");
        }
        let head = if can_fail { "TN_LAYER int" } else { "TN_LAYER void" };
        Callee { name: self.define(head, task.kernel.name(), &format!("({parameters}) {{\n{body}")), can_fail }
    }
}

/// A body that is being written.
pub(super) struct CFunction<'a> {
    pub(super) definitions: &'a mut Definitions,
    pub(super) memory: &'a Memory,
    pub(super) task: &'a Task,
    lines: Lines,
    can_fail: bool,
}

impl<'a> CFunction<'a> {
    pub(super) fn view(&self, name: &str) -> &'a View {
        self.task.view(name)
    }

    pub(super) fn include(&mut self, header: &'static str) {
        self.definitions.headers.insert(header);
    }

    pub(super) fn push(&mut self, line: impl AsRef<str>) {
        self.lines.push(line);
    }

    pub(super) fn close(&mut self, blocks: usize) {
        self.lines.close(blocks);
    }

    pub(super) fn fail_if(&mut self, condition: &str, status: &str) {
        self.can_fail = true;
        code!(self, "if ({condition}) return {status};");
    }

    /// Opens a loop.
    pub(super) fn repeat(&mut self, variable: &str, count: impl Display) {
        code!(self, "for (tn_size {variable} = 0; {variable} < {count}; {variable}++) {{");
    }

    /// Opens a loop whose iterations are independent, and together do about so much work.
    pub(super) fn share(&mut self, variable: &str, count: impl Display, work: usize) {
        if work >= WORK_FOR_THREADS {
            self.push("TN_PARALLEL");
        }
        self.repeat(variable, count);
    }

    /// Opens loops over lists of axes with equal lengths. Gives the offset along each list, and the number of loops.
    pub(super) fn each_element(&mut self, lists: &[&[Axis]]) -> (Vec<String>, usize) {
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
}
