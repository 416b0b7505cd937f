//! Language models. The expected values are those of transformers and tokenizers: see `tools/fixtures/language.py`.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox, repository};

const FAMILIES: [&str; 4] = ["llama", "qwen2", "qwen3", "gemma3_text"];
/// As many tokens as `expected.npz` holds. It has the logits of the last eight.
const CONTEXT: &str = "--context 48";

/// Prefills in two uneven parts, decodes to the end of the context, and prints the logits. Refused calls come between.
const DRIVER: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "model.h"
static void *garbage(size_t bytes) { return memset(aligned_alloc(64, (bytes + 63) / 64 * 64), 0xFF, bytes); }
int main(int count, char **arguments) {
    void *weights = garbage(MODEL_WEIGHT_BYTES), *arena = garbage(MODEL_ARENA_BYTES), *state = garbage(MODEL_STATE_BYTES);
    int32_t tokens[MODEL_CONTEXT + 1] = {0};
    float logits[MODEL_VOCABULARY];
    for (int at = 1; at < count; at++) tokens[at - 1] = atoi(arguments[at]);
    model_reset(state);
    if (model_decode(weights, arena, state, 0, logits) != 4) return 1;
    if (!fread(weights, MODEL_WEIGHT_BYTES, 1, fopen("model.weights", "rb"))) return 2;
    if (model_prefill(weights, arena, state, tokens, MODEL_CONTEXT + 1) != 5) return 3;
    if (model_prefill(weights, arena, state, tokens, 3) || model_prefill(weights, arena, state, tokens + 3, 37)) return 4;
    if (model_decode(weights, arena, state, MODEL_VOCABULARY, logits) != 1) return 5;
    for (int at = 40; at < MODEL_CONTEXT; at++) {
        if (model_decode(weights, arena, state, tokens[at], logits)) return 6;
        for (int word = 0; word < MODEL_VOCABULARY; word++) printf("%.9g\n", logits[word]);
    }
    return model_decode(weights, arena, state, 0, logits) != 5;
}
"#;

/// A sandbox with the family's files in the folder `lm`.
pub(crate) fn with_model(family: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("lm")).unwrap();
    for file in fs::read_dir(repository().join("crates/tenon-compiler/tests/language").join(family)).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), sandbox.path("lm").join(file.file_name())).unwrap();
    }
    sandbox
}

pub(crate) fn edit(sandbox: &Sandbox, file: &str, key: &str, value: Value) {
    let mut contents: Value = serde_json::from_slice(&sandbox.read(file)).unwrap();
    contents[key] = value;
    sandbox.write(file, contents.to_string());
}

fn build(sandbox: &Sandbox, arguments: &str) {
    Ran::from(&mut sandbox.command("cc", &format!("-Wall -Wextra -Werror {arguments} -lm -o program"))).exits(0);
}

/// The signal-to-noise ratio of the logits in C against those of transformers, in decibels.
fn decibels_in_c(sandbox: &Sandbox, flags: &str, cc_flags: &str) -> f32 {
    sandbox.tenon(&format!("compile lm {CONTEXT} {flags} -o model.c")).exits(0);
    build(sandbox.write("driver.c", DRIVER), &format!("{cc_flags} model.c driver.c"));
    let [(_, tokens), (_, expected)] = sandbox.load("lm/expected.npz").try_into().unwrap();
    let tokens: Vec<String> = tokens.iter().map(f32::to_string).collect();
    let printed = Ran::from(&mut sandbox.command(sandbox.path("program"), &tokens.join(" "))).exits(0).stdout;
    let actual: Vec<f32> = printed.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(actual.len(), expected.len());
    let noise: f32 = expected.iter().zip(actual).map(|(expected, actual)| (expected - actual).powi(2)).sum();
    10.0 * (expected.iter().map(|logit| logit * logit).sum::<f32>() / noise).log10()
}

