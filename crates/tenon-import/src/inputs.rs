//! Joins what a model declares of its inputs with what the user says of them.

use std::collections::HashMap;

use tenon_ir::{Builder, Dim, Origin, Port, Result, Shape, Symbol, Tensor, Type, Value, ensure, error};

use crate::{Options, Session, unknown_name};

/// In a shape that the user gives, a dim that stays as the model has it.
pub const DYNAMIC: usize = usize::MAX;

/// Parts of the names that exporters give a first axis which is no batch.
const LENGTH_WORDS: [&str; 7] = ["seq", "time", "len", "frame", "step", "token", "point"];

type Sizes = HashMap<Symbol, Dim>;

impl Options {
    /// Whether the user gives this tensor a shape or a value.
    pub fn describes(&self, name: &str) -> bool {
        self.input_shapes.iter().any(|(given, _)| given == name) || self.value_of(name).is_some()
    }

    pub fn value_of(&self, name: &str) -> Option<&[f64]> {
        self.input_values.iter().find(|(given, _)| given == name).map(|(_, numbers)| numbers.as_slice())
    }
}

impl Session {
    /// The shape of each input, from its name and its declared shape, if the model declares even a rank.
    ///
    /// A dim that the model leaves open is [`Dim::named`] or [`Dim::fresh`]. Fixing a named dim in one input
    /// fixes it in all.
    pub fn input_shapes(&mut self, declared: &[(&str, Option<Shape>)]) -> Result<Vec<Shape>> {
        let names = || declared.iter().map(|(name, _)| name);
        if let Some((name, _)) = self.options.input_values.iter().find(|(name, _)| !names().any(|own| own == name)) {
            return Err(unknown_name("input", name, names()));
        }
        let mut sizes = self.named_sizes(declared)?;
        let mut given = HashMap::new();
        for (name, shape) in &self.options.input_shapes {
            let Some((_, own)) = declared.iter().find(|(input, _)| input == name) else {
                return Err(unknown_name("input", name, names()));
            };
            let shape = joined(name, shape, own.as_ref())?;
            let fixed = own.iter().flatten().zip(&shape).filter(|(_, size)| size.known().is_some());
            sizes.extend(fixed.filter_map(|(own, size)| Some((own.as_symbol()?.clone(), size.clone()))));
            ensure!(given.insert(name.as_str(), shape).is_none(), "--input-shape gives {name:?} twice");
        }
        let shape_of =
            |(name, own): &(&str, Option<Shape>)| match (given.get(name).or(own.as_ref()), self.options.value_of(name))
            {
                (Some(shape), _) => Ok(settled(shape, &sizes)),
                (None, Some([_])) => Ok(Shape::SCALAR),
                (None, _) => Err(error!("the model does not say what rank its input {name:?} has")
                    .with_help(format!("give its shape, as in --input-shape {name}=1x224x224x3"))),
            };
        let shapes: Vec<Shape> = declared.iter().map(shape_of).collect::<Result<_>>()?;
        let batches = if self.options.needs_fixed_shapes { batch_dims(&shapes) } else { Sizes::new() };
        sizes.extend(batches.clone());
        let is_batch = |dim: &Dim| dim.as_symbol().is_some_and(|symbol| batches.contains_key(symbol));
        let batched: Vec<_> =
            names().zip(&shapes).filter(|(_, shape)| shape.iter().any(is_batch)).map(|(name, _)| name).collect();
        if !batched.is_empty() {
            self.warn(format!(
                "the target needs fixed shapes, so the dynamic batch of {batched:?} is 1; --input-shape gives another"
            ));
        }
        Ok(shapes.iter().map(|shape| settled(shape, &sizes)).collect())
    }

    /// Adds an input, or in its place the constant that the user gives for it.
    pub fn input(&self, b: &mut Builder, name: &str, ty: Type) -> Result<Value> {
        b.set_origin(Origin::new(name));
        let Some(numbers) = self.options.value_of(name) else { return b.input(ty) };
        let is_repeated = self.options.input_values.iter().filter(|(given, _)| given == name).count() > 1;
        ensure!(!is_repeated, "--input-value gives {name:?} twice");
        constant(b, &ty, numbers).map_err(|error| error.context(format_args!("--input-value for {name:?}")))
    }

    /// Those of the inputs that [`Session::input`] has left as inputs.
    pub fn remaining_inputs(&self, inputs: impl IntoIterator<Item = impl Into<Port>>) -> Vec<Port> {
        inputs.into_iter().map(Into::into).filter(|port: &Port| self.options.value_of(&port.name).is_none()).collect()
    }

