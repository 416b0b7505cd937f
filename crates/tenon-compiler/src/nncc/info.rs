//! An info file: one input or output a line, as in `input, Placeholder:0, TF_FLOAT, [1, 3, 3, 2]`.

use tenon_import::Session;
use tenon_ir::{DType, Error, Model, Result, Type, ensure, error};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Info {
    inputs: Vec<Entry>,
    outputs: Vec<Entry>,
}

#[derive(Debug, PartialEq)]
struct Entry {
    name: String,
    dtype: DType,
    shape: Vec<usize>,
}

impl Info {
    pub(crate) fn parse(contents: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(contents);
        let mut info = Self::default();
        for (number, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            let text = text.split_once('#').map_or(text, |(before, _)| before);
            if text.trim().is_empty() {
                continue;
            }
            let mut line = Line { number, text, start: 0, next: 0 };
            let list = match line.until(',')?.to_ascii_lowercase().as_str() {
                "input" => &mut info.inputs,
                "output" => &mut info.outputs,
                _ => return Err(line.expected("`input` or `output`")),
            };
            list.push(line.entry()?);
        }
        ensure!(!info.outputs.is_empty(), "it lists no output");
        Ok(info)
    }

    /// Asks for the listed tensors, wherever the user has not asked for something else.
    pub(crate) fn request(&self, options: &mut tenon_import::Options) {
        for (names, entries) in [(&mut options.input_names, &self.inputs), (&mut options.output_names, &self.outputs)] {
            if names.is_empty() {
                names.extend(entries.iter().map(|entry| entry.name.clone()));
            }
        }
        for Entry { name, shape, .. } in self.inputs.iter().filter(|entry| options.input_names.contains(&entry.name)) {
            if options.input_shapes.iter().all(|(given, _)| given != name) {
                options.input_shapes.push((name.clone(), shape.clone()));
            }
        }
    }

    /// Warns where the graph disagrees with the file. The graph is right, as it is what computes the tensor.
    pub(crate) fn check(&self, model: &Model, session: &mut Session) {
        for (name, value) in model.named_inputs().chain(model.named_outputs()) {
            let Some(entry) = self.inputs.iter().chain(&self.outputs).find(|entry| entry.name == name) else {
                continue;
            };
            let (listed, actual) = (Type::new(entry.dtype, entry.shape.as_slice()), model.graph.ty(value));
            if listed.dtype != actual.dtype || !listed.shape.may_equal(&actual.shape) {
                session.warn(format!("the info file lists {name:?} as {listed}, and it is {actual}"));
            }
        }
    }
}

struct Line<'a> {
    number: usize,
    text: &'a str,
    /// Where the field that was read last starts.
    start: usize,
    next: usize,
}

impl<'a> Line<'a> {
    fn entry(&mut self) -> Result<Entry> {
        let name = self.until(',')?;
        if name.is_empty() {
            return Err(self.expected("a tensor's name"));
        }
        let dtype = super::dtype_named("TF_", self.until(',')?);
        let dtype = dtype.ok_or_else(|| self.expected("a type such as TF_FLOAT or TF_INT32"))?;
        if !self.until('[')?.is_empty() {
            return Err(self.expected("`[`"));
        }
        let mut shape = Vec::new();
        loop {
            let end = if self.text[self.next..].contains(',') { ',' } else { ']' };
            match self.until(end)? {
                "" if end == ']' => break,
                size => shape.push(size.parse().map_err(|_| self.expected("a size"))?),
            }
            if end == ']' {
                break;
            }
        }
        if !self.text[self.next..].trim().is_empty() {
            self.start = self.next;
            return Err(self.expected("the end of the line"));
        }
        Ok(Entry { name: name.strip_suffix(":0").unwrap_or(name).to_owned(), dtype, shape })
    }

    /// The text before the next `end`, trimmed.
    fn until(&mut self, end: char) -> Result<&'a str> {
        let Some((field, _)) = self.text[self.next..].split_once(end) else {
            self.start = self.text.trim_end().len();
            return Err(self.expected(&format!("`{end}`")));
        };
        self.start = self.next + field.len() - field.trim_start().len();
        self.next += field.len() + 1;
        Ok(field.trim())
    }

    fn expected(&self, what: &str) -> Error {
        let column = self.text[..self.start].chars().count() + 1;
        error!("line {}, column {column}: expected {what}", self.number)
            .with_help("a line reads like `input, Placeholder:0, TF_FLOAT, [1, 3, 3, 2]`")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_file_as_editors_save_it() {
        let expected = Info {
            inputs: vec![Entry { name: "x".into(), dtype: DType::F32, shape: vec![1, 3] }],
            outputs: vec![Entry { name: "split:1".into(), dtype: DType::I32, shape: vec![] }],
        };
        let clean = "input, x:0, TF_FLOAT, [1, 3]\noutput, split:1, TF_INT32, []\n";
        let saved = "\u{feff}# 입력\r\n\r\nInput,\tx:0 ,tf_float,[ 1,3 ] # é\r\n \t\r\noutput, split:1, TF_INT32, [ ]";
        for text in [clean, saved] {
            assert_eq!(Info::parse(text.as_bytes()).unwrap(), expected);
        }
    }

    #[test]
    fn points_at_the_mistake() {
        for (line, cause) in [
            ("inpt, x:0, TF_FLOAT, [1]", "line 2, column 1: expected `input` or `output`"),
            ("input, é:0, FLOAT, [1]", "line 2, column 13: expected a type such as TF_FLOAT or TF_INT32"),
            ("input, x:0, TF_FLOAT, [1, -1]", "line 2, column 27: expected a size"),
            ("input, x:0, TF_FLOAT, [1, 2", "line 2, column 28: expected `]`"),
            ("input, x:0, TF_FLOAT, [1] 2", "line 2, column 26: expected the end of the line"),
            ("input, x:0", "line 2, column 11: expected `,`"),
            ("input, x:0, TF_FLOAT, [1]", "it lists no output"),
        ] {
            assert_eq!(Info::parse(format!("# ends\n{line}\n").as_bytes()).unwrap_err().cause(), cause);
        }
    }
}