#[cfg(unix)]
#[test]
fn each_family_gives_the_logits_of_transformers_in_c() {
    for family in FAMILIES {
        let decibels = decibels_in_c(&with_model(family), "", "");
        assert!(decibels > 90.0, "{family}: {decibels} dB");
    }
}

#[cfg(unix)]
#[test]
fn quantized_c_is_close_and_the_same_on_each_instruction_set() {
    let sandbox = with_model("gemma3_text");
    assert!(sandbox.tenon("compile lm --context 40 --verify -o model.c").exits(0).stderr.contains("built and run"));
    for (mode, least) in [("dynamic-range", 28.0), ("int4", 10.0)] {
        let [plain, native] =
            ["-DTN_SCALAR", "-march=native"].map(|cc| decibels_in_c(&sandbox, &format!("--quantize {mode}"), cc));
        assert!(plain > least && (plain - native).abs() < 1.0, "{mode}: {plain} and {native} dB");
    }
}

#[cfg(unix)]
#[test]
fn the_program_tokenizes_and_answers_as_the_libraries_do() {
    for family in FAMILIES {
        let sandbox = with_model(family);
        sandbox.tenon(&format!("compile lm {CONTEXT} --emit-main -o chat.c")).exits(0);
        build(&sandbox, "-std=c99 chat.c chat_main.c");
        let run = |flags, prompt: &Value| {
            sandbox.command(sandbox.path("program"), flags).arg(prompt.as_str().unwrap()).output().unwrap()
        };
        let expected: Value = serde_json::from_slice(&sandbox.read("lm/expected.json")).unwrap();
        for case in expected["texts"].as_array().unwrap() {
            let printed = String::from_utf8(run("--raw --tokenize", &case[0]).stdout).unwrap();
            assert_eq!(format!("[{}]", printed.trim().replace(' ', ",")), case[1].to_string(), "{family}: {}", case[0]);
        }
        let answer = run("--max-tokens 8", &expected["message"]).stdout;
        assert_eq!(String::from_utf8_lossy(&answer), format!("{}\n", expected["answer"].as_str().unwrap()), "{family}");
        let too_long = run("", &json!("9 ".repeat(60)));
        assert!(too_long.status.code() == Some(1) && too_long.stdout.is_empty());
    }
}

#[test]
fn litert_files_are_verified_by_what_they_predict() {
    let sandbox = with_model("qwen2");
    let report = sandbox.tenon(&format!("compile lm {CONTEXT} -o float.tflite --verify --json")).exits(0).json();
    assert!(report["verification"]["divergence"]["kl"].as_f64().unwrap() < 1e-8);
    assert_eq!(report["ops"]["update_slice"], 8);
    let summary = sandbox.tenon(&format!("compile lm {CONTEXT} -o float.tflite")).exits(0).stderr;
    assert_eq!(summary.matches("kv_cache_v_0 to kv_cache_v_1").count(), 4, "{summary}");

    let report =
        sandbox.tenon(&format!("compile lm {CONTEXT} --quantize int4 -o chat.litertlm --json")).exits(0).json();
    assert!((1e-4..0.2).contains(&report["quantization"]["divergence"]["kl"].as_f64().unwrap()));
    assert!(sandbox.tenon("verify lm chat.litertlm").exits(0).stdout.contains("KL divergence"));
    sandbox.tenon("verify lm chat.litertlm --max-kl 0.0001").exits(3);
    edit(&sandbox, "lm/config.json", "sliding_window", json!(9));
    sandbox.tenon("verify lm float.tflite").exits(3);
}

#[test]
fn a_padded_chunk_at_the_end_of_the_cache_keeps_the_tokens_before_it() {
    let sandbox = with_model("llama");
    let tokens = tenon::Array::from_i64(&[1, 200], (0..200).collect()).unwrap();
    tenon::save_arrays(sandbox.path("text.npz"), &[("tokens".into(), tokens)]).unwrap();
    sandbox.tenon("compile lm --context 200 -o model.tflite --verify --inputs text.npz").exits(0);
}

