//! One HTML file that works offline.

use serde::Serialize;
use serde_json::json;
use tenon_ir::{Model, Op, Port, Result, error};

use crate::Costs;
use crate::drawing::{Ends, draw};
use crate::layout::BOX;

/// Beyond this, laying a graph out takes minutes and nobody can read it.
const MAX_DRAWN_NODES: usize = 10_000;

/// What a page shows.
pub struct Page<'a> {
    pub title: String,
    pub model: &'a Model,
    pub problems: Vec<Problem>,
    /// Source nodes with the signal-to-noise ratio, in decibels, that quantization leaves them.
    pub sqnr: Vec<(String, f64)>,
}

/// Something that cannot be compiled.
#[derive(Serialize)]
pub struct Problem {
    pub text: String,
    /// The source nodes that it concerns, which are marked.
    pub nodes: Vec<String>,
}

impl Page<'_> {
    pub fn render(&self) -> Result<String> {
        let Model { graph, inputs, outputs, states, .. } = self.model;
        let nodes = graph.with_nested().into_iter().flat_map(|graph| graph.nodes());
        let count = nodes.filter(|node| !matches!(node.op, Op::Constant(_))).count() + inputs.len() + outputs.len();
        if count > MAX_DRAWN_NODES {
            let error = error!("the model has {count} nodes, and a page draws at most {MAX_DRAWN_NODES}");
            return Err(error.with_help("draw a part of it, with --input-name and --output-name"));
        }
        let states = || states.iter().map(|state| state.name.as_str());
        let ends =
            Ends { inputs: names(inputs).chain(states()).collect(), outputs: names(outputs).chain(states()).collect() };
        let (costs, mut drawings) = (Costs::new(graph), Vec::new());
        draw("whole model".to_owned(), &costs, &ends, &mut drawings)?;
        let data = json!({
            "title": self.title,
            "totals": costs.totals(),
            "box": BOX,
            "drawings": drawings,
            "problems": self.problems,
            "sqnr": self.sqnr,
        });
        Ok(format!(
            include_str!("../assets/page.html"),
            style = include_str!("../assets/page.css"),
            script = [
                include_str!("../assets/dom.js"),
                include_str!("../assets/canvas.js"),
                include_str!("../assets/page.js")
            ]
            .concat(),
            // Without a `<`, no name can end the element that holds the data.
            data = data.to_string().replace('<', "\\u003c"),
        ))
    }
}

fn names(ports: &[Port]) -> impl Iterator<Item = &str> {
    ports.iter().map(|port| port.name.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_data() {
        let name = "</script><img src=x onerror=alert(1)>";
        let model = Model::new("%x = input f32[2]\n%y = tanh %x\nreturn %y\n".parse().unwrap(), [name], ["y"]);
        let html = Page { title: name.into(), model: &model, problems: Vec::new(), sqnr: Vec::new() }.render().unwrap();
        assert!(!html.contains("<img"));

        let data = html.split_once(r#"id="data">"#).and_then(|(_, rest)| rest.split_once("</script>")).unwrap().0;
        let data: serde_json::Value = serde_json::from_str(data).unwrap();
        let items = data["drawings"][0]["items"].as_array().unwrap();
        assert_eq!(items[0]["names"][0], name);
        assert_eq!(items.iter().map(|item| &item["op"]).collect::<Vec<_>>(), ["input", "tanh", "output"]);
        assert!(items.is_sorted_by(|a, b| a["centre"][1].as_i64() < b["centre"][1].as_i64()));
    }
}
