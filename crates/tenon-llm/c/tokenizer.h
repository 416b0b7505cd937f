#pragma once
/* Byte-pair encoding, in the stages of the tokenizers library: added tokens, normalizing, words, merges. */

#include "normalize.h"
#include "words.h"

static const unsigned char *spelling(int32_t token) { return spellings + spelling_starts[token]; }
static int spelling_size(int32_t token) { return spelling_starts[token + 1] - spelling_starts[token]; }

/* -1 if there is none. */
static int32_t token_spelled(const unsigned char *bytes, int size) {
    for (int low = 0, high = COUNT(by_spelling); low < high;) {
        const int middle = (low + high) / 2, own = spelling_size(by_spelling[middle]);
        int order = memcmp(spelling(by_spelling[middle]), bytes, (size_t)(own < size ? own : size));
        if (!order) order = own - size;
        if (!order) return by_spelling[middle];
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return -1;
}

/* A token of a word, in a list from which merges take some out. */
typedef struct {
    int32_t token, rank, merged; /* The rank and the result are those of a merge with the next one. */
    int previous, next;
} symbol;

/* Looks up the merge at a symbol, and plays it up a tournament whose winner, at 1, is the most urgent merge. */
static void rank_merge(symbol *symbols, int count, int *winners, int at) {
    symbol *own = &symbols[at];
    const int32_t *row = own->next < count ? row_of_pair(&merges, own->token, symbols[own->next].token) : NULL;
    own->rank = row ? row[2] : INT32_MAX, own->merged = row ? row[3] : -1;
    for (int match = (count + at) / 2; match > 0; match /= 2) {
        const int a = winners[2 * match], b = winners[2 * match + 1];
        winners[match] = symbols[a].rank < symbols[b].rank || (symbols[a].rank == symbols[b].rank && a < b) ? a : b;
    }
}

/* Merges the tokens from `first` on. */
static void merge(numbers *tokens, int first) {
    const int count = tokens->count - first;
    symbol *symbols = (symbol *)resized(NULL, (size_t)count * sizeof *symbols);
    int *winners = (int *)resized(NULL, 2 * (size_t)count * sizeof *winners);
    for (int at = 0; at < count; at++) {
        const symbol unranked = {tokens->at[first + at], INT32_MAX, -1, at - 1, at + 1};
        symbols[at] = unranked, winners[at] = 0, winners[count + at] = at;
    }
    for (int at = 0; at < count; at++) rank_merge(symbols, count, winners, at);
    while (count > 1 && symbols[winners[1]].merged >= 0) {
        const int left = winners[1], right = symbols[left].next, after = symbols[right].next;
        symbols[left].token = symbols[left].merged, symbols[left].next = after, symbols[right].next = count;
        if (after < count) symbols[after].previous = left;
        rank_merge(symbols, count, winners, right);
        rank_merge(symbols, count, winners, left);
        if (left > 0) rank_merge(symbols, count, winners, symbols[left].previous);
    }
    tokens->count = first;
    for (int at = 0; at < count; at = symbols[at].next) push(tokens, symbols[at].token);
    free(symbols), free(winners);
}

static void encode_word(const int32_t *text, int count, numbers *tokens) {
    unsigned char *bytes = (unsigned char *)resized(NULL, 4 * (size_t)count), character[4];
    const int first = tokens->count;
    int size = 0, owes_unknown = 0;
    for (int at = 0; at < count; at++) size += to_utf8(text[at], bytes + size);
    if (TAKES_WHOLE_WORDS && token_spelled(bytes, size) >= 0) push(tokens, token_spelled(bytes, size));
    else
        for (int at = 0, step, unit = 0; at < size; at += step, unit++) {
            int has_bytes = 1;
            step = IS_BYTE_LEVEL ? 1 : to_utf8(text[unit], character);
            const int32_t token = token_spelled(bytes + at, step);
            for (int i = 0; i < step; i++) has_bytes &= byte_tokens[bytes[at + i]] >= 0;
            if (owes_unknown && (token >= 0 || !(has_bytes || FUSES_UNKNOWN))) push(tokens, UNKNOWN_TOKEN), owes_unknown = 0;
            if (token >= 0) push(tokens, token);
            else if (has_bytes)
                for (int i = 0; i < step; i++) push(tokens, byte_tokens[bytes[at + i]]);
            else owes_unknown = UNKNOWN_TOKEN >= 0;
        }
    if (owes_unknown) push(tokens, UNKNOWN_TOKEN);
    merge(tokens, first);
    free(bytes);
}

/* Applies the cuts from `cut` on, each to the words of the one before. */
static void encode_words(const int32_t *text, int count, int cut, numbers *tokens) {
    for (int at = 0, length; at < count; at += length) {
        length = cut < COUNT(cuts) ? first_word(cuts[cut], text + at, count - at) : count;
        if (cut < COUNT(cuts)) encode_words(text + at, length, cut + 1, tokens);
        else encode_word(text, count, tokens);
    }
}

/* Text that holds no added token. */
static void encode_stretch(const unsigned char *bytes, int size, int is_at_start, numbers *tokens) {
    numbers text = {0, 0, 0};
    push(&text, SPACE_MARK);
    push_utf8(&text, bytes, (size_t)size);
    if (COMPOSES) compose(&text);
    for (int at = 0; at < text.count && !IS_BYTE_LEVEL; at++) text.at[at] = text.at[at] == ' ' ? SPACE_MARK : text.at[at];
    const int may_lack = SPACE_PREFIX == PrefixWhereMissing || (SPACE_PREFIX == PrefixWhereMissingAtStart && is_at_start);
    const int has_prefix = text.count > 1 && (SPACE_PREFIX == PrefixAlways || (may_lack && text.at[1] != SPACE_MARK));
    encode_words(text.at + !has_prefix, text.count - !has_prefix, 0, tokens);
    free(text.at);
}

/* Takes out the added tokens of a round, 0 or 1: at each place the longest. */
static void encode_round(const unsigned char *bytes, int size, int round, int is_at_start, numbers *tokens) {
    for (int start = 0, at = 0; at <= size;) {
        int32_t found = -1;
        for (int row = 0; row < added_tokens.rows; row++) {
            const int32_t *added = added_tokens.cells + row * added_tokens.width;
            const int length = spelling_size(added[0]);
            if (added[2] == round && length <= size - at && !memcmp(spelling(added[0]), bytes + at, (size_t)length) &&
                (found < 0 || length > spelling_size(found)))
                found = added[0];
        }
        if (found >= 0 || at == size) {
            if (round == 0) encode_round(bytes + start, at - start, 1, is_at_start && start == 0, tokens);
            else encode_stretch(bytes + start, at - start, is_at_start && start == 0, tokens);
        }
        if (found < 0) at++;
        else push(tokens, found), start = at += spelling_size(found);
    }
}

/* A prompt that went through a chat template has its opening tokens already. */
static numbers encode(const unsigned char *bytes, int size, int is_framed) {
    numbers tokens = {0, 0, 0};
    for (int at = 0; is_framed && at < COUNT(opening_tokens); at++) push(&tokens, opening_tokens[at]);
    encode_round(bytes, size, 0, 1, &tokens);
    for (int at = 0; is_framed && at < COUNT(closing_tokens); at++) push(&tokens, closing_tokens[at]);
    return tokens;
}

/* The bytes that a token stands for, in `out`, which has room for its spelling. Gives their number. */
static int decode(int32_t token, unsigned char *out) {
    int size = 0;
    for (int row = 0; row < added_tokens.rows; row++)
        if (added_tokens.cells[row * added_tokens.width] == token && added_tokens.cells[row * added_tokens.width + 1]) return 0;
    for (int byte = 0; byte < 256; byte++)
        if (byte_tokens[byte] == token) return *out = (unsigned char)byte, 1;
    for (int at = 0; at < spelling_size(token); at++) {
        const int is_mark = !IS_BYTE_LEVEL && at + 3 <= spelling_size(token) && !memcmp(spelling(token) + at, "\xE2\x96\x81", 3);
        out[size++] = is_mark ? ' ' : spelling(token)[at];
        at += is_mark ? 2 : 0;
    }
    return size;
}
