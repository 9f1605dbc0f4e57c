#include "scheduler/gpu_choice.h"

#include "engine/engine.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* An unclaimed GPU goes ahead of the emptiest if it has at least this share of that one's free part. */
static const double least_share_of_emptiest = 0.5;

hx_gpu_candidate *hx_gpus_list(int count) {
    hx_gpu_candidate *gpus = calloc((size_t)count, sizeof *gpus);
    for (int i = 0; gpus && i < count; i++) {
        gpus[i].ordinal = i;
        snprintf(gpus[i].name, sizeof gpus[i].name, "cuda:%d", i);
    }
    return gpus;
}

/* Daemons that start together all find the same GPU empty, so memory alone would not spread them. A name in Linux's
 * abstract namespace is seen by every user, needs no folder, and goes when its process ends, however that ends. The
 * socket never listens. */
bool hx_gpu_claim(int ordinal) {
    char uuid[HX_GPU_UUID_BYTES];
    if (!hx_gpu_uuid(ordinal, uuid))
        return false;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int length = 1 + snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "hrexd-gpu-%s", uuid);
    const int claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (claim < 0)
        return false;
    if (bind(claim, (const struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + length) == 0)
        return true;
    close(claim);
    return false;
}

/* CUDA tells a GPU's free memory only to a context on it. That is closed again at once, since in exclusive mode it
 * keeps everyone else out. */
static void measure(hx_gpu_candidate *gpu) {
    hx_device *device = NULL;
    if (hx_device_open(gpu->name, &(hx_device_options){0}, &device, &gpu->failure) != HX_OK)
        return;
    gpu->free_part = (double)hx_device_available_bytes(device) / (double)hx_device_describe(device)->memory_bytes;
    hx_device_close(device);
}

static int compare_emptiest_first(const void *first, const void *second) {
    const hx_gpu_candidate *a = first, *b = second;
    return a->free_part != b->free_part ? (a->free_part < b->free_part) - (a->free_part > b->free_part)
                                        : a->ordinal - b->ordinal;
}

void hx_gpus_put_free_first(hx_gpu_candidate *gpus, int count) {
    if (count < 2)
        return;
    for (int i = 0; i < count; i++)
        measure(&gpus[i]);
    qsort(gpus, (size_t)count, sizeof *gpus, compare_emptiest_first);
    for (int i = 0; i < count && gpus[i].free_part > least_share_of_emptiest * gpus[0].free_part; i++) {
        if (!hx_gpu_claim(gpus[i].ordinal))
            continue;
        const hx_gpu_candidate chosen = gpus[i];
        for (; i > 0; i--)
            gpus[i] = gpus[i - 1];
        gpus[0] = chosen;
        return;
    }
}
