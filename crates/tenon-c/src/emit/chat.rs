//! A language model's functions. They call its entries `prefill` and `decode`, and count the tokens in the cache.

use tenon_ir::{Result, error};

use super::NOTICE;
use super::interface::{Entry, Interface};
use super::syntax;
use super::weight_file::WeightFile;
use crate::Chat;

/// Both entries take `tokens` and the `position` of the first, and `decode` gives the logits.
pub(super) struct ChatInterface<'a> {
    interface: &'a Interface<'a>,
    chat: &'a Chat,
    prefill: &'a Entry<'a>,
    decode: &'a Entry<'a>,
}

impl<'a> ChatInterface<'a> {
    pub(super) fn new(interface: &'a Interface<'a>, chat: &'a Chat) -> Result<Self> {
        match &interface.entries[..] {
            [prefill, decode] if decode.outputs.len() == 1 => Ok(Self { interface, chat, prefill, decode }),
            _ => Err(error!("a language model needs the entries prefill and decode")),
        }
    }

    /// The count of tokens follows the cache.
    pub(super) fn state_bytes(&self) -> usize {
        self.count_offset() + size_of::<i64>()
    }

    fn count_offset(&self) -> usize {
        self.interface.state_bytes.unwrap_or(0).next_multiple_of(size_of::<i64>())
    }

    fn signatures(&self) -> [String; 3] {
        let (prefix, memory) = (&self.interface.prefix, "const void *weights, void *arena, void *state");
        [
            format!("void {prefix}_reset(void *state)"),
            format!("int {prefix}_prefill({memory}, const int32_t *tokens, int32_t count)"),
            format!("int {prefix}_decode({memory}, int32_t token, float *logits)"),
        ]
    }

    pub(super) fn declarations(&self, weight_bytes: usize) -> String {
        let Interface { macros, prefix, arena_bytes, .. } = self.interface;
        let [reset, prefill, decode] = self.signatures();
        let (state_bytes, context) = (self.state_bytes(), self.chat.context);
        let vocabulary = self.decode.outputs[0].ty.shape.elements();
        format!(
            "\
/* The file of weights. Map it, or read it into memory that is aligned to 64 bytes. */
#define {macros}_WEIGHT_BYTES {weight_bytes}
/* Working memory for one call: aligned to 64 bytes, with any contents. */
#define {macros}_ARENA_BYTES {arena_bytes}
/* The cache of one text: aligned to 8 bytes, best to 64, and emptied by {prefix}_reset. */
#define {macros}_STATE_BYTES {state_bytes}
/* How many tokens the cache holds. */
#define {macros}_CONTEXT {context}
/* Tokens are below this, and each has a logit. */
#define {macros}_VOCABULARY {vocabulary}

{reset};

/* The next two return 0 when done, 1 if a token is not in the vocabulary or the count is negative, 4 if the weights
   belong to another model, and 5 if the tokens do not fit the context. After a failure the cache is as it was. */

/* Adds tokens to the cache. */
{prefill};
/* Adds one token, and gives the logits of the next. */
{decode};
"
        )
    }

    pub(super) fn definitions(&self) -> String {
        let macros = &self.interface.macros;
        let [reset, prefill, decode] = self.signatures();
        let (run_prefill, run_decode) = (&self.prefill.function, &self.decode.function);
        let (chunk, count_at) = (self.prefill.inputs[0].ty.shape.elements(), self.count_offset() / size_of::<i32>());
        let check_weights = WeightFile::check(macros);
        format!(
            "
#define TN_CACHED(state) ((int32_t *)(state))[{count_at}]

static int tn_admit(const void *weights, void *state, const int32_t *tokens, int32_t count) {{
    {check_weights}
    if (count < 0) return TN_BAD_INDEX;
    if (TN_CACHED(state) < 0 || count > {macros}_CONTEXT - TN_CACHED(state)) return TN_CONTEXT_FULL;
    for (int32_t at = 0; at < count; at++)
        if (tokens[at] < 0 || tokens[at] >= {macros}_VOCABULARY) return TN_BAD_INDEX;
    return TN_DONE;
}}

/* No row of the cache is read before it is written. */
{reset} {{ TN_CACHED(state) = 0; }}

{prefill} {{
    int status = tn_admit(weights, state, tokens, count);
    for (int32_t done = 0; done < count && status == TN_DONE; done += {chunk}) {{
        const int32_t position = TN_CACHED(state), taken = (int32_t)tn_least(count - done, {chunk});
        int32_t padded[{chunk}] = {{0}};
        tn_copy(padded, tokens + done, (size_t)taken * sizeof *tokens);
        status = {run_prefill}(weights, arena, state, padded, &position);
        TN_CACHED(state) += taken;
    }}
    return status;
}}

{decode} {{
    const int32_t position = TN_CACHED(state);
    const int status = tn_admit(weights, state, &token, 1);
    if (status != TN_DONE) return status;
    TN_CACHED(state)++;
    return {run_decode}(weights, arena, state, &token, &position, logits);
}}
"
        )
    }

    /// The start of a program: the model's sizes and functions, under names that do not depend on the prefix.
    pub(super) fn main(&self) -> String {
        let Interface { macros, prefix, header_name, .. } = self.interface;
        let mut weights_name = String::new();
        syntax::push_string(self.chat.weights_name.as_bytes(), &mut weights_name);
        format!(
            "{NOTICE}
#define _POSIX_C_SOURCE 200112L
#include <stddef.h>

#include \"{header_name}\"

static const size_t WEIGHT_BYTES = {macros}_WEIGHT_BYTES, ARENA_BYTES = {macros}_ARENA_BYTES;
static const size_t STATE_BYTES = {macros}_STATE_BYTES;
enum {{ CONTEXT = {macros}_CONTEXT, VOCABULARY = {macros}_VOCABULARY }};
static const char weights_name[] = {weights_name};
static void (*const clear_cache)(void *) = {prefix}_reset;
static int (*const feed_tokens)(const void *, void *, void *, const int32_t *, int32_t) = {prefix}_prefill;
static int (*const predict_next)(const void *, void *, void *, int32_t, float *) = {prefix}_decode;

"
        )
    }
}