    fn named_sizes(&self, declared: &[(&str, Option<Shape>)]) -> Result<Sizes> {
        let symbols = declared.iter().flat_map(|(_, shape)| shape).flatten().filter_map(Dim::as_symbol);
        let whole = symbols.filter_map(name_of);
        let mut names: Vec<&str> = whole.flat_map(|name| terms(name).chain([name])).collect();
        names.retain(|name| name.parse::<i64>().is_err());
        names.sort_unstable();
        names.dedup();
        let size_of = |(name, size): &(String, usize)| match names.contains(&name.as_str()) {
            true => Ok((Symbol::Named(name.as_str().into()), Dim::from(*size))),
            false => Err(unknown_name("input dim", name, &names)),
        };
        self.options.dims.iter().map(size_of).collect()
    }
}

/// The shape that the user gives, with the model's own dim wherever that leaves one dynamic.
fn joined(name: &str, given: &[usize], own: Option<&Shape>) -> Result<Shape> {
    let open = |axis: usize| own.and_then(|own| own.get(axis)).cloned().unwrap_or_else(Dim::fresh);
    let shape: Shape =
        given.iter().enumerate().map(|(axis, &size)| if size == DYNAMIC { open(axis) } else { size.into() }).collect();
    match own {
        Some(own) if !own.may_equal(&shape) => {
            Err(error!("--input-shape gives {name:?} the shape {shape}, and the model declares {own}")
                .with_help("give every dim, in the model's own layout; only dynamic dims can be chosen"))
        }
        _ => Ok(shape),
    }
}

fn name_of(symbol: &Symbol) -> Option<&str> {
    if let Symbol::Named(name) = symbol { Some(name) } else { None }
}

/// The names and numbers in a dim's name such as `past + 2*new`.
fn terms(name: &str) -> impl Iterator<Item = &str> {
    name.split(['+', '-', '*']).map(str::trim).filter(|term| !term.is_empty())
}

/// A shape with the sizes that are known. A dim whose name is a sum of products has a size once its terms do.
fn settled(shape: &Shape, sizes: &Sizes) -> Shape {
    let factor = |term: &str| match term.trim().parse::<i64>() {
        Ok(number) => Some(number.into()),
        Err(_) => sizes.get(&Symbol::Named(term.trim().into())).cloned(),
    };
    let product = |text: &str| text.split('*').map(factor).product::<Option<Dim>>();
    let difference = |text: &str| text.split('-').map(product).reduce(|left, right| Some(left? - right?))?;
    let computed = |name: &str| name.split('+').map(difference).sum::<Option<Dim>>();
    let is_formula = |name: &&str| terms(name).nth(1).is_some();
    let size = |symbol: &Symbol| sizes.get(symbol).cloned().or_else(|| computed(name_of(symbol).filter(is_formula)?));
    shape.iter().map(|dim| dim.substitute(&size)).collect()
}

/// A size of 1 for each dim that is named as a batch, and else for the first axis of each input that has further ones.
fn batch_dims(shapes: &[Shape]) -> Sizes {
    let says = |symbol: &Symbol, words: &[&str]| {
        name_of(symbol).is_some_and(|name| words.iter().any(|word| name.to_lowercase().contains(word)))
    };
    let has_matrix = shapes.iter().any(|shape| shape.len() > 1);
    let batch = |shape: &Shape| {
        let named = shape.iter().filter_map(Dim::as_symbol).find(|symbol| says(symbol, &["batch"]));
        let first = shape.first().and_then(Dim::as_symbol).filter(|symbol| has_matrix && !says(symbol, &LENGTH_WORDS));
        Some((named.or(first)?.clone(), Dim::ONE))
    };
    shapes.iter().filter_map(batch).collect()
}

/// One number fills the tensor. Several are its elements, and settle one dynamic dim.
fn constant(b: &mut Builder, ty: &Type, numbers: &[f64]) -> Result<Value> {
    let range = ty.dtype.range().unwrap_or(0..=1);
    let fits = |number: &&f64| ty.dtype.is_float() || (number.fract() == 0.0 && range.contains(&(**number as i64)));
    if let Some(number) = numbers.iter().find(|number| !fits(number)) {
        return Err(error!("{number} is no {}", ty.dtype.numpy_name()));
    }
    let known: Dim = ty.shape.iter().filter(|dim| dim.known().is_some()).product();
    let rest = Dim::from(numbers.len()).floor_div(known.max(1)).max(1);
    let shape: Shape = ty.shape.iter().map(|dim| if dim.known().is_some() { dim } else { &rest }).collect();
    let tensor = Tensor::from_f64s(ty.dtype, [numbers.len()], numbers.iter().copied()).retyped(ty.element())?;
    let listed = b.constant(tensor);
    if numbers.len() == 1 && (ty.shape.is_static() || ty.rank() == 1) {
        let scalar = b.reshape(listed, Shape::SCALAR)?;
        return b.broadcast(scalar, shape);
    }
    let is_settled = numbers.len() > 1 && shape.elements() == numbers.len() as i64;
    ensure!(is_settled, "{} numbers do not settle the shape {}, which --input-shape can fix", numbers.len(), ty.shape);
    b.reshape(listed, shape)
}
