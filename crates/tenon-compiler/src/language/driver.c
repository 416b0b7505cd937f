/* Prefills all but the last tokens, and writes the logits of those:  PROGRAM WEIGHTS TOKENS LOGITS DECODED */

#include <stdio.h>
#include <stdlib.h>

static void *aligned(size_t bytes) {
    char *memory = (char *)malloc(bytes + 64);
    if (!memory) exit(1);
    return memory + (64 - (uintptr_t)memory % 64);
}

int main(int count, char **arguments) {
    void *weights = aligned(WEIGHT_BYTES), *arena = aligned(ARENA_BYTES), *state = aligned(STATE_BYTES);
    int32_t *tokens = (int32_t *)aligned(CONTEXT * sizeof *tokens);
    float *logits = (float *)aligned(VOCABULARY * sizeof *logits);
    FILE *files[3];
    for (int at = 0; at < 3; at++)
        if (count != 5 || !(files[at] = fopen(arguments[1 + at], at < 2 ? "rb" : "wb"))) return 2;
    const int32_t all = (int32_t)fread(tokens, sizeof *tokens, CONTEXT, files[1]), prompt = all - atoi(arguments[4]);
    if (!fread(weights, WEIGHT_BYTES, 1, files[0])) return (void)weights_name, 1;
    clear_cache(state);
    if (feed_tokens(weights, arena, state, tokens, prompt)) return 1;
    for (int32_t at = prompt; at < all; at++)
        if (predict_next(weights, arena, state, tokens[at], logits) || !fwrite(logits, VOCABULARY * sizeof *logits, 1, files[2]))
            return 1;
    return fclose(files[2]) != 0;
}
