/* The driver's table at work: copies, events, graphs and errors, alike on a card and on the stand-in. */
#include "card.h"

#include <string.h>

/* clang-format off */
static const char source[] = "#include \"core/warp.cuh\"\n" CUDA_SOURCE(
    struct digit { char value; long base; };
    extern "C" __global__ void append(char unused, digit last, long *number) {
        hx_await_previous_kernel();
        HX_DYNAMIC_SHARED(long, staged);
        staged[0] = *number * last.base;
        *number = staged[0] + last.value;
    });
/* clang-format on */

static CUfunction append_kernel;
static CUstream side_stream;
static CUevent forked, joined;

static void append(CUdeviceptr number, char digit, CUstream stream) {
    struct {
        char value;
        long base;
    } last = {digit, 10};
    CUlaunchAttribute overlap = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    int sm;
    assert_ok(hx_current_sm(&sm, &card_error));
    const CUlaunchConfig config = {1, 1, 1, 1, 1, 1, sizeof(long), stream, &overlap, sm >= 90};
    assert_cuda(hx_cu.cuLaunchKernelEx(&config, append_kernel, (void *[]){&digit, &last, &number}, NULL));
}

static void pass_turn(CUevent event, CUstream from, CUstream to) {
    assert_cuda(hx_cu.cuEventRecord(event, from));
    assert_cuda(hx_cu.cuStreamWaitEvent(to, event, 0));
}

static void append_123_across_streams(CUdeviceptr number) {
    append(number, 1, card_stream);
    pass_turn(forked, card_stream, side_stream);
    append(number, 2, side_stream);
    pass_turn(joined, side_stream, card_stream);
    append(number, 3, card_stream);
}

static long take(CUdeviceptr number) {
    long value;
    card_download(&value, number, sizeof value);
    assert_cuda(hx_cu.cuMemFree(number));
    return value;
}

static void events_order_streams(void **state) {
    (void)state;
    const CUdeviceptr number = card_upload(&(long){9}, sizeof(long));
    append_123_across_streams(number);
    assert_int_equal(take(number), 9123);
}

static void a_graph_runs_only_when_launched(void **state) {
    (void)state;
    const CUdeviceptr number = card_upload(&(long){9}, sizeof(long));
    CUgraph graph;
    CUgraphExec executable;
    assert_cuda(hx_cu.cuStreamBeginCapture(card_stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    append_123_across_streams(number);
    assert_cuda(hx_cu.cuStreamEndCapture(card_stream, &graph));
    assert_cuda(hx_cu.cuGraphInstantiateWithFlags(&executable, graph, 0));
    assert_cuda(hx_cu.cuGraphDestroy(graph));
    assert_cuda(hx_cu.cuGraphLaunch(executable, card_stream));
    append(number, 7, card_stream);
    assert_cuda(hx_cu.cuGraphLaunch(executable, card_stream));
    assert_cuda(hx_cu.cuGraphExecDestroy(executable));
    assert_int_equal(take(number), 91237123);
}

static void a_fork_must_be_joined(void **state) {
    (void)state;
    const CUdeviceptr number = card_upload(&(long){9}, sizeof(long));
    CUstream origin, branch;
    CUgraph graph;
    assert_cuda(hx_cu.cuStreamCreate(&origin, CU_STREAM_NON_BLOCKING));
    assert_cuda(hx_cu.cuStreamCreate(&branch, CU_STREAM_NON_BLOCKING));
    assert_cuda(hx_cu.cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    pass_turn(forked, origin, branch);
    append(number, 1, branch);
    assert_int_equal(hx_cu.cuStreamEndCapture(origin, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    hx_cu.cuStreamDestroy(origin);
    hx_cu.cuStreamDestroy(branch);
    assert_int_equal(take(number), 9);
}

static void kernels_and_copies_reach_pinned_memory(void **state) {
    (void)state;
    void *pinned;
    CUdeviceptr mapped;
    const CUdeviceptr number = card_upload(NULL, sizeof(long));
    assert_cuda(hx_cu.cuMemHostAlloc(&pinned, sizeof(long), CU_MEMHOSTALLOC_DEVICEMAP));
    assert_cuda(hx_cu.cuMemHostGetDevicePointer(&mapped, pinned, 0));
    assert_cuda(hx_cu.cuMemsetD8Async(number, 0, sizeof(long), card_stream));
    assert_cuda(hx_cu.cuMemsetD32Async(number, 456, 1, card_stream));
    assert_cuda(hx_cu.cuMemcpyDtoHAsync(pinned, number, sizeof(long), card_stream));
    append(mapped, 7, card_stream);
    assert_cuda(hx_cu.cuEventRecord(joined, card_stream));
    while (hx_cu.cuEventQuery(joined) == CUDA_ERROR_NOT_READY)
        continue;
    assert_int_equal(*(long *)pinned, 4567);
    assert_cuda(hx_cu.cuMemFreeHost(pinned));
    assert_int_equal(take(number), 456);
}

static hx_status allocate_a_petabyte(hx_error *error) {
    CUdeviceptr memory;
    HX_CUDA(hx_cu.cuMemAlloc(&memory, (size_t)1 << 50));
    return HX_OK;
}

static void errors_are_told_apart(void **state) {
    (void)state;
    assert_int_equal(allocate_a_petabyte(&card_error), HX_OUT_OF_MEMORY);
    assert_ptr_equal(strstr(card_error.message, "cuMemAlloc failed: "), card_error.message);
    assert_int_equal(hx_cuda_check(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel", &card_error), HX_DEVICE_FAILED);
    assert_int_equal(hx_cuda_check(CUDA_ERROR_INVALID_VALUE, "a call", &card_error), HX_INTERNAL);
}

int main(void) {
    card_open();
    CUmodule module = card_compile(source);
    assert_cuda(hx_cu.cuModuleGetFunction(&append_kernel, module, "append"));
    assert_cuda(hx_cu.cuStreamCreateWithPriority(&side_stream, CU_STREAM_NON_BLOCKING, -1));
    assert_cuda(hx_cu.cuEventCreate(&forked, CU_EVENT_DISABLE_TIMING));
    assert_cuda(hx_cu.cuEventCreate(&joined, CU_EVENT_DISABLE_TIMING));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_order_streams),  cmocka_unit_test(a_graph_runs_only_when_launched),
        cmocka_unit_test(a_fork_must_be_joined), cmocka_unit_test(kernels_and_copies_reach_pinned_memory),
        cmocka_unit_test(errors_are_told_apart),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    hx_cu.cuEventDestroy(forked);
    hx_cu.cuEventDestroy(joined);
    hx_cu.cuStreamDestroy(side_stream);
    hx_cu.cuModuleUnload(module);
    card_close();
    return failures;
}
