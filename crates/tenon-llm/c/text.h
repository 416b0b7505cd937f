#pragma once
/* Text, and the types of the tables that describe a tokenizer. Those follow this part of the program. */

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A list's elements, without the one that ends it. */
#define COUNT(list) ((int)(sizeof(list) / sizeof *(list)) - 1)
#define SPACE_MARK 0x2581

enum { Other, Letter, Number, Space };
enum { PrefixNever, PrefixAlways, PrefixWhereMissing, PrefixWhereMissingAtStart };
enum { CutEachDigit, CutDigitRuns, CutGpt2Words, CutLlama3Words, CutQwen2Words, CutBeforeSpaceMarks };

static void fail(const char *cause, const char *subject) {
    fprintf(stderr, "error: %s%s\n", cause, subject);
    exit(1);
}

static void *resized(void *memory, size_t bytes) {
    memory = realloc(memory, bytes ? bytes : 1);
    if (!memory) fail("there is not enough memory", "");
    return memory;
}

/* Characters or tokens, in a list that grows. */
typedef struct {
    int32_t *at;
    int count, capacity;
} numbers;

static void push(numbers *list, int32_t number) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 64;
        list->at = (int32_t *)resized(list->at, (size_t)list->capacity * sizeof *list->at);
    }
    list->at[list->count++] = number;
}

typedef struct {
    const int32_t *cells;
    int rows, width;
} table;

/* The last row of a sorted table that is not above the key, which is its first one or two cells. NULL if all are. */
static const int32_t *row_at_most(const table *in, int32_t first, int32_t second) {
    int low = 0, high = in->rows;
    while (low < high) {
        const int middle = (low + high) / 2;
        const int32_t *row = in->cells + middle * in->width;
        if (row[0] < first || (row[0] == first && row[1] <= second)) low = middle + 1;
        else high = middle;
    }
    return low ? in->cells + (low - 1) * in->width : NULL;
}

static const int32_t *row_of_pair(const table *in, int32_t first, int32_t second) {
    const int32_t *row = row_at_most(in, first, second);
    return row && row[0] == first && row[1] == second ? row : NULL;
}

/* Gives the number of bytes. */
static int to_utf8(int32_t character, unsigned char *bytes) {
    const int count = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (int at = count - 1; at > 0; at--, character >>= 6) bytes[at] = (unsigned char)(0x80 | (character & 0x3F));
    bytes[0] = (unsigned char)(count == 1 ? character : 0xFF00 >> count | character);
    return count;
}

static void push_utf8(numbers *characters, const unsigned char *bytes, size_t size) {
    for (size_t at = 0; at < size;) {
        const int count = bytes[at] < 0x80 ? 1 : bytes[at] < 0xE0 ? 2 : bytes[at] < 0xF0 ? 3 : 4;
        int32_t character = count == 1 ? bytes[at] : bytes[at] & 0x7F >> count;
        unsigned char again[4];
        for (int i = 1; i < count && at + (size_t)i < size; i++) character = character << 6 | (bytes[at + (size_t)i] & 0x3F);
        if (size - at < (size_t)count || to_utf8(character, again) != count || memcmp(again, bytes + at, (size_t)count) ||
            character > 0x10FFFF || (character >= 0xD800 && character < 0xE000))
            fail("the prompt is not UTF-8", "");
        push(characters, character);
        at += (size_t)count;
    }
}
