/* kernels/core/warp.cuh against plain loops. On a card, this also shows that the stand-in's collectives are CUDA's. */
#include "card.h"

#include <math.h>
#include <stdlib.h>

enum { WARP = 32, THREADS = 96, BLOCKS = 2, COUNT = THREADS * BLOCKS, MAX_RESULTS = 8 };

/* Each kernel maps one double for each thread to a row of results. */
/* clang-format off */
static const char source[] = "#include \"core/warp.cuh\"\n"
    "#define KERNEL(name, ...) extern \"C\" __global__ void __launch_bounds__(96) name(const double *in, double *out) {"
    " const int i = blockIdx.x * blockDim.x + threadIdx.x; const double x = in[i]; out += 8 * i; __VA_ARGS__ }\n"
    CUDA_SOURCE(
    KERNEL(votes,
        int length = 5;
        out[0] = hx_lane() + HX_WARP * hx_warp_in_block();
        out[1] = hx_warp_ballot(x > 0);
        out[2] = hx_warp_compact(x > 0, &length);
        out[3] = length;
        out[4] = hx_warp_any(i == 40);
        out[5] = hx_warp_all(i != 70);)
    KERNEL(shuffles,
        out[0] = hx_warp_read(x, 31 - hx_lane());
        out[1] = hx_warp_xor((float)x, 5);
        out[2] = hx_warp_up((int)x, 3);
        out[3] = hx_warp_down((int64_t)(x * 1e9), 7);)
    KERNEL(reductions,
        out[0] = hx_warp_sum(x);
        out[1] = hx_warp_sum<8>((int64_t)(x * 1e9));
        out[2] = hx_warp_min(i % 7 ? (float)x : __int_as_float(0x7fc00000));
        out[3] = hx_warp_max<16>((int)x);)
    KERNEL(scans,
        int total;
        out[0] = hx_warp_inclusive_scan((int)x);
        out[1] = hx_block_exclusive_scan(1, &total);
        out[2] = hx_block_exclusive_scan((int)x, &total);
        out[3] = total;)
    KERNEL(atomics,
        __shared__ int64_t sum;
        if (threadIdx.x == 0)
            sum = 0;
        __syncthreads();
        hx_atomic_add64(&sum, (int64_t)(x * 1e9));
        out[1] = __syncthreads_count(x > 0);
        out[0] = sum;)
    KERNEL(partial_masks,
        if (hx_lane() >= 24)
            return;
        const unsigned own_eight = 0xffu << (hx_lane() & 24);
        for (int turn = 0; turn <= hx_lane() / 8; turn++)
            out[0] = __shfl_sync(own_eight, x, turn, 8);
        out[1] = __match_any_sync(0xffffff, i % 2);)
    KERNEL(conversions,
        const float huge = (float)x * 1e30f, nan = huge * 1e30f * 0;
        out[0] = __float2int_rn(huge);
        out[1] = __float2uint_rz(huge);
        out[2] = __float2int_rn(nan);
        out[3] = __float2ll_rn(nan);
        out[4] = __double2ll_rn(nan);
        out[5] = __double2int_rd(x);)
    );
/* clang-format on */

static CUmodule module;
static double in[COUNT], out[COUNT][MAX_RESULTS];

#define assert_same(a, b) assert_true((a) == (b))

static void run(const char *kernel) {
    CUdeviceptr inputs = card_upload(in, sizeof in), outputs = card_upload(NULL, sizeof out);
    card_launch(module, kernel, BLOCKS, THREADS, card_stream, (void *[]){&inputs, &outputs});
    card_download(out, outputs, sizeof out);
    assert_cuda(hx_cu.cuMemFree(inputs));
    assert_cuda(hx_cu.cuMemFree(outputs));
}

static int64_t wide(double x) {
    return (int64_t)(x * 1e9);
}

static void votes_count_lanes_in_order(void **state) {
    (void)state;
    run("votes");
    for (int i = 0; i < COUNT; i++) {
        const int lane = i % WARP;
        uint32_t ballot = 0;
        for (int other = 0; other < WARP; other++)
            ballot |= (uint32_t)(in[i - lane + other] > 0) << other;
        assert_same(out[i][0], i % THREADS);
        assert_same(out[i][1], ballot);
        assert_same(out[i][2], 5 + __builtin_popcount(ballot & ((1U << lane) - 1)));
        assert_same(out[i][3], 5 + __builtin_popcount(ballot));
        assert_same(out[i][4], i / WARP == 1);
        assert_same(out[i][5], i / WARP != 2);
    }
}

