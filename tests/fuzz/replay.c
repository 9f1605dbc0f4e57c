/* Runs a fuzz target without libFuzzer: on each file named, whole and cut short at a spread of lengths. */
#include "fuzz.h"

#include <string.h>

enum { MAX_BYTES = 1 << 16, CUTS = 50 };

int main(int count, char **paths) {
    static uint8_t bytes[MAX_BYTES];
    REQUIRE(count > 1);
    for (int i = 1; i < count; i++) {
        FILE *file = fopen(paths[i], "rb");
        REQUIRE(file);
        const size_t size = fread(bytes, 1, sizeof bytes, file);
        REQUIRE(size > 0 && feof(file));
        fclose(file);
        puts(paths[i]);
        for (size_t cut = 0; cut < size; cut += 1 + size / CUTS) {
            uint8_t *exact = malloc(size - cut); /* so that a read past the end shows */
            REQUIRE(exact);
            LLVMFuzzerTestOneInput(memcpy(exact, bytes, size - cut), size - cut);
            free(exact);
        }
    }
    return EXIT_SUCCESS;
}
