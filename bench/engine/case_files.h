/* Loads a case folder straight into the model, for programs that drive an engine without the daemon. */
#ifndef HX_BENCH_CASE_FILES_H
#define HX_BENCH_CASE_FILES_H

#include "model/ladder.h"

typedef struct {
    hx_system *system;
    hx_frame *frame;
    hx_ladder ladder; /* one state if the folder has no states.tsv */
} hx_case;

/* The text of a plain or gzipped file, which the caller frees; or NULL. */
char *hx_case_read(const char *folder, const char *name, size_t *size);

/* A case that is half open is safe to close. */
hx_status hx_case_open(const char *folder, hx_case *loaded, hx_error *error);
void hx_case_close(hx_case *loaded);

#endif
