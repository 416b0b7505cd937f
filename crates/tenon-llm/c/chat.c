/* Answers a prompt, and prints the answer as it comes. */

#include "tokenizer.h"

#if defined(__unix__) || defined(__APPLE__)
#include <sys/mman.h>
#include <unistd.h>
#define HAS_POSIX 1
#else
#define HAS_POSIX 0
#endif

#define MAX_PROMPT_BYTES (1 << 24)

static const char usage[] = "usage: %s [OPTIONS] [PROMPT]\n\n"
                            "Answers the prompt, or else what comes on standard input.\n\n"
                            "  --raw            continue the text as it is, without the chat template\n"
                            "  --max-tokens N   stop after so many tokens\n"
                            "  --temperature T  draw tokens at random; at 0, the default, take the likeliest\n"
                            "  --seed N         start the random numbers elsewhere\n"
                            "  --weights FILE   the weights, if they are not beside the program or its source\n"
                            "  --tokenize       print the prompt's tokens, and stop\n";

typedef struct {
    const char *prompt, *weights;
    double max_tokens, temperature, seed;
    int is_raw, only_tokenizes;
} options;

static void misused(const char *program, const char *argument) {
    fprintf(stderr, "error: the argument %s is unknown, or its value is missing or wrong\n", argument);
    fprintf(stderr, usage, program);
    exit(2);
}

static options parse(int argc, char **argv) {
    options given = {NULL, NULL, CONTEXT + 1, 0, 0, !HAS_TEMPLATE, 0};
    for (int at = 1, has_options = 1; at < argc; at++) {
        const char *word = argv[at];
        double *number = !strcmp(word, "--max-tokens")    ? &given.max_tokens
                         : !strcmp(word, "--temperature") ? &given.temperature
                         : !strcmp(word, "--seed")        ? &given.seed
                                                          : NULL;
        char *end;
        if ((!has_options || strncmp(word, "--", 2)) && !given.prompt) given.prompt = word;
        else if (!strcmp(word, "--")) has_options = 0;
        else if (!strcmp(word, "--help")) printf(usage, argv[0]), exit(0);
        else if (!strcmp(word, "--raw")) given.is_raw = 1;
        else if (!strcmp(word, "--tokenize")) given.only_tokenizes = 1;
        else if (!strcmp(word, "--weights") && at + 1 < argc) given.weights = argv[++at];
        else if (!number || ++at == argc) misused(argv[0], word);
        else if (*number = strtod(argv[at], &end), *end || end == argv[at] || !(*number >= 0 && *number < 1e18))
            misused(argv[0], word);
    }
    return given;
}

typedef struct {
    unsigned char *at;
    size_t size;
} byte_string;

static void append(byte_string *text, const void *more, size_t size) {
    if (text->size + size > MAX_PROMPT_BYTES) fail("the prompt is longer than 16 MiB", "");
    text->at = (unsigned char *)resized(text->at, text->size + size);
    memcpy(text->at + text->size, more, size);
    text->size += size;
}

static void append_trimmed(byte_string *text, byte_string message) {
    numbers characters = {0, 0, 0};
    unsigned char bytes[4];
    push_utf8(&characters, message.at, message.size);
    int end = characters.count;
    while (end > 0 && class_of(characters.at[end - 1]) == Space) end--;
    for (int at = end_of_run(characters.at, end, 0, Space); at < end; at++)
        append(text, bytes, (size_t)to_utf8(characters.at[at], bytes));
    free(characters.at);
}

static numbers prompt_tokens(const options *given) {
    byte_string message = {NULL, 0}, text = {NULL, 0};
    char chunk[4096];
    append(&message, given->prompt ? given->prompt : "", given->prompt ? strlen(given->prompt) : 0);
    for (size_t size; !given->prompt && (size = fread(chunk, 1, sizeof chunk, stdin));) append(&message, chunk, size);
    append(&text, before_message, given->is_raw ? 0 : COUNT(before_message));
    if (TEMPLATE_TRIMS && !given->is_raw) append_trimmed(&text, message);
    else append(&text, message.at, message.size);
    append(&text, after_message, given->is_raw ? 0 : COUNT(after_message));
    const numbers tokens = encode(text.at, (int)text.size, given->is_raw);
    free(message.at), free(text.at);
    return tokens;
}

/* The file of weights in the folder of `neighbour`. */
static FILE *open_beside(const char *neighbour) {
    byte_string path = {NULL, 0};
    const char *slash = strrchr(neighbour, '/');
    append(&path, neighbour, slash ? (size_t)(slash - neighbour) + 1 : 0);
    append(&path, weights_name, sizeof weights_name);
    FILE *file = fopen((const char *)path.at, "rb");
    free(path.at);
    return file;
}

/* It lasts as long as the program does. */
static void *aligned(size_t bytes) {
    char *memory = (char *)resized(NULL, bytes + 64);
    return memory + (64 - (uintptr_t)memory % 64);
}

