/* Extensions: the kernels and the memory of one hx_method. A context gets one when it first needs it, so that ordinary
 * runs neither compile nor pay for it. */
#ifndef HX_CUDA_METHODS_EXTENSION_H
#define HX_CUDA_METHODS_EXTENSION_H

#include "engine/cuda/context/batch.h"

struct hx_extension_type {
    size_t bytes; /* of its own struct, which starts as zeros */
    /* May run on any thread while the context works, so it reads only the layout and the device, and queues nothing. */
    hx_status (*open)(const hx_cuda_context *context, void *self, hx_error *error);
    void (*close)(void *self); /* also after `open` has failed */
};

extern const hx_extension_type *const hx_method_table[HX_METHODS];

/* The context's extension for a method, opened now if need be. */
hx_status hx_cuda_extension(hx_cuda_context *context, hx_method method, void **self, hx_error *error);

void hx_cuda_close_extensions(hx_cuda_context *context);

typedef struct {
    const char *name;
    /* Prints what follows the System's constants: further constants, formulas, and the #include of its kernels. */
    void (*print)(const hx_layout *layout, const void *argument, FILE *out);
    const void *argument;
} hx_module_recipe;

/* Compiles a module for the context's System, and loads it. */
hx_status hx_module_open(const hx_cuda_context *context, const hx_module_recipe *recipe, CUmodule *module,
                         hx_error *error);
void hx_module_close(CUmodule module); /* or NULL */

hx_status hx_cuda_prepare(hx_context *base, hx_method method, hx_error *error);

#endif
