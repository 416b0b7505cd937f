/* Runs the model on raw little-endian files, and times it:  PROGRAM [WEIGHTS] INPUT.. OUTPUT.. [RUNS] */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#ifdef _OPENMP
#include <omp.h>
#endif

static void fail(const char *what, const char *path) {
    fprintf(stderr, "error: %s %s\n", what, path);
    exit(1);
}

static double seconds(void) {
#ifdef _OPENMP
    return omp_get_wtime();
#else
    return (double)clock() / CLOCKS_PER_SEC;
#endif
}

/* The first 64-byte boundary in a block that lasts as long as the program. */
static void *room(void **block, size_t bytes) {
    if (!(*block = malloc(bytes + 64))) fail("there is not enough", "memory");
    return (char *)*block + (0 - (uintptr_t)*block) % 64;
}

static void read_tensor(const char *path, void *data, size_t bytes) {
    FILE *file = fopen(path, "rb");
    if (!file) fail("cannot open", path);
    if (fread(data, 1, bytes, file) != bytes || fgetc(file) != EOF) {
        fprintf(stderr, "error: %s must hold exactly %lu bytes\n", path, (unsigned long)bytes);
        exit(1);
    }
    fclose(file);
}

static void write_tensor(const char *path, const void *data, size_t bytes) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, bytes, file) != bytes || fclose(file)) fail("cannot write", path);
}

int main(int count, char **arguments) {
    enum { TENSORS = INPUTS + OUTPUTS };
    static void *blocks[TENSORS + 2];
    void *buffers[TENSORS + 2];
    const long runs = count == TENSORS + 2 ? atol(arguments[TENSORS + 1]) : count == TENSORS + 1;
    double fastest = 0;
    if (runs < 1) {
        fprintf(stderr, "usage: %s", arguments[0]);
        for (int i = 0; i < TENSORS; i++)
            fprintf(stderr, " %s_FILE(%lu bytes)", i < (int)INPUTS ? "INPUT" : "OUTPUT", (unsigned long)sizes[i]);
        fprintf(stderr, " [RUNS]\n");
        return 2;
    }
    for (int i = 0; i < TENSORS + 2; i++) buffers[i] = room(&blocks[i], sizes[i]);
    for (int i = 0; i < (int)INPUTS; i++) read_tensor(arguments[1 + i], buffers[i], sizes[i]);
    start(buffers);
    for (long done = 0; done < runs; done++) {
        const double before = seconds();
        const int status = call(buffers);
        const double taken = seconds() - before;
        if (status) {
            fprintf(stderr, "error: the model failed with status %d, which its header explains\n", status);
            return 1;
        }
        if (done == 0 || taken < fastest) fastest = taken;
    }
    for (int i = INPUTS; i < TENSORS; i++) write_tensor(arguments[1 + i], buffers[i], sizes[i]);
    for (int i = 0; i < TENSORS + 2; i++) free(blocks[i]);
    printf("%ld us, the fastest of %ld\n", (long)(1e6 * fastest), runs);
    return 0;
}
