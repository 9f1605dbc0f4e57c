#include "engine/cuda/codegen/program.h"

#include "engine/cuda/driver/compiler.h"
#include "engine/cuda/driver/disposal.h"
#include "engine/cuda/forces/force.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct {
    const hx_layout *layout;
    hx_module_id module;
    hx_compilation compilation;
    hx_cubin cubin; /* empty if the System needs nothing from the module */
    hx_error error;
    pthread_t thread;
    bool has_thread;
} module_job;

static void *compile_module(void *argument) {
    module_job *job = argument;
    char *source = NULL;
    job->error.status = hx_source_print(job->layout, job->module, &source, &job->error);
    job->compilation.source = source;
    if (source)
        job->error.status = hx_kernels_compile(&job->compilation, &job->cubin, &job->error);
    free(source);
    return NULL;
}

hx_status hx_kernel_find(CUmodule module, const char *name, hx_kernel *kernel, hx_error *error) {
    kernel->name = name;
    HX_CUDA(hx_cu.cuModuleGetFunction(&kernel->function, module, name));
    HX_CUDA(hx_cu.cuFuncGetAttribute(&kernel->threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel->function));
    return HX_OK;
}

static hx_status find_kernel(const hx_program *program, hx_module_id module, const char *name, hx_kernel *kernel,
                             hx_error *error) {
    kernel->name = name;
    return module == HX_MODULES ? HX_OK : hx_kernel_find(program->modules[module], name, kernel, error);
}

static hx_status find_force_kernels(const hx_layout *layout, hx_program *program, hx_error *error) {
    for (int entry = 0; entry < hx_force_table_size; entry++) {
        const hx_force_kernels *own = hx_force_kernels_of(layout, entry);
        for (int k = 0; own && k < HX_MOST_FORCE_KERNELS && own->names[k]; k++)
            HX_TRY(find_kernel(program, HX_MODULE_SPACE, own->names[k], &program->of_kind[entry][k], error));
    }
    return HX_OK;
}

static hx_status load_modules(const module_job *jobs, hx_program *program, hx_error *error) {
    for (int module = 0; module < HX_MODULES; module++) {
        if (jobs[module].error.status != HX_OK) {
            *error = jobs[module].error;
            return error->status;
        }
        if (jobs[module].cubin.bytes)
            HX_CUDA(hx_cu.cuModuleLoadData(&program->modules[module], jobs[module].cubin.bytes));
    }
#define FIND_KERNEL(name, file)                                                                                        \
    HX_TRY(find_kernel(program, hx_source_module_of(jobs->layout, HX_FILE_##file), #name, &program->name, error));
    HX_KERNELS(FIND_KERNEL)
    const hx_module_id prolate = jobs->layout->prolate ? HX_MODULE_PROLATE : HX_MODULES;
#define FIND_SPLIT_KERNEL(name, file)                                                                                  \
    HX_TRY(find_kernel(program, hx_source_module_of(jobs->layout, HX_FILE_##file), #name, &program->own_split.name,    \
                       error));                                                                                        \
    HX_TRY(find_kernel(program, prolate, #name, &program->prolate_split.name, error));
    HX_SPLIT_KERNELS(FIND_SPLIT_KERNEL)
    return find_force_kernels(jobs->layout, program, error);
}

hx_status hx_program_open(const hx_layout *layout, int sm, const char *cache_directory, hx_program *program,
                          hx_error *error) {
    module_job jobs[HX_MODULES];
    for (hx_module_id module = 0; module < HX_MODULES; module++) {
        module_job *job = &jobs[module];
        *job = (module_job){.layout = layout,
                            .module = module,
                            .compilation = {.name = hx_module_name(module),
                                            .sm = sm,
                                            .options = hx_source_options(layout),
                                            .cache_directory = cache_directory}};
        job->has_thread = pthread_create(&job->thread, NULL, compile_module, job) == 0;
        if (!job->has_thread)
            compile_module(job);
    }
    for (int module = 0; module < HX_MODULES; module++)
        if (jobs[module].has_thread)
            pthread_join(jobs[module].thread, NULL);
    const hx_status status = load_modules(jobs, program, error);
    for (int module = 0; module < HX_MODULES; module++)
        free(jobs[module].cubin.bytes);
    return status;
}

void hx_program_close(hx_program *program) {
    for (int module = 0; module < HX_MODULES; module++)
        hx_disposal_defer_module(program->modules[module]);
    *program = (hx_program){0};
}