static void shuffles_move_every_type(void **state) {
    (void)state;
    run("shuffles");
    for (int i = 0; i < COUNT; i++) {
        assert_same(out[i][0], in[i ^ 31]);
        assert_same(out[i][1], (float)in[i ^ 5]);
        assert_same(out[i][2], (int)in[i % WARP >= 3 ? i - 3 : i]);
        assert_same(out[i][3], wide(in[i % WARP + 7 < WARP ? i + 7 : i]));
    }
}

static double tree_sum(int thread, int distance) {
    return distance == WARP ? in[thread] : tree_sum(thread, 2 * distance) + tree_sum(thread ^ distance, 2 * distance);
}

static void reductions_follow_a_fixed_tree(void **state) {
    (void)state;
    run("reductions");
    for (int i = 0; i < COUNT; i++) {
        int64_t sum = 0;
        double least = INFINITY, most = -INFINITY;
        for (int other = i - i % WARP; other / WARP == i / WARP; other++) {
            sum += other / 8 == i / 8 ? wide(in[other]) : 0;
            least = other % 7 ? fmin(least, (float)in[other]) : least;
            most = other / 16 == i / 16 ? fmax(most, (int)in[other]) : most;
        }
        assert_same(out[i][0], tree_sum(i - i % WARP, 1));
        assert_same(out[i][1], sum);
        assert_same(out[i][2], least);
        assert_same(out[i][3], most);
    }
}

static int sum_of_integers(int first, int end) {
    return first == end ? 0 : (int)in[first] + sum_of_integers(first + 1, end);
}

static void scans_sum_the_threads_below(void **state) {
    (void)state;
    run("scans");
    for (int i = 0; i < COUNT; i++) {
        const int first = i - i % THREADS;
        assert_same(out[i][0], sum_of_integers(i - i % WARP, i + 1));
        assert_same(out[i][1], i % THREADS);
        assert_same(out[i][2], sum_of_integers(first, i));
        assert_same(out[i][3], sum_of_integers(first, first + THREADS));
    }
}

static void atomics_add_signed_terms(void **state) {
    (void)state;
    run("atomics");
    for (int i = 0; i < COUNT; i++) {
        int64_t sum = 0, positive = 0;
        for (int other = i - i % THREADS; other / THREADS == i / THREADS; other++) {
            sum += wide(in[other]);
            positive += in[other] > 0;
        }
        assert_same(out[i][0], sum);
        assert_same(out[i][1], positive);
    }
}

static void parts_of_a_warp_meet_apart(void **state) {
    (void)state;
    run("partial_masks");
    for (int i = 0; i < COUNT; i++) {
        if (i % WARP >= 24)
            continue;
        assert_same(out[i][0], in[i - i % 8 + i % WARP / 8]);
        assert_same(out[i][1], 0x555555 << i % 2);
    }
}

static void conversions_saturate(void **state) {
    (void)state;
    run("conversions");
    for (int i = 0; i < COUNT; i++) {
        assert_same(out[i][0], in[i] > 0 ? INT32_MAX : INT32_MIN);
        assert_same(out[i][1], in[i] > 0 ? UINT32_MAX : 0);
        assert_same(out[i][2], 0);
        assert_same(out[i][3], (double)INT64_MIN);
        assert_same(out[i][4], (double)INT64_MIN);
        assert_same(out[i][5], floor(in[i]));
    }
}

int main(void) {
    card_open();
    module = card_compile(source);
    srand48(1);
    for (int i = 0; i < COUNT; i++)
        in[i] = 2000 * drand48() - 1000;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(votes_count_lanes_in_order),     cmocka_unit_test(shuffles_move_every_type),
        cmocka_unit_test(reductions_follow_a_fixed_tree), cmocka_unit_test(scans_sum_the_threads_below),
        cmocka_unit_test(atomics_add_signed_terms),       cmocka_unit_test(parts_of_a_warp_meet_apart),
        cmocka_unit_test(conversions_saturate),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    hx_cu.cuModuleUnload(module);
    card_close();
    return failures;
}
