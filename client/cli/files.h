/* Reading inputs and writing outputs. A failure names the file and ends the program. */
#ifndef HX_CLI_FILES_H
#define HX_CLI_FILES_H

#include <stdio.h>

typedef struct {
    const char *path;
    char *bytes; /* followed by a zero; the caller frees them */
    size_t size;
} hx_input;

/* Reads a plain or compressed file, or a pipe. */
hx_input hx_input_read(const char *path);

/* A file is written under another name and renamed when whole, so that a failure leaves the old one as it was. */
typedef struct {
    FILE *stream;
    char *path;
    char *draft; /* NULL for a pipe, device or link, which is written directly */
} hx_output;

/* Takes over `path`, which is from malloc. */
hx_output hx_output_open(char *path);
void hx_output_close(hx_output *output);

/* Removes the drafts of files that are still open. */
void hx_outputs_abandon(void);

/* Makes the folder and its parents, and checks that it can be written to. */
void hx_folder_make(const char *path);
void hx_folder_remove(const char *path);

/* A variable's value, or NULL if it is unset or empty. */
const char *hx_environment(const char *name);

/* `name` in one of the user's XDG folders, which is `variable` or else `~/fallback`. The caller frees it. */
char *hx_user_path(const char *variable, const char *fallback, const char *name);

#endif
