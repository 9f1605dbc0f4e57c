#include "base/build.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An arena is its newest block. */
struct hx_arena {
    hx_arena *older;
    size_t size;
    size_t used;
    double bytes[];
};

/* Under AddressSanitizer each allocation is a block of its own, so that overruns show. */
#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { BLOCK_BYTES = 0 };
#else
enum { BLOCK_BYTES = 1 << 15 };
#endif

static _Thread_local hx_build_meter *thread_meter;

void hx_build_set_meter(hx_build_meter *meter) {
    thread_meter = meter;
}

static void count_bytes(double bytes) {
    if (thread_meter)
        thread_meter->bytes += bytes;
}

void *hx_arena_allocate(hx_arena **arena, size_t bytes) {
    if (bytes > SIZE_MAX / 2)
        return NULL;
    bytes = (bytes + sizeof(double) - 1) / sizeof(double) * sizeof(double);
    hx_arena *block = *arena;
    if (!block || block->size - block->used < bytes) {
        const size_t size = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
        block = calloc(1, sizeof *block + size);
        if (!block)
            return NULL;
        count_bytes((double)size);
        block->older = *arena;
        block->size = size;
        *arena = block;
    }
    block->used += bytes;
    return (char *)block->bytes + block->used - bytes;
}

static hx_arena *free_blocks(hx_arena *block, const hx_arena *last_kept) {
    while (block != last_kept) {
        hx_arena *older = block->older;
        count_bytes(-(double)block->size);
        free(block);
        block = older;
    }
    return block;
}

void hx_arena_free(hx_arena *arena) {
    free_blocks(arena, NULL);
}

void hx_arena_adopt(hx_arena **arena, hx_arena *other) {
    while (*arena)
        arena = &(*arena)->older;
    *arena = other;
}

size_t hx_arena_bytes(const hx_arena *arena) {
    size_t bytes = 0;
    for (; arena; arena = arena->older)
        bytes += arena->size;
    return bytes;
}

void hx_scratch_release(hx_build *build, const hx_arena *mark) {
    build->scratch = free_blocks(build->scratch, mark);
}

/* This is a function of its own, because a jump leaves the locals of the function that called setjmp undefined. */
static __attribute__((noinline)) bool survives(hx_build *build, void (*body)(hx_build *, void *), void *argument) {
    if (setjmp(build->exit))
        return false;
    body(build, argument);
    return true;
}

hx_status hx_build_run(void (*body)(hx_build *build, void *argument), void *argument, hx_arena **kept,
                       hx_error *error) {
    hx_build build = {.error = error};
    const bool succeeded = survives(&build, body, argument);
    hx_arena_free(build.scratch);
    if (succeeded && kept)
        *kept = build.kept;
    else
        hx_arena_free(build.kept);
    return succeeded ? HX_OK : error->status;
}

void hx_build_fail(hx_build *build, hx_status status, const char *format, ...) {
    char cause[HX_ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    hx_fail(build->error, status, "%s", cause);
    if (build->place)
        hx_error_prefix(build->error, "%s", build->place);
    longjmp(build->exit, 1);
}

void hx_build_fail_field(hx_build *build, hx_status status, const char *field, const char *format, ...) {
    char cause[HX_ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    hx_fail_field(build->error, status, field, "%s", cause);
    longjmp(build->exit, 1);
}

static void ask_meter(hx_build *build, double bytes) {
    enum { SPARE_BYTES = 1 << 18 }; /* so that it seldom asks */
    hx_build_meter *meter = thread_meter;
    if (!meter || meter->bytes + bytes <= meter->granted_bytes)
        return;
    const double more_bytes = meter->bytes + bytes - meter->granted_bytes + SPARE_BYTES;
    if (meter->ask(meter, more_bytes, build->error) != HX_OK)
        longjmp(build->exit, 1);
    meter->granted_bytes += more_bytes;
}

static void *allocate(hx_build *build, hx_arena **arena, size_t count, size_t size) {
    ask_meter(build, (double)count * (double)size);
    size_t bytes;
    void *memory = __builtin_mul_overflow(count, size, &bytes) ? NULL : hx_arena_allocate(arena, bytes);
    if (!memory)
        hx_build_fail(build, HX_OUT_OF_MEMORY, "the host is out of memory");
    return memory;
}

void *hx_keep(hx_build *build, size_t count, size_t size) {
    return allocate(build, &build->kept, count, size);
}

void *hx_scratch(hx_build *build, size_t count, size_t size) {
    return allocate(build, &build->scratch, count, size);
}

void *hx_keep_copy(hx_build *build, const void *items, size_t count, size_t size) {
    void *copy = hx_keep(build, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

char *hx_keep_text(hx_build *build, const char *text) {
    return hx_keep_copy(build, text, strlen(text) + 1, 1);
}

char *hx_scratch_format(hx_build *build, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = hx_scratch(build, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void *hx_scratch_grow(hx_build *build, void *items, size_t *capacity, size_t needed, size_t size) {
    if (needed <= *capacity)
        return items;
    const size_t larger = needed > 2 * *capacity ? needed + 15 : 2 * *capacity;
    void *grown = hx_scratch(build, larger, size);
    if (*capacity)
        memcpy(grown, items, *capacity * size);
    *capacity = larger;
    return grown;
}