#[test]
fn a_tied_embedding_is_stored_once() {
    let sandbox = with_model("qwen2");
    let stored_weights = 400 * 32 + 2 * (64 * 32 + 32 * 32 + 3 * 64 * 32);
    for (flags, bytes_each) in [("", 4.0), ("--quantize dynamic-range", 1.125)] {
        sandbox.tenon(&format!("compile lm --context 8 {flags} -o model.c")).exits(0);
        let beside = sandbox.read("model.weights").len() as f64 - f64::from(stored_weights) * bytes_each;
        assert!((0.0..400.0 * 32.0).contains(&beside), "{flags}: {beside}");
    }
}

#[test]
fn what_would_change_the_result_is_refused_by_name() {
    for (key, value, named) in [
        ("partial_rotary_factor", json!(0.5), "partial_rotary_factor"),
        ("rope_parameters", json!({"rope_type": "yarn", "factor": 4.0}), "yarn"),
        ("quantization_config", json!({"bits": 4}), "quantization_config"),
        ("hidden_act", json!("mish"), "hidden_act"),
        ("model_type", json!("mamba"), "mamba"),
        ("mlp_bias", json!(false), "mlp.down_proj.bias"),
        ("hidden_size", json!(64), "embed_tokens"),
        ("num_attention_heads", json!(0), "num_attention_heads"),
    ] {
        let sandbox = with_model("llama");
        edit(&sandbox, "lm/config.json", key, value);
        sandbox.refuses("compile lm -o model.c", &[named]);
    }
    let sandbox = with_model("llama");
    sandbox.refuses("compile lm --context 257 -o model.c", &["max_position_embeddings"]);
    sandbox.refuses("compile lm --dim batch=1 -o model.c", &["--dim"]);
    sandbox.refuses("compile shapes.onnx -o model.litertlm", &["Hugging Face"]);
    edit(&sandbox, "lm/tokenizer.json", "normalizer", json!({"type": "Lowercase"}));
    sandbox.refuses("compile lm --emit-main -o model.c", &["Lowercase"]);
    sandbox.tenon("compile lm -o model.litertlm").exits(0);
    sandbox.write("lm/model.safetensors", &sandbox.read("lm/model.safetensors")[..5000]);
    sandbox.refuses("compile lm -o model.c", &["model.safetensors", "cut short"]);
}

#[test]
fn files_that_would_change_a_prompt_or_the_weights_are_refused() {
    for (file, key, value, named) in [
        ("tokenizer.json", "truncation", json!({"max_length": 8}), "truncation"),
        ("tokenizer.json", "post_processor", json!({"type": "RobertaProcessing"}), "RobertaProcessing"),
        ("tokenizer.json", "model", Value::Null, "no \"model\""),
        ("tokenizer_config.json", "chat_template", json!("{% if %}"), "chat template"),
    ] {
        let sandbox = with_model("llama");
        edit(&sandbox, &format!("lm/{file}"), key, value);
        sandbox.refuses("compile lm -o model.litertlm", &[named]);
        sandbox.refuses("compile lm --emit-main -o model.c", &[named]);
    }
    let sandbox = with_model("llama");
    sandbox.refuses("compile lm/config.json -o model.c", &["give its folder"]);
    sandbox.write("lm/adapter_config.json", "{}");
    sandbox.refuses("compile lm -o model.c", &["adapter_config.json", "merge"]);
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let sandbox = with_model("qwen2");
    let compiled = || {
        sandbox.tenon("compile lm --context 8 --emit-main -o chat.c").exits(0);
        ["chat.c", "chat_main.c", "chat.weights"].map(|file| sandbox.read(file))
    };
    let clean = compiled();
    for name in ["config", "generation_config", "model.safetensors.index", "tokenizer", "tokenizer_config"] {
        let file = format!("lm/{name}.json");
        let text = String::from_utf8(sandbox.read(&file)).unwrap();
        sandbox.write(&file, format!("\u{FEFF}{}\r\n", text.replace('\n', "\r\n")));
    }
    assert!(compiled() == clean);
}
