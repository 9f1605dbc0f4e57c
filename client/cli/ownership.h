/* Decides which files hrex may replace: those that it wrote, that nobody has changed since, and that are neither
 * symbolic links nor the command's inputs. A refusal ends the program. client/python/hrex/_output.py has the same rule.
 */
#ifndef HX_CLI_OWNERSHIP_H
#define HX_CLI_OWNERSHIP_H

#include "options.h"

/* BLAKE2b in hexadecimal, as `b2sum -l 128` prints it. */
typedef struct {
    char text[33];
} hx_checksum;

/* The text is "" if the file cannot be read. */
hx_checksum hx_checksum_of(const char *path);

hx_checksum hx_checksum_of_text(const char *text);

/* Records a file's checksum in an extended attribute, where the file system has those. */
void hx_mark_as_ours(const char *path);

/* Tells from a file's first bytes, which a zero follows, whether it is of a kind that hrex writes. */
typedef bool hx_recogniser(const char *start, size_t size);

/* Whether this is a regular file that hrex wrote. The `recorded` checksum decides; without one, the mark; and without
 * that, `recognise`, which is all there is for the files of earlier releases. Either may be NULL. */
bool hx_is_ours(const char *path, const char *recorded, hx_recogniser *recognise);

/* Refuses a file that the command reads, by whatever name. */
void hx_refuse_input(const hx_options *options, const char *path);

/* For a path that is not hrex's own: refuses anything there but an empty file. */
void hx_refuse_foreign(const char *path);

#endif
