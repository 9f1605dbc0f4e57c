/* Compares hrexd's declarations with NVIDIA's headers. */
#include <cuda.h>
#include <cufft.h>
#include <nvrtc.h>

#include "engine/cuda/driver/driver_api.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static void constants_have_nvidias_values(void **state) {
    (void)state;
#define SAME_VALUE(name, value) assert_int_equal(name, value);
    HX_CU_RESULTS(SAME_VALUE)
    HX_CU_DEVICE_ATTRIBUTES(SAME_VALUE)
    HX_CU_POOL_ATTRIBUTES(SAME_VALUE)
    HX_CU_FUNCTION_ATTRIBUTES(SAME_VALUE)
    HX_CU_CAPTURE_MODES(SAME_VALUE)
    HX_CU_LAUNCH_ATTRIBUTES(SAME_VALUE)
    HX_CU_FLAGS(SAME_VALUE)
    HX_NVRTC_RESULTS(SAME_VALUE)
    HX_CUFFT_RESULTS(SAME_VALUE)
    HX_CUFFT_TYPES(SAME_VALUE)
}

#define SAME_TYPE(result, symbol, parameters)                                                                          \
    assert_true(__builtin_types_compatible_p(__typeof__(symbol), result parameters));

static void functions_have_nvidias_types(void **state) {
    (void)state;
#define SAME_CU(name, suffix, parameters) SAME_TYPE(CUresult, name##suffix, parameters)
#define SAME_NVRTC(name, suffix, parameters) SAME_TYPE(nvrtcResult, name, parameters)
#define SAME_CUFFT(name, suffix, parameters) SAME_TYPE(cufftResult, name, parameters)
    HX_CU_FUNCTIONS(SAME_CU)
    HX_NVRTC_FUNCTIONS(SAME_NVRTC)
    HX_CUFFT_FUNCTIONS(SAME_CUFFT)
}

#define TEXT(symbol) #symbol

/* cuda.h renames each function to its current version. The first version of the timer serves CUDA 12.0 too,
 * and the headers of CUDA 12 leave the UUID's second version, which tells MIG instances apart, to be asked for. */
static void symbols_are_the_current_versions(void **state) {
    (void)state;
#undef cuEventElapsedTime
#ifndef cuDeviceGetUuid
#define cuDeviceGetUuid cuDeviceGetUuid_v2
#endif
#define SAME_SYMBOL(name, suffix, parameters) assert_string_equal(TEXT(name), #name #suffix);
    HX_CU_FUNCTIONS(SAME_SYMBOL)
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_have_nvidias_values),
        cmocka_unit_test(functions_have_nvidias_types),
        cmocka_unit_test(symbols_are_the_current_versions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
