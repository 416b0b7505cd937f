//! One HTML file that works offline.

use serde::Serialize;
use tenon_import::outline::Outline;
use tenon_ir::{Module, Result, ensure, error};

use crate::drawing::{Drawing, draw_entry, draw_outline};
use crate::layout::{BOX, Point};
use crate::{Findings, Weights};

/// Beyond this, a page takes more memory than a browser's tab may have.
const MAX_BOXES: usize = 100_000;

/// They are one module, in which each may use what the earlier ones declare.
const SCRIPTS: &[&str] = &[
    include_str!("../assets/dom.js"),
    include_str!("../assets/model.js"),
    include_str!("../assets/findings.js"),
    include_str!("../assets/canvas.js"),
    include_str!("../assets/search.js"),
    include_str!("../assets/details.js"),
    include_str!("../assets/overview.js"),
    include_str!("../assets/page.js"),
];

/// What a page shows.
pub struct Page<'a> {
    pub title: String,
    /// What tenon made of the model, unless it could not read it.
    pub module: Option<&'a Module>,
    /// The source as its file has it.
    pub source: &'a Outline,
    pub findings: Findings,
}

/// What the page's script reads.
#[derive(Serialize)]
struct Data<'a> {
    title: &'a str,
    box_size: Point,
    weights: Option<Weights>,
    #[serde(flatten)]
    findings: &'a Findings,
    drawings: Vec<Drawing>,
}

impl Page<'_> {
    pub fn render(&self) -> Result<String> {
        let (weights, drawings) = (self.module.map(Weights::of), self.draw()?);
        let data = Data { title: &self.title, box_size: BOX, weights, findings: &self.findings, drawings };
        let data = serde_json::to_string(&data).map_err(|cause| error!("cannot write the page's data: {cause}"))?;
        Ok(format!(
            include_str!("../assets/page.html"),
            style = include_str!("../assets/page.css"),
            script = SCRIPTS.concat(),
            // Without a `<`, no name can end the element that holds the data.
            data = data.replace('<', "\\u003c"),
        ))
    }

    fn draw(&self) -> Result<Vec<Drawing>> {
        let mut drawings = Vec::new();
        if let Some(module) = self.module {
            for entry in &module.entries {
                let title = if module.has_several_entries() { entry.name() } else { "whole model" };
                draw_entry(title, entry, &mut drawings);
            }
        }
        let boxes = |drawings: &[Drawing]| drawings.iter().map(|drawing| drawing.items.len()).sum::<usize>();
        let compiled = drawings.len();
        draw_outline(self.source, &mut drawings);
        if compiled > 0 && boxes(&drawings) > MAX_BOXES {
            drawings.truncate(compiled);
        }
        if boxes(&drawings) > MAX_BOXES {
            let error = error!("the model has {} nodes, and a page draws at most {MAX_BOXES}", boxes(&drawings));
            return Err(error.with_help("draw a part of it, with --input-name and --output-name"));
        }
        ensure!(!drawings.is_empty(), "the model has no graph to draw");
        drawings.iter_mut().for_each(Drawing::lay_out);
        Ok(drawings)
    }
}

#[cfg(test)]
mod tests {
    use tenon_import::outline::{SourceGraph, SourceNode};
    use tenon_ir::Model;

    use super::*;

    #[test]
    fn a_source_past_the_limit_is_left_out_or_refused() {
        let mut graph = SourceGraph::new("main");
        graph.nodes.resize(MAX_BOXES + 1, SourceNode::default());
        let source = &Outline { graphs: vec![graph] };
        let module = Model::new("%x = input f32[2]\nreturn %x\n".parse().unwrap(), ["x"], ["y"]).into();
        let draw = |module| Page { title: String::new(), module, source, findings: Findings::default() }.draw();
        assert_eq!(draw(Some(&module)).unwrap().len(), 1);
        assert!(draw(None).is_err_and(|error| error.cause().contains("at most 100000")));
    }

    #[test]
    fn names_stay_data() {
        let name = "</script><img src=x onerror=alert(1)>";
        let module = Model::new("%x = input f32[2]\n%y = tanh %x\nreturn %y\n".parse().unwrap(), [name], ["y"]).into();
        let page = Page {
            title: name.into(),
            module: Some(&module),
            source: &Outline::default(),
            findings: Findings::default(),
        };
        let html = page.render().unwrap();
        assert!(!html.contains("<img"));

        let data = html.split_once(r#"id="data">"#).and_then(|(_, rest)| rest.split_once("</script>")).unwrap().0;
        let data: serde_json::Value = serde_json::from_str(data).unwrap();
        let items = data["drawings"][0]["items"].as_array().unwrap();
        assert_eq!(items[0]["name"], name);
        assert_eq!(items.iter().map(|item| &item["op"]).collect::<Vec<_>>(), ["input", "tanh", "output"]);
    }
}
