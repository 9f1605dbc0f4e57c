#include "card.h"

#include <stdio.h>
#include <stdlib.h>

CUstream card_stream;
hx_error card_error;

void card_open(void) {
    if (hx_driver_load(&card_error) != HX_OK) {
        printf("skipped, for want of a GPU: %s\n", card_error.message);
        exit(EXIT_SKIPPED);
    }
    CUcontext context;
    assert_cuda(hx_cu.cuDevicePrimaryCtxRetain(&context, 0));
    assert_cuda(hx_cu.cuCtxSetCurrent(context));
    assert_cuda(hx_cu.cuStreamCreate(&card_stream, CU_STREAM_NON_BLOCKING));
}

void card_close(void) {
    hx_cu.cuStreamDestroy(card_stream);
    hx_cu.cuDevicePrimaryCtxRelease(0);
}

void assert_ok(hx_status status) {
    if (status != HX_OK)
        fail_msg("%s", card_error.message);
}

CUmodule card_compile(const char *source) {
    hx_compilation compilation = {.name = "test", .source = source};
    assert_ok(hx_current_sm(&compilation.sm, &card_error));
    CUmodule module;
    assert_ok(hx_kernels_load(&compilation, &module, &card_error));
    return module;
}

void card_launch(CUmodule module, const char *kernel, unsigned blocks, unsigned threads, CUstream stream,
                 void **arguments) {
    CUfunction function;
    assert_cuda(hx_cu.cuModuleGetFunction(&function, module, kernel));
    assert_cuda(hx_cu.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, NULL));
}

CUdeviceptr card_upload(const void *values, size_t bytes) {
    CUdeviceptr memory;
    assert_cuda(hx_cu.cuMemAlloc(&memory, bytes));
    if (values)
        assert_cuda(hx_cu.cuMemcpyHtoDAsync(memory, values, bytes, card_stream));
    assert_cuda(hx_cu.cuStreamSynchronize(card_stream));
    return memory;
}

void card_download(void *values, CUdeviceptr from, size_t bytes) {
    assert_cuda(hx_cu.cuMemcpyDtoHAsync(values, from, bytes, card_stream));
    assert_cuda(hx_cu.cuStreamSynchronize(card_stream));
}
