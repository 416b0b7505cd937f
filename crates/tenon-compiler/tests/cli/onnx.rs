//! Writes small ONNX models in protobuf's text format, which tenon reads from a `.textproto` file.

#[derive(Clone, Default)]
pub(crate) struct Onnx {
    graph: String,
}

const FLOAT: u8 = 1;
const INT64: u8 = 7;

impl Onnx {
    /// `shape` is such as `batch,3`.
    pub(crate) fn input(self, name: &str, shape: &str) -> Self {
        self.typed_input(name, FLOAT, shape)
    }

    pub(crate) fn int64_input(self, name: &str, shape: &str) -> Self {
        self.typed_input(name, INT64, shape)
    }

    fn typed_input(self, name: &str, element: u8, shape: &str) -> Self {
        let dim = |dim: &str| match dim.parse::<u32>() {
            Ok(size) => format!("dim {{ dim_value: {size} }} "),
            Err(_) => format!("dim {{ dim_param: '{dim}' }} "),
        };
        let dims: String = shape.split_terminator(',').map(dim).collect();
        self.with(format!(
            "input {{ name: '{name}' type {{ tensor_type {{ elem_type: {element} shape {{ {dims} }} }} }} }}"
        ))
    }

    pub(crate) fn weights(self, name: &str, shape: &[usize], values: &[f32]) -> Self {
        self.with(format!("initializer {{ name: '{name}' data_type: {FLOAT} dims: {shape:?} float_data: {values:?} }}"))
    }

    /// Weights in the file of their name.
    pub(crate) fn external_weights(self, name: &str, shape: &[u64]) -> Self {
        let place = format!("data_location: EXTERNAL external_data {{ key: 'location' value: '{name}' }}");
        self.with(format!("initializer {{ name: '{name}' data_type: {FLOAT} dims: {shape:?} {place} }}"))
    }

    pub(crate) fn integers(self, name: &str, shape: &[usize], values: &[i64]) -> Self {
        self.with(format!("initializer {{ name: '{name}' data_type: {INT64} dims: {shape:?} int64_data: {values:?} }}"))
    }

    /// A node that is named as its output is. Its attributes are lists of integers.
    pub(crate) fn node(self, name: &str, op: &str, inputs: &[&str], attributes: &[(&str, &[i64])]) -> Self {
        let attribute =
            |(name, ints): &(&str, &[i64])| format!("attribute {{ name: '{name}' type: INTS ints: {ints:?} }} ");
        let attributes: String = attributes.iter().map(attribute).collect();
        let inputs: String = inputs.iter().map(|input| format!("input: '{input}' ")).collect();
        self.with(format!("node {{ name: '{name}' op_type: '{op}' {inputs} output: '{name}' {attributes} }}"))
    }

    pub(crate) fn along(self, name: &str, op: &str, inputs: &[&str], axis: i64) -> Self {
        self.node_with(name, op, inputs, "axis", axis)
    }

    /// A node with one attribute, which is an integer.
    pub(crate) fn node_with(self, name: &str, op: &str, inputs: &[&str], attribute: &str, value: i64) -> Self {
        let inputs: String = inputs.iter().map(|input| format!("input: '{input}' ")).collect();
        let attribute = format!("attribute {{ name: '{attribute}' type: INT i: {value} }}");
        self.with(format!("node {{ name: '{name}' op_type: '{op}' {inputs} output: '{name}' {attribute} }}"))
    }

    /// An `If`. Each branch is a graph and the name of its result.
    pub(crate) fn branching(self, name: &str, condition: &str, [then, otherwise]: [(Self, &str); 2]) -> Self {
        let branch = |side: &str, (Self { graph }, result): (Self, &str)| {
            format!("attribute {{ name: '{side}_branch' type: GRAPH g {{ {graph} output {{ name: '{result}' }} }} }}")
        };
        let branches = branch("then", then) + &branch("else", otherwise);
        self.with(format!("node {{ name: '{name}' op_type: 'If' input: '{condition}' output: '{name}' {branches} }}"))
    }

    /// Declares the shape of a float tensor that a node computes.
    pub(crate) fn declaring(self, name: &str, shape: &str) -> Self {
        self.with(format!("value_info {}", Self::default().input(name, shape).graph.trim_start_matches("input ")))
    }

    /// The model's text.
    pub(crate) fn giving(self, outputs: &[&str]) -> String {
        let outputs: String = outputs.iter().map(|name| format!("output {{ name: '{name}' }}\n")).collect();
        format!("ir_version: 8 opset_import {{ version: 17 }} graph {{\n{}{outputs}}}\n", self.graph)
    }

    fn with(self, line: String) -> Self {
        Self { graph: self.graph + &line + "\n" }
    }
}
