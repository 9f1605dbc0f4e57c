/* Replaces a set of files in a folder as a whole or not at all.
 *
 * The new files are written to FOLDER/.hrex-partial/new. A commit moves the old ones to .hrex-partial/old, renames new
 * to ready, and moves the files of that into the folder. So the folder never holds files of both sets. result.json goes
 * first and comes last, so it is there only with a whole set. If a commit is cut off, as by a power failure, the next
 * hx_staging_begin finishes it if ready exists, and else undoes it. */
#ifndef HX_CLI_STAGING_H
#define HX_CLI_STAGING_H

#include <jansson.h>

#define HX_RESULT_FILE "result.json"

/* Waits until no other command stages files in this folder, and clears up after one that was cut off. */
void hx_staging_begin(const char *folder);

/* Where a new file is written. The caller frees it. */
char *hx_staging_path(const char *name);

/* Removes the folder's files that are keys of `outgoing`, and puts the new files in. Even SIGKILL to hrex does not stop
 * this halfway. */
void hx_staging_commit(const json_t *outgoing);

/* Drops what was not committed. Harmless without a begin. */
void hx_staging_end(void);

#endif
