//! Steps as the statements of a public function.

use std::collections::{BTreeSet, HashMap};

use super::function::{Callee, Definitions};
use super::interface::Entry;
use super::syntax::{self, Lines, c_type, code};
use super::weight_file::WeightFile;
use super::weights;
use crate::memory::{Memory, Storage};
use crate::schedule::MemoryPlan;
use crate::task::{Bands, Cursor, LineBuffer, Operand, Step, Task, Turn};

/// The number that the hook gives each layer, by its name.
pub(super) type Layers = HashMap<String, usize>;

pub(super) struct Caller<'a> {
    pub(super) memory: &'a Memory,
    /// Where the constants are, if not in the source.
    pub(super) file: Option<&'a WeightFile<'a>>,
    /// `None` for the reset function, which has neither ports nor an arena, and calls no hook.
    pub(super) entry: Option<(&'a Entry<'a>, &'a MemoryPlan)>,
    pub(super) layers: Option<&'a mut Layers>,
    pub(super) definitions: &'a mut Definitions,
}

impl<'a> Caller<'a> {
    pub(super) fn body(&mut self, steps: &[Step], mut parameters: BTreeSet<&'a str>) -> Lines {
        for operand in steps.iter().flat_map(Step::operands) {
            self.parameter(operand).map(|(name, _)| parameters.remove(name));
        }
        let mut out = Lines::body();
        parameters.iter().for_each(|unused| code!(out, "(void){unused};"));
        steps.iter().for_each(|step| self.step(step, &mut out));
        out
    }

    fn step(&mut self, step: &Step, out: &mut Lines) {
        match step {
            Step::Task(task) => self.call(task, &[], out),
            Step::Receive(copies) => copies.iter().for_each(|copy| self.call(copy, &[], out)),
            Step::Bands(bands) => self.bands(bands, out),
            Step::If(condition) => code!(out, "if (*({})) {{", self.pointer(condition)),
            Step::Else => out.push("} else {"),
            Step::Loop => out.push("for (;;) {"),
            Step::BreakUnless(condition) => code!(out, "if (!*({})) break;", self.pointer(condition)),
            Step::EndIf | Step::EndLoop => out.close(1),
        }
    }

    /// An operand that has a cursor is passed from the band at the variable `row` on.
    fn call(&mut self, task: &Task, cursors: &[Option<Cursor>], out: &mut Lines) {
        if task.origin.name().is_some() {
            code!(out, "/* {} */", syntax::list(task.origin.names().map(syntax::comment)));
        }
        let Callee { name, can_fail } = self.definitions.define_task(self.memory, task);
        let argument = |(at, operand): (usize, &Operand)| {
            let moved = cursors.get(at).copied().flatten().and_then(band_offset);
            syntax::sum([self.pointer(operand)].into_iter().chain(moved))
        };
        let call = format!("{name}({})", syntax::list(task.all_operands().enumerate().map(argument)));
        match can_fail {
            true => code!(out, "{{ const int status = {call}; if (status != TN_DONE) return status; }}"),
            false => code!(out, "{call};"),
        }
        if let (Some(layers), Some(name)) = (&mut self.layers, task.origin.name()) {
            let next = layers.len();
            code!(out, "TN_AFTER_LAYER({}, {});", layers.entry(name.into()).or_insert(next), syntax::string(name));
        }
    }

    /// A loop over a table of turns. Each names a stage and its band, or a line buffer and its new first row.
    fn bands(&mut self, Bands { stages, lines, turns }: &Bands, out: &mut Lines) {
        let entry = |turn: &Turn| match *turn {
            Turn::Run { stage, row } => [stage as isize, row],
            Turn::Drop { line, top } => [(stages.len() + line) as isize, top],
        };
        let entries: Vec<[isize; 2]> = turns.iter().map(entry).collect();
        let largest = entries.iter().flatten().map(|number| number.unsigned_abs()).max().unwrap_or(0);
        let bits = [8, 16].into_iter().find(|bits| largest < 1 << (bits - 1)).unwrap_or(32);
        out.push("{");
        code!(out, "static const int{bits}_t turns[][2] = {{");
        for line in entries.chunks(12) {
            code!(out, "{},", syntax::list(line.iter().map(|[action, row]| format!("{{{action}, {row}}}"))));
        }
        out.push("};");
        lines.iter().enumerate().for_each(|(number, line)| code!(out, "tn_size top{number} = {};", line.top));
        code!(out, "for (size_t turn = 0; turn < {}; turn++) {{", turns.len());
        out.push("const tn_size row = turns[turn][1];");
        out.push("switch (turns[turn][0]) {");
        for (number, stage) in stages.iter().enumerate() {
            code!(out, "case {number}:");
            self.call(&stage.task, &stage.cursors, out);
            out.push("break;");
        }
        for (number, LineBuffer { view, .. }) in lines.iter().enumerate() {
            self.definitions.headers.insert("bands.h");
            let pointer = self.pointer(&Operand::write("lines", view));
            code!(out, "case {}:", stages.len() + number);
            code!(out, "tn_drop_rows({pointer}, row - top{number}, {});", syntax::list(view.shape()));
            code!(out, "top{number} = row;");
            out.push("break;");
        }
        out.close(3);
    }

    /// The parameter that holds an operand's buffer, and the buffer's offset in it.
    fn parameter(&self, Operand { view, .. }: &Operand) -> Option<(&'a str, usize)> {
        match self.memory.buffer(view.buffer).storage {
            Storage::Arena => self.entry.map(|(_, plan)| ("arena", plan.offsets[view.buffer.0])),
            Storage::State(offset) => Some(("state", offset)),
            Storage::Port(port) => self.entry.map(|(entry, _)| (entry.port(port).parameter.as_str(), 0)),
            Storage::Constant(_) => self.file.map(|file| ("weights", file.offset(view.buffer))),
        }
    }

    fn pointer(&self, operand: &Operand) -> String {
        let view = &operand.view;
        let parameter = self.parameter(operand);
        let base = parameter.map_or_else(|| weights::address(view.buffer), |(name, _)| name.into());
        let offset = parameter.map_or(0, |(_, offset)| offset / view.dtype.size()) as isize + view.offset;
        let cast = format!("({}{} *){base}", if operand.is_written { "" } else { "const " }, c_type(view.dtype));
        if offset == 0 { cast } else { format!("{cast} + {offset}") }
    }
}

/// The elements from the start of an operand's view to the band at `row`.
fn band_offset(Cursor { stride, before, pitch, line }: Cursor) -> Option<String> {
    let mut first = syntax::scaled("row", stride as isize)?;
    if before != 0 {
        first = format!("{first} - {before}");
    }
    if let Some(line) = line {
        first = format!("{first} - top{line}");
    }
    syntax::scaled(&format!("({first})"), pitch)
}
