/* Arenas, and builds: functions that allocate from arenas and fail by a jump.
 *
 * All memory comes from two arenas, so that a failure at any depth can leave in one jump with nothing to undo: code
 * that runs inside hx_build_run must hold no other resource across a call that may fail. */
#ifndef HX_BASE_BUILD_H
#define HX_BASE_BUILD_H

#include "base/error.h"

#include <setjmp.h>
#include <stddef.h>

typedef struct hx_arena hx_arena;

typedef struct {
    hx_arena *kept;    /* goes to the finished object */
    hx_arena *scratch; /* is freed when the build ends */
    const char *place; /* starts the message of a failure; or NULL */
    hx_error *error;
    jmp_buf exit;
} hx_build;

/* Runs `body`. If it succeeds, `kept` owns what it kept; if it fails, everything is freed. */
hx_status hx_build_run(void (*body)(hx_build *build, void *argument), void *argument, hx_arena **kept, hx_error *error);
void hx_arena_free(hx_arena *arena);

/* Makes `other`'s memory part of `arena`, to be freed with it. */
void hx_arena_adopt(hx_arena **arena, hx_arena *other);
size_t hx_arena_bytes(const hx_arena *arena);

/* Watches what one thread's arenas take, since a short expression can grow manyfold as it is differentiated. */
typedef struct hx_build_meter {
    double bytes; /* taken since it was set, less what was freed */
    double granted_bytes;
    hx_status (*ask)(struct hx_build_meter *, double more_bytes, hx_error *); /* a refusal fails the build */
} hx_build_meter;

/* For the calling thread, until it is set to NULL. */
void hx_build_set_meter(hx_build_meter *meter);

_Noreturn void hx_build_fail(hx_build *build, hx_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* As hx_fail_field. The field takes the place of build->place. */
_Noreturn void hx_build_fail_field(hx_build *build, hx_status status, const char *field, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Zeroed and aligned; NULL if the host is out of memory. For callbacks that must not jump. */
void *hx_arena_allocate(hx_arena **arena, size_t bytes);

/* The same, but they fail the build, and so never return NULL. */
void *hx_keep(hx_build *build, size_t count, size_t size) __attribute__((returns_nonnull));
void *hx_scratch(hx_build *build, size_t count, size_t size) __attribute__((returns_nonnull));
#define HX_KEEP(build, count, type) ((type *)hx_keep(build, count, sizeof(type)))
#define HX_SCRATCH(build, count, type) ((type *)hx_scratch(build, count, sizeof(type)))

void *hx_keep_copy(hx_build *build, const void *items, size_t count, size_t size);
char *hx_keep_text(hx_build *build, const char *text);
char *hx_scratch_format(hx_build *build, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns a scratch array that starts with `items` and has room for `needed`; `capacity` tracks that room. */
void *hx_scratch_grow(hx_build *build, void *items, size_t *capacity, size_t needed, size_t size);

/* Frees scratch memory that was taken since build->scratch was `mark`. */
void hx_scratch_release(hx_build *build, const hx_arena *mark);

#endif
