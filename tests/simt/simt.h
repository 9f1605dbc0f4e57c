/* What the files of the stand-in libraries share. README.md describes them. */
#ifndef SIMT_H
#define SIMT_H

#include "engine/cuda/driver/driver_api.h"
#include "language/runtime.h"

#include <stdbool.h>
#include <stdint.h>

#define SIMT_EXPORT __attribute__((visibility("default")))

/* NOLINTBEGIN(bugprone-macro-parentheses): these expand to declarations. */
#define SIMT_DECLARE_CU(name, suffix, parameters) SIMT_EXPORT CUresult name##suffix parameters;
#define SIMT_DECLARE_NVRTC(name, suffix, parameters) SIMT_EXPORT nvrtcResult name parameters;
#define SIMT_DECLARE_CUFFT(name, suffix, parameters) SIMT_EXPORT cufftResult name parameters;
/* NOLINTEND(bugprone-macro-parentheses) */
HX_CU_FUNCTIONS(SIMT_DECLARE_CU)
HX_NVRTC_FUNCTIONS(SIMT_DECLARE_NVRTC)
HX_CUFFT_FUNCTIONS(SIMT_DECLARE_CUFFT)

/* A "cubin" is this, then the path of a shared object. */
#define SIMT_IMAGE_TAG "simt module "

/* ---- device.c ---- */

enum { SIMT_MAX_DEVICES = 8 };

typedef struct {
    int sm;
    size_t taken_bytes; /* by other programs */
    CUresult context_result;
} simt_card;

typedef struct {
    int devices;
    simt_card cards[SIMT_MAX_DEVICES];
    size_t memory_bytes;
    CUresult init_result;
    int driver_version;
    bool has_pools;
    bool shuffled;
} simt_settings;

const simt_settings *simt_configuration(void);

/* Of the current context's card, or else the first. */
const simt_card *simt_current_card(void);
int simt_shared_limit(void);

bool simt_has_context(void);

/* One lock guards the whole driver, kernels included. This holds it until the enclosing block ends. */
#define SIMT_LOCKED __attribute__((cleanup(simt_unlock), unused)) const int simt_locked = simt_lock()
int simt_lock(void);
void simt_unlock(const int *unused);

/* Below `limit`, and always 0 unless the run is shuffled. */
unsigned simt_random(unsigned limit);

/* Zeroed; aborts if there is no memory. */
SIMT_EXPORT void *simt_allocate(size_t bytes);
SIMT_EXPORT void simt_spoil(void *memory, size_t bytes);

/* ---- streams.c ---- */

/* For tests. While the card is held, queued work runs only if the host waits for it, and a query finds it not ready. */
SIMT_EXPORT void simt_hold(bool held);

/* For tests: how many kernels, copies and fills have run. */
SIMT_EXPORT long simt_work_done(void);

/* Queues `run(data)` as simt_enqueue does, or runs it at once on the thread's own stream, which is always idle. */
CUresult simt_enqueue_release(CUstream stream, void (*run)(void *), void *data);

/* Queues `run(data)`, and frees `data` once it can run no more. */
SIMT_EXPORT CUresult simt_enqueue(CUstream stream, void (*run)(void *), void *data);

bool simt_is_capturing(CUstream stream);

/* Whether the calling thread may allocate, free or wait for the whole device. */
CUresult simt_check_thread(void);

/* ---- blocks.c ---- */

typedef struct {
    unsigned x, y, z;
} simt_index;

typedef struct {
    const simt_module_contents *module;
    const simt_kernel *kernel;
    simt_index grid, block;
    unsigned shared_bytes;
    void **arguments;
} simt_launch;

void simt_run(const simt_launch *launch);

/* ---- fibre.c ---- */

typedef void *simt_fibre;

/* `body` never returns. */
simt_fibre simt_fibre_create(void (*body)(void));
void simt_fibre_switch(simt_fibre *suspended, simt_fibre resumed);

#endif
