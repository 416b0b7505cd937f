//! The chat template, and the text that it puts around one message.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, context};
use serde_json::Value;
use tenon_ir::{Result, ensure, error};

use super::{items, special_token};
use crate::folder::Folder;

/// The variables by which a template names tokens.
pub(super) const TOKEN_ROLES: [&str; 4] = ["bos_token", "eos_token", "pad_token", "unk_token"];
/// Instructions past which a template is taken to run for ever.
const FUEL: u64 = 1 << 20;

pub(super) fn template(folder: &mut Folder, settings: &Value) -> Result<Option<String>> {
    const FILE: &str = "chat_template.jinja";
    if folder.has(FILE) {
        let text = String::from_utf8(folder.text(FILE)?.into()).map_err(|cause| error!("{FILE}: {cause}"))?;
        return Ok(Some(text.replace("\r\n", "\n")));
    }
    let own = &settings["chat_template"];
    let named = items(own).iter().find(|entry| entry["name"] == "default").map(|entry| &entry["template"]);
    Ok(named.unwrap_or(own).as_str().map(String::from))
}

/// LiteRT-LM has the same parser, and would fail at the first message.
pub(super) fn check_syntax(template: &str) -> Result<()> {
    Environment::new().template_from_str(template).map(drop).map_err(|cause| {
        error!("the chat template cannot be read: {cause}")
            .with_help("mend it in chat_template.jinja or in tokenizer_config.json")
    })
}

/// How the template turns a user's first message into a prompt.
#[derive(Default)]
pub(super) struct Turn {
    pub before: String,
    pub after: String,
    /// Whether the message loses the white space at its ends.
    pub trims: bool,
}

impl Turn {
    pub(super) fn of(template: &str, settings: &Value) -> Result<Self> {
        const PROBE: &str = "Tenon <probe> & \"Text\"";
        let render = |message: &str| {
            render(template, settings, message).map_err(|cause| error!("the chat template cannot be applied: {cause}"))
        };
        let (prompt, padded) = (render(PROBE)?, format!(" \n{PROBE}\n "));
        let (before, after) = prompt.split_once(PROBE).unwrap_or_default();
        let around = |message: &str| format!("{before}{message}{after}");
        let trims = render(&padded)? == prompt;
        let only_wraps = render("Other")? == around("Other") && (trims || render(&padded)? == around(&padded));
        ensure!(only_wraps, "the chat template does more to a message than put text around it");
        Ok(Self { before: before.into(), after: after.into(), trims })
    }
}

/// As transformers' `apply_chat_template` does it.
fn render(template: &str, settings: &Value, message: &str) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.set_fuel(Some(FUEL));
    for role in TOKEN_ROLES {
        special_token(settings, role).into_iter().for_each(|text| environment.add_global(role, text));
    }
    let messages = vec![context! { role => "user", content => message }];
    environment.render_str(template, context! { messages, add_generation_prompt => true })
}
