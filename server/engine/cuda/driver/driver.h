/* NVIDIA's libraries, opened at run time so that one binary serves hosts with and without them. */
#ifndef HX_CUDA_DRIVER_DRIVER_H
#define HX_CUDA_DRIVER_DRIVER_H

#include "base/error.h"
#include "engine/cuda/driver/driver_api.h"

#include <stdbool.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): these expand to declarations. */
#define HX_CU_MEMBER(name, suffix, parameters) CUresult(*name) parameters;
#define HX_NVRTC_MEMBER(name, suffix, parameters) nvrtcResult(*name) parameters;
#define HX_CUFFT_MEMBER(name, suffix, parameters) cufftResult(*name) parameters;
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct {
    HX_CU_FUNCTIONS(HX_CU_MEMBER)
    HX_NVRTC_FUNCTIONS(HX_NVRTC_MEMBER)
    HX_CUFFT_FUNCTIONS(HX_CUFFT_MEMBER)
} hx_cuda_functions;

/* A library's members are valid once its hx_*_load has succeeded. */
extern hx_cuda_functions hx_cu;

/* Any thread may call these, any number of times. They fail with HX_NO_DEVICE. Loading the driver also calls cuInit; do
 * it first, since the other two then choose a release that the driver can run. */
hx_status hx_driver_load(hx_error *error);
hx_status hx_nvrtc_load(hx_error *error);
hx_status hx_cufft_load(hx_error *error);

/* As hx_driver_load, and says whether a failure is only that the host has no driver or no card. */
hx_status hx_driver_find(bool *is_absent, hx_error *error);

/* The newest CUDA that the loaded driver runs, such as 12030 for 12.3. */
int hx_driver_version(void);

/* As hx_nvrtc_load, but takes this file unless NVRTC is loaded already. */
hx_status hx_nvrtc_load_from(const char *path, hx_error *error);

/* The file that NVRTC was loaded from. */
const char *hx_nvrtc_path(void);

/* Loads NVRTC, and fails with HX_NO_DEVICE and the remedy unless it compiles for this compute capability. */
hx_status hx_nvrtc_check_architecture(int sm, hx_error *error);

/* `what` names the call. Gives HX_OUT_OF_MEMORY, HX_DEVICE_FAILED for a result after which CUDA refuses all further
 * work in this process, or else HX_INTERNAL. */
hx_status hx_cuda_check(CUresult result, const char *what, hx_error *error);
hx_status hx_cufft_check(cufftResult result, const char *what, hx_error *error);

/* Of the device whose context is current. `sm` is its compute capability, such as 90. */
hx_status hx_current_attribute(CUdevice_attribute attribute, int *value, hx_error *error);
hx_status hx_current_sm(int *sm, hx_error *error);

/* HX_CUDA(hx_cu.cuInit(0)) returns from the calling function on failure, through its `error`. */
#define HX_CUDA(call) HX_TRY(hx_cuda_check((call), #call, error))
#define HX_CUFFT(call) HX_TRY(hx_cufft_check((call), #call, error))

#endif