static const void *load_weights(const options *given, const char *program) {
    FILE *file = given->weights ? fopen(given->weights, "rb") : open_beside(program);
    const char *name = given->weights ? given->weights : weights_name;
    if (!file && !given->weights) file = open_beside(__FILE__);
    if (!file && !given->weights) file = open_beside("");
    if (!file) fail("cannot open the weights; say where they are with --weights: ", name);
#if HAS_POSIX
    const int is_whole = lseek(fileno(file), 0, SEEK_END) == (off_t)WEIGHT_BYTES;
    void *weights = is_whole ? mmap(NULL, WEIGHT_BYTES, PROT_READ, MAP_SHARED, fileno(file), 0) : NULL;
    if (weights == MAP_FAILED) fail("cannot map the weights: ", name);
#else
    void *weights = aligned(WEIGHT_BYTES);
    const int is_whole = fread(weights, 1, WEIGHT_BYTES, file) == WEIGHT_BYTES;
#endif
    if (!is_whole) fail("these weights are cut short, or belong to another model: ", name);
    fclose(file);
    return weights;
}

static int32_t choose(const float *logits, double temperature, uint64_t *random) {
    int32_t token = 0;
    double total = 0;
    for (int32_t other = 1; other < VOCABULARY; other++) token = logits[other] > logits[token] ? other : token;
    if (temperature == 0) return token;
    const double peak = logits[token];
    for (int32_t other = 0; other < VOCABULARY; other++) total += exp((logits[other] - peak) / temperature);
    /* Knuth's 64-bit congruential generator, whose high bits are the good ones. */
    *random = *random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    total *= ldexp((double)(*random >> 11), -53);
    for (int32_t other = 0; other < VOCABULARY; other++)
        if ((total -= exp((logits[other] - peak) / temperature)) < 0) return other;
    return token;
}

static int is_stop(int32_t token) {
    for (int at = 0; at < COUNT(stop_tokens); at++)
        if (stop_tokens[at] == token) return 1;
    return 0;
}

/* A terminal would obey control characters, so it does not get them. The later ones take two bytes, from 0xC2 0x80. */
static void print(int32_t token, int strips_space) {
    static int owes_lead;
    unsigned char *bytes = (unsigned char *)resized(NULL, (size_t)spelling_size(token));
    const int size = decode(token, bytes);
#if HAS_POSIX
    const int is_terminal = isatty(STDOUT_FILENO);
#else
    const int is_terminal = 1;
#endif
    for (int at = strips_space && size && bytes[0] == ' '; at < size; at++) {
        const int is_control = owes_lead ? bytes[at] < 0xA0 : bytes[at] < ' ' && bytes[at] != '\n' && bytes[at] != '\t';
        if (owes_lead && !is_control) putchar(0xC2);
        owes_lead = is_terminal && bytes[at] == 0xC2;
        if (!owes_lead && !(is_terminal && is_control)) putchar(bytes[at]);
    }
    fflush(stdout);
    free(bytes);
}

static void check(int status) {
    if (status == 4) fail("these weights belong to another model", "");
    if (status) fail("the prompt holds a token that the model does not have", "");
}

int main(int argc, char **argv) {
    const options given = parse(argc, argv);
    const numbers prompt = prompt_tokens(&given);
    if (given.only_tokenizes) {
        for (int at = 0; at < prompt.count; at++) printf(at ? " %ld" : "%ld", (long)prompt.at[at]);
        return putchar('\n') == EOF;
    }
    if (prompt.count == 0) fail("the prompt is empty", "");
    if (prompt.count > CONTEXT) {
        fprintf(stderr, "error: the prompt has %d tokens, and the context holds %d\n", prompt.count, CONTEXT);
        return fputs("help: compile the model with a larger --context\n", stderr), 1;
    }

    const void *weights = load_weights(&given, argv[0]);
    void *arena = aligned(ARENA_BYTES), *state = aligned(STATE_BYTES);
    float *logits = (float *)aligned(VOCABULARY * sizeof *logits);
    uint64_t random = (uint64_t)given.seed * UINT64_C(0x9E3779B97F4A7C15);
    int32_t token = prompt.at[prompt.count - 1];
    int written = 0, is_full = 0;
    clear_cache(state);
    check(feed_tokens(weights, arena, state, prompt.at, prompt.count - 1));
    for (; written < given.max_tokens && !(is_full = prompt.count + written > CONTEXT); written++) {
        check(predict_next(weights, arena, state, token, logits));
        if (is_stop(token = choose(logits, given.temperature, &random))) break;
        print(token, STRIPS_FIRST_SPACE && !given.is_raw && written == 0);
    }
    putchar('\n');
    if (is_full) fprintf(stderr, "warning: the answer stops here, since the context of %d tokens is full\n", CONTEXT);
    return fflush(stdout) || ferror(stdout);
}
