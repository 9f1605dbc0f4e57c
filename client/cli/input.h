/* Reads input files. A failure names the file and ends the program. */
#ifndef HX_CLI_INPUT_H
#define HX_CLI_INPUT_H

#include <stddef.h>

typedef struct {
    const char *path;
    char *bytes; /* followed by a zero; the caller frees them */
    size_t size;
} hx_input;

/* Reads a plain or compressed file, or a pipe. Compressed data must be whole, and match its checksums. */
hx_input hx_input_read(const char *path);

#endif
