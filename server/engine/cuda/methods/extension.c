#include "engine/cuda/methods/extension.h"

#include "engine/cuda/driver/compiler.h"
#include "engine/cuda/driver/disposal.h"

#include <stdlib.h>

static hx_status open_extension(hx_cuda_context *context, hx_method method, hx_error *error) {
    const hx_extension_type *type = hx_method_table[method];

    HX_CUDA(hx_cu.cuCtxSetCurrent(context->device->primary));
    void *self = calloc(1, type->bytes);
    if (!self)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a method's kernels");
    const hx_status status = type->open(context, self, error);
    if (status == HX_OK) {
        context->extensions[method].self = self;
    } else {
        type->close(self);
        free(self);
    }
    return status;
}

hx_status hx_cuda_extension(hx_cuda_context *context, hx_method method, void **self, hx_error *error) {
    hx_extension *extension = &context->extensions[method];
    pthread_mutex_lock(&extension->lock);
    const hx_status status = extension->self ? HX_OK : open_extension(context, method, error);
    *self = extension->self;
    pthread_mutex_unlock(&extension->lock);
    return status;
}

hx_status hx_cuda_prepare(hx_context *base, hx_method method, hx_error *error) {
    void *self = NULL;
    return hx_cuda_extension((hx_cuda_context *)base, method, &self, error);
}

void hx_cuda_close_extensions(hx_cuda_context *context) {
    for (hx_method method = 0; method < HX_METHODS; method++) {
        hx_extension *extension = &context->extensions[method];
        if (extension->self)
            hx_method_table[method]->close(extension->self);
        free(extension->self);
        pthread_mutex_destroy(&extension->lock);
    }
}

hx_status hx_module_open(const hx_cuda_context *context, const hx_module_recipe *recipe, CUmodule *module,
                         hx_error *error) {
    char *source = NULL;
    HX_TRY(hx_source_print_with(&context->layout, recipe->print, recipe->argument, &source, error));
    const hx_compilation compilation = {.name = recipe->name,
                                        .source = source,
                                        .sm = context->device->sm,
                                        .options = hx_source_options(&context->layout),
                                        .cache_directory = context->device->cache_directory};
    const hx_status status = hx_kernels_load(&compilation, module, error);
    free(source);
    return status;
}

void hx_module_close(CUmodule module) {
    hx_disposal_defer_module(module);
}
