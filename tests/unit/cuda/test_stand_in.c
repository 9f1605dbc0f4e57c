/* Kernels and callers with deliberate faults, which the stand-in must expose in a shuffled run. */
#include "card.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* clang-format off */
static const char source[] = CUDA_SOURCE(
    extern "C" __global__ void skips_a_shuffle() {
        if (threadIdx.x != 37)
            __shfl_sync(~0u, 1, 0);
        __syncthreads();
    }
    extern "C" __global__ void mixes_collectives() {
        threadIdx.x % 2 ? __ballot_sync(~0u, 1) : __shfl_sync(~0u, 1, 0);
    }
    extern "C" __global__ void omits_itself() {
        __syncwarp(1);
    }
    extern "C" __global__ void splits_at_barriers() {
        if (threadIdx.x < 32)
            __syncthreads();
    ) "\n" CUDA_SOURCE(
        else
            __syncthreads();
    }
    extern "C" __global__ void __launch_bounds__(2 * (16 + 16), 4) reads_before_writing(float *out) {
        __shared__ float left_over;
        out[blockIdx.x] = left_over;
        left_over = 1;
    }
    extern "C" __global__ void takes_tickets(int *tickets) {
        tickets[1 + blockIdx.x * blockDim.x + threadIdx.x] = atomicAdd(tickets, 1);
    }) "\n#if 0\n" CUDA_SOURCE(
    extern "C" __global__ void left_out() {}) "\n#endif\n";
/* clang-format on */

static CUmodule module;

static void assert_aborts(const char *kernel, const char *cause) {
    int pipe_ends[2], status;
    assert_int_equal(pipe(pipe_ends), 0);
    const pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(pipe_ends[1], STDERR_FILENO);
        card_launch(module, kernel, 1, 64, card_stream, NULL);
        _exit(hx_cu.cuStreamSynchronize(card_stream));
    }
    close(pipe_ends[1]);
    assert_int_equal(waitpid(child, &status, 0), child);
    char message[512] = "";
    assert_true(read(pipe_ends[0], message, sizeof message - 1) > 0);
    close(pipe_ends[0]);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    assert_non_null(strstr(message, kernel));
    assert_non_null(strstr(message, cause));
}

static void divergence_aborts_with_its_cause(void **state) {
    (void)state;
    assert_aborts("skips_a_shuffle", "deadlock");
    assert_aborts("mixes_collectives", "divergent collective");
    assert_aborts("omits_itself", "lacks the calling lane");
    assert_aborts("splits_at_barriers", "divergent barrier");
}

static void memory_starts_as_garbage(void **state) {
    (void)state;
    float values[3] = {0};
    CUdeviceptr memory = card_upload(NULL, sizeof values);
    assert_cuda(hx_cu.cuMemsetD32Async(memory, 0, 2, card_stream));
    card_launch(module, "reads_before_writing", 2, 1, card_stream, (void *[]){&memory});
    card_download(values, memory, sizeof values);
    assert_true(isnan(values[0]) && isnan(values[1]) && isnan(values[2]));
    assert_cuda(hx_cu.cuMemFree(memory));
}

static void blocks_and_warps_run_out_of_order(void **state) {
    (void)state;
    enum { BLOCKS = 8, THREADS = 256 };
    int tickets[1 + BLOCKS * THREADS] = {0}, early_blocks = 0, early_warps = 0;
    CUdeviceptr memory = card_upload(tickets, sizeof tickets);
    card_launch(module, "takes_tickets", BLOCKS, THREADS, card_stream, (void *[]){&memory});
    card_download(tickets, memory, sizeof tickets);
    for (int i = 32; i < BLOCKS * THREADS; i += 32)
        *(i % THREADS ? &early_warps : &early_blocks) += tickets[1 + i] < tickets[1 + i - 32];
    assert_int_equal(tickets[0], BLOCKS * THREADS);
    assert_true(early_blocks > 0 && early_warps > 0);
    assert_cuda(hx_cu.cuMemFree(memory));
}

static void work_that_nothing_awaits_stays_undone(void **state) {
    (void)state;
    int value = 1;
    CUstream unawaited;
    const CUdeviceptr memory = card_upload(&value, sizeof value);
    assert_cuda(hx_cu.cuStreamCreate(&unawaited, CU_STREAM_NON_BLOCKING));
    assert_cuda(hx_cu.cuMemsetD32Async(memory, 2, 1, unawaited));
    card_download(&value, memory, sizeof value);
    assert_int_equal(value, 1);
    assert_cuda(hx_cu.cuStreamDestroy(unawaited));
    assert_cuda(hx_cu.cuMemFree(memory));
}

static void calls_past_a_limit_are_refused(void **state) {
    (void)state;
    CUfunction function;
    CUdeviceptr memory = card_upload(NULL, 8);
    void *arguments[] = {&memory};
    assert_int_equal(hx_cu.cuModuleGetFunction(&function, module, "left_out"), CUDA_ERROR_NOT_FOUND);
    assert_cuda(hx_cu.cuModuleGetFunction(&function, module, "reads_before_writing"));
    assert_cuda(hx_cu.cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, card_stream, arguments, NULL));
    assert_int_equal(hx_cu.cuLaunchKernel(function, 1, 1, 1, 65, 1, 1, 0, card_stream, arguments, NULL),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(hx_cu.cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 50000, card_stream, arguments, NULL),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(hx_cu.cuMemsetD8Async(memory + 1, 0, 8, card_stream), CUDA_ERROR_INVALID_VALUE);
    assert_cuda(hx_cu.cuMemFree(memory));
}

int main(void) {
    card_open();
    module = card_compile(source);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(divergence_aborts_with_its_cause),  cmocka_unit_test(memory_starts_as_garbage),
        cmocka_unit_test(blocks_and_warps_run_out_of_order), cmocka_unit_test(work_that_nothing_awaits_stays_undone),
        cmocka_unit_test(calls_past_a_limit_are_refused),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    hx_cu.cuModuleUnload(module);
    card_close();
    return failures;
}
