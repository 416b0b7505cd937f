#pragma once
/* Unicode's canonical composition, NFC (https://unicode.org/reports/tr15). */

#include "text.h"

static int combining_class(int32_t character) {
    const int32_t *run = row_at_most(&combining_classes, character, INT32_MAX);
    return run ? run[1] : 0;
}

/* The character that two make, or 0. */
static int32_t composed(int32_t first, int32_t second) {
    enum { SYLLABLES = 0xAC00, LEADS = 0x1100, VOWELS = 0x1161, TAILS = 0x11A7 };
    const int32_t *row = row_of_pair(&compositions, first, second);
    if (first >= LEADS && first < LEADS + 19 && second >= VOWELS && second < VOWELS + 21)
        return SYLLABLES + ((first - LEADS) * 21 + second - VOWELS) * 28;
    if (first >= SYLLABLES && first < SYLLABLES + 19 * 21 * 28 && (first - SYLLABLES) % 28 == 0 && second > TAILS &&
        second < TAILS + 28)
        return first + second - TAILS;
    return row ? row[2] : 0;
}

/* Appends a character, ahead of the marks at the end that belong after it. */
static void push_in_order(numbers *text, int32_t character) {
    const int own = combining_class(character);
    int at = text->count;
    push(text, character);
    for (; own && at > 0 && combining_class(text->at[at - 1]) > own; at--) text->at[at] = text->at[at - 1];
    text->at[at] = character;
}

static void compose(numbers *text) {
    numbers parts = {0, 0, 0};
    int starter = -1;
    for (int at = 0; at < text->count; at++) {
        const int32_t *row = row_at_most(&decompositions, text->at[at], INT32_MAX);
        if (!row || row[0] != text->at[at]) push_in_order(&parts, text->at[at]);
        else
            for (int part = 1; part < decompositions.width && row[part]; part++) push_in_order(&parts, row[part]);
    }
    text->count = 0;
    for (int at = 0; at < parts.count; at++) {
        const int own = combining_class(parts.at[at]);
        const int reaches =
            starter >= 0 && (starter == text->count - 1 || combining_class(text->at[text->count - 1]) < own);
        const int32_t both = reaches ? composed(text->at[starter], parts.at[at]) : 0;
        if (both) text->at[starter] = both;
        else {
            starter = own ? starter : text->count;
            push(text, parts.at[at]);
        }
    }
    free(parts.at);
}
