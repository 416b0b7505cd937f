//! Joins the shapes that a model declares for its inputs with those that the user gives.

use std::collections::HashMap;

use tenon_ir::{Dim, Result, Shape, Symbol, ensure, error};

use crate::{Session, unknown_name};

impl Session {
    /// The shape of each input, from its name and its declared shape, if the model declares even a rank.
    ///
    /// A dim that the model leaves open is [`Dim::named`] or [`Dim::fresh`]. Fixing a named dim in one input
    /// fixes it in all.
    pub fn input_shapes(&self, declared: &[(&str, Option<Shape>)]) -> Result<Vec<Shape>> {
        let mut sizes = self.named_sizes(declared)?;
        let mut given = HashMap::new();
        for (name, shape) in &self.options.input_shapes {
            let Some((_, own)) = declared.iter().find(|(input, _)| input == name) else {
                return Err(unknown_name("input", name, declared.iter().map(|(name, _)| name)));
            };
            let shape = Shape::from(shape.as_slice());
            ensure!(given.insert(name.as_str(), shape.clone()).is_none(), "--input-shape gives {name:?} twice");
            let Some(own) = own else { continue };
            if !own.may_equal(&shape) {
                let error = error!("--input-shape gives {name:?} the shape {shape}, and the model declares {own}");
                return Err(
                    error.with_help("give every dim, in the model's own layout; only dynamic dims can be chosen")
                );
            }
            sizes.extend(own.iter().zip(shape).filter_map(|(own, size)| Some((own.as_symbol()?.clone(), size))));
        }
        let shape_of = |(name, own): &(&str, Option<Shape>)| match (given.get(name), own) {
            (Some(shape), _) => Ok(shape.clone()),
            (None, Some(own)) => {
                Ok(own.iter().map(|dim| dim.substitute(&|symbol| sizes.get(symbol).cloned())).collect())
            }
            (None, None) => Err(error!("the model does not say what rank its input {name:?} has")
                .with_help(format!("give its shape, as in --input-shape {name}=1x224x224x3"))),
        };
        declared.iter().map(shape_of).collect()
    }

    fn named_sizes(&self, declared: &[(&str, Option<Shape>)]) -> Result<HashMap<Symbol, Dim>> {
        let symbols = declared.iter().flat_map(|(_, shape)| shape).flatten().filter_map(Dim::as_symbol);
        let mut names: Vec<&str> =
            symbols.filter_map(|symbol| if let Symbol::Named(name) = symbol { Some(&**name) } else { None }).collect();
        names.sort_unstable();
        names.dedup();
        let size_of = |(name, size): &(String, usize)| match names.contains(&name.as_str()) {
            true => Ok((Symbol::Named(name.as_str().into()), Dim::from(*size))),
            false => Err(unknown_name("input dim", name, &names)),
        };
        self.options.dims.iter().map(size_of).collect()
    }
}
