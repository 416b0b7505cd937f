//! Steps as text, for the file tests. It is not stable.

use std::collections::HashMap;
use std::fmt::Write;

use super::{Operand, Step, Task};
use crate::memory::{BufferId, Memory, Storage};

/// One line for each task: its kernel and epilogue, what it reads, and what it writes. Constants are left out.
pub(crate) fn listing(memory: &Memory, steps: &[Step]) -> String {
    let mut listing = Listing { memory, numbers: HashMap::new(), text: String::new() };
    for step in steps {
        match step {
            Step::Task(task) => listing.task("", task),
            Step::Receive(copies) => copies.iter().for_each(|copy| listing.task("on entry, ", copy)),
            Step::Bands(bands) => {
                listing.line(&format!("bands, in {} turns", bands.turns.len()));
                bands.stages.iter().for_each(|stage| listing.task("  ", &stage.task));
                for line in &bands.lines {
                    let name = listing.name(line.view.buffer);
                    listing.line(&format!("  {name} holds {} rows", line.view.axes[0].len));
                }
            }
            Step::If(_) => listing.line("if"),
            Step::Else => listing.line("else"),
            Step::Loop => listing.line("loop"),
            Step::BreakUnless(_) => listing.line("break unless"),
            Step::EndIf | Step::EndLoop => listing.line("end"),
        }
    }
    listing.text
}

struct Listing<'a> {
    memory: &'a Memory,
    /// The arena's buffers, in the order in which they appear.
    numbers: HashMap<BufferId, usize>,
    text: String,
}

impl Listing<'_> {
    fn line(&mut self, line: &str) {
        writeln!(self.text, "{line}").expect("writing to a string succeeds");
    }

    fn task(&mut self, indent: &str, task: &Task) {
        let ops = task.epilogue.iter().flat_map(|epilogue| &epilogue.ops).filter(|(op, _)| !op.is_leaf());
        let names: Vec<&str> = [task.kernel.name()].into_iter().chain(ops.map(|(op, _)| op.name())).collect();
        let [reads, writes] = [false, true].map(|is_written| {
            let memory = self.memory;
            let shown = |operand: &&Operand| operand.is_written == is_written && !memory.is_constant(&operand.view);
            task.all_operands().filter(shown).map(|operand| self.operand(operand)).collect::<String>()
        });
        self.line(&format!("{indent}{}{reads} ->{writes}", names.join("+")));
    }

    fn operand(&mut self, Operand { view, .. }: &Operand) -> String {
        let shape: Vec<String> = view.shape().iter().map(ToString::to_string).collect();
        format!(" {}:{}[{}]", self.name(view.buffer), view.dtype, shape.join(","))
    }

    fn name(&mut self, buffer: BufferId) -> String {
        let next = self.numbers.len();
        match self.memory.buffer(buffer).storage {
            Storage::Arena => format!("t{}", self.numbers.entry(buffer).or_insert(next)),
            Storage::Port(port) => format!("port{port}"),
            Storage::State(offset) => format!("state{offset}"),
            Storage::Constant(_) => "constant".into(),
        }
    }
}
