/* Writes output files, and makes folders. A failure names the file and ends the program. */
#ifndef HX_CLI_FILES_H
#define HX_CLI_FILES_H

#include "ownership.h"

#include <stdio.h>

typedef struct {
    FILE *stream;
    char *path;
    char *draft; /* NULL if the path is written directly */
    hx_recogniser *recognise;
} hx_output;

/* The file that a flag names, if hrex may replace what is there: see hx_is_ours. It is written under another name and
 * renamed when whole, so that a failure leaves the old one as it was. A pipe or terminal is written directly. */
hx_output hx_output_open(const hx_options *options, hx_flag flag, hx_recogniser *recognise);

/* A file that does not exist yet. Takes over `path`, which is from malloc. */
hx_output hx_output_create(char *path);

/* Returns once the file is on the disk. */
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
