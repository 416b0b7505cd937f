#pragma once
/* Cuts text into words, as the regular expressions of the known tokenizers do. Each function takes text that is not
   empty, and gives the length of its first word. */

#include "text.h"

static int class_of(int32_t character) { return row_at_most(&classes, character, INT32_MAX)[1]; }
static int is_line_break(int32_t character) { return character == '\r' || character == '\n'; }

/* Where the run of characters of one class that starts at `at` ends. */
static int end_of_run(const int32_t *text, int count, int at, int wanted) {
    while (at < count && class_of(text[at]) == wanted) at++;
    return at;
}

/* 's, 't, 're, 've, 'm, 'll or 'd. Gives 0 for anything else. */
static int contraction(const int32_t *text, int count, int ignores_case) {
    int32_t next[2] = {0, 0};
    for (int at = 1; at < count && at < 3 && text[0] == '\''; at++) {
        const int32_t folded = text[at] == 0x17F ? 's' : text[at] >= 'A' && text[at] <= 'Z' ? text[at] + 32 : text[at];
        next[at - 1] = ignores_case ? folded : text[at];
    }
    if (next[0] == 's' || next[0] == 't' || next[0] == 'm' || next[0] == 'd') return 2;
    return ((next[0] == 'r' || next[0] == 'v') && next[1] == 'e') || (next[0] == 'l' && next[1] == 'l') ? 3 : 0;
}

/* White space leaves its last character to the word after it. */
static int spaces(const int32_t *text, int count) {
    const int end = end_of_run(text, count, 0, Space);
    return end > 1 && end < count ? end - 1 : end;
}

static int gpt2_word(const int32_t *text, int count) {
    const int first = text[0] == ' ' && count > 1, own = class_of(text[first]);
    if (contraction(text, count, 0)) return contraction(text, count, 0);
    return own == Space ? spaces(text, count) : end_of_run(text, count, first, own);
}

static int llama3_word(const int32_t *text, int count, int most_digits) {
    const int own = class_of(text[0]), next = count > 1 ? class_of(text[1]) : Space;
    int end;
    if (contraction(text, count, 1)) return contraction(text, count, 1);
    if (own == Number) return end_of_run(text, count < most_digits ? count : most_digits, 0, Number);
    if (own == Letter || (next == Letter && !is_line_break(text[0]))) return end_of_run(text, count, 1, Letter);
    if (own == Other || (text[0] == ' ' && next == Other)) {
        for (end = end_of_run(text, count, 1, Other); end < count && is_line_break(text[end]);) end++;
        return end;
    }
    for (end = end_of_run(text, count, 0, Space); end > 0 && !is_line_break(text[end - 1]);) end--;
    return end ? end : spaces(text, count);
}

static int first_word(int cut, const int32_t *text, int count) {
    int end = 1;
    switch (cut) {
    case CutGpt2Words: return gpt2_word(text, count);
    case CutLlama3Words: return llama3_word(text, count, 3);
    case CutQwen2Words: return llama3_word(text, count, 1);
    case CutBeforeSpaceMarks:
        while (end < count && text[end] != SPACE_MARK) end++;
        return end;
    default:
        if (class_of(text[0]) == Number) return cut == CutEachDigit ? 1 : end_of_run(text, count, 0, Number);
        while (end < count && class_of(text[end]) != Number) end++;
        return end;
    }
}
