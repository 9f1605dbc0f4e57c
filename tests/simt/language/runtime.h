/* What a compiled module and the stand-in driver know of each other. Both C and C++, with no system header. */
#ifndef SIMT_RUNTIME_H
#define SIMT_RUNTIME_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Fills memory that nobody has written: NaN as a float or a double, and huge as an index. */
#define SIMT_GARBAGE 0x7ff7fbde7ff7fbdeULL

typedef struct {
    const char *name; /* NULL ends a module's list */
    void (*call)(void **arguments);
    const unsigned *argument_bytes; /* ends with 0 */
    unsigned max_threads;
} simt_kernel;

/* A module's one export, under the name simt_module. */
typedef struct {
    const simt_kernel *kernels;
    char *shared_begin, *shared_end; /* its static shared memory */
} simt_module_contents;

typedef enum { SIMT_SYNC, SIMT_VOTE, SIMT_SHUFFLE, SIMT_MATCH, SIMT_REDUCE } simt_collective;

typedef struct {
    unsigned long long values[32]; /* garbage for lanes that took no part */
    unsigned members;
    unsigned ballot; /* the members whose value is not 0 */
} simt_meeting;

/* Waits for the lanes in `mask` that have not exited. The result is valid until this thread next waits. */
const simt_meeting *simt_meet(simt_collective kind, unsigned mask, unsigned long long value);

/* Waits for the threads of the block that have not exited, and gives how many of them voted. */
int simt_barrier(int line, int vote);

/* Reports the kernel, block and thread, and aborts. */
void simt_fault(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

extern unsigned simt_lane;
extern void *simt_dynamic_shared;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
