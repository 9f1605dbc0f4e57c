/* The part of NVIDIA's driver, NVRTC and cuFFT interfaces that hrexd uses, so that it builds without CUDA. Constants
 * and functions are lists, from which come the tables in driver.h and a check against NVIDIA's own headers. */
#ifndef HX_CUDA_DRIVER_DRIVER_API_H
#define HX_CUDA_DRIVER_DRIVER_API_H

#include <stddef.h>

/* clang-format off */
#define HX_CU_RESULTS(X)                                        \
    X(CUDA_SUCCESS, 0)                                          \
    X(CUDA_ERROR_INVALID_VALUE, 1)                              \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                              \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                              \
    X(CUDA_ERROR_DEVICE_UNAVAILABLE, 46)                        \
    X(CUDA_ERROR_NO_DEVICE, 100)                                \
    X(CUDA_ERROR_INVALID_DEVICE, 101)                           \
    X(CUDA_ERROR_INVALID_IMAGE, 200)                            \
    X(CUDA_ERROR_INVALID_CONTEXT, 201)                          \
    X(CUDA_ERROR_ECC_UNCORRECTABLE, 214)                        \
    X(CUDA_ERROR_NVLINK_UNCORRECTABLE, 220)                     \
    X(CUDA_ERROR_CONTAINED, 226)                                \
    X(CUDA_ERROR_INVALID_HANDLE, 400)                           \
    X(CUDA_ERROR_ILLEGAL_STATE, 401)                            \
    X(CUDA_ERROR_NOT_FOUND, 500)                                \
    X(CUDA_ERROR_NOT_READY, 600)                                \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                          \
    X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)                           \
    X(CUDA_ERROR_ASSERT, 710)                                   \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                     \
    X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)                      \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, 716)                       \
    X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)                    \
    X(CUDA_ERROR_INVALID_PC, 718)                               \
    X(CUDA_ERROR_LAUNCH_FAILED, 719)                            \
    X(CUDA_ERROR_NOT_SUPPORTED, 801)                            \
    X(CUDA_ERROR_SYSTEM_NOT_READY, 802)                         \
    X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                   \
    X(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804)           \
    X(CUDA_ERROR_MPS_RPC_FAILURE, 806)                          \
    X(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810)                    \
    X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)               \
    X(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, 904)                  \
    X(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, 905)                 \
    X(CUDA_ERROR_CAPTURED_EVENT, 907)

#define HX_CU_DEVICE_ATTRIBUTES(X)                              \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)             \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)       \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)             \
    X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                    \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)   \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)         \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)         \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81) \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)

#define HX_CU_POOL_ATTRIBUTES(X) X(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, 5)

#define HX_CU_FUNCTION_ATTRIBUTES(X)                            \
    X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)               \
    X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                   \
    X(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                    \
    X(CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                            \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)       \
    X(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 9)

#define HX_CU_CAPTURE_MODES(X) X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)

#define HX_CU_LAUNCH_ATTRIBUTES(X)                              \
    X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6) \
    X(CU_LAUNCH_ATTRIBUTE_PRIORITY, 8)

#define HX_CU_FLAGS(X)                                          \
    X(CU_STREAM_NON_BLOCKING, 1)                                \
    X(CU_EVENT_DEFAULT, 0)                                      \
    X(CU_EVENT_BLOCKING_SYNC, 1)                                \
    X(CU_EVENT_DISABLE_TIMING, 2)                               \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)                              \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                             \
    X(CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY, 8)

#define HX_NVRTC_RESULTS(X)                                     \
    X(NVRTC_SUCCESS, 0)                                         \
    X(NVRTC_ERROR_OUT_OF_MEMORY, 1)                             \
    X(NVRTC_ERROR_INVALID_OPTION, 5)                            \
    X(NVRTC_ERROR_COMPILATION, 6)                               \
    X(NVRTC_ERROR_BUILTIN_OPERATION_FAILURE, 7)

#define HX_CUFFT_RESULTS(X) X(CUFFT_SUCCESS, 0) X(CUFFT_INVALID_PLAN, 1) X(CUFFT_ALLOC_FAILED, 2) X(CUFFT_EXEC_FAILED, 6)
#define HX_CUFFT_TYPES(X) X(CUFFT_R2C, 0x2a) X(CUFFT_C2R, 0x2c) X(CUFFT_D2Z, 0x6a) X(CUFFT_Z2D, 0x6c)

/* X(name, suffix of its symbol, parameters) */
#define HX_CU_FUNCTIONS(X)                                                                                    \
    X(cuInit, , (unsigned flags))                                                                             \
    X(cuDriverGetVersion, , (int *version))                                                                   \
    X(cuGetErrorString, , (CUresult result, const char **text))                                               \
    X(cuDeviceGetCount, , (int *count))                                                                       \
    X(cuDeviceGet, , (CUdevice *device, int ordinal))                                                         \
    X(cuDeviceGetName, , (char *name, int capacity, CUdevice device))                                         \
    X(cuDeviceGetUuid, _v2, (CUuuid *uuid, CUdevice device))                                                  \
    X(cuDeviceGetMemPool, , (CUmemoryPool *pool, CUdevice device))                                            \
    X(cuDeviceGetAttribute, , (int *value, CUdevice_attribute attribute, CUdevice device))                    \
    X(cuDeviceTotalMem, _v2, (size_t *bytes, CUdevice device))                                                \
    X(cuDevicePrimaryCtxRetain, , (CUcontext *context, CUdevice device))                                      \
    X(cuDevicePrimaryCtxRelease, _v2, (CUdevice device))                                                      \
    X(cuCtxSetCurrent, , (CUcontext context))                                                                 \
    X(cuCtxGetDevice, , (CUdevice *device))                                                                   \
    X(cuCtxGetStreamPriorityRange, , (int *least, int *greatest))                                             \
    X(cuCtxSynchronize, , (void))                                                                             \
    X(cuMemGetInfo, _v2, (size_t *available, size_t *total))                                                  \
    X(cuMemAlloc, _v2, (CUdeviceptr *pointer, size_t bytes))                                                  \
    X(cuMemFree, _v2, (CUdeviceptr pointer))                                                                  \
    X(cuMemAllocAsync, , (CUdeviceptr *pointer, size_t bytes, CUstream stream))                               \
    X(cuMemFreeAsync, , (CUdeviceptr pointer, CUstream stream))                                               \
    X(cuMemPoolGetAttribute, , (CUmemoryPool pool, CUmemPool_attribute attribute, void *value))               \
    X(cuMemHostAlloc, , (void **pointer, size_t bytes, unsigned flags))                                       \
    X(cuMemFreeHost, , (void *pointer))                                                                       \
    X(cuMemHostGetDevicePointer, _v2, (CUdeviceptr *mapped, void *pointer, unsigned flags))                   \
    X(cuMemcpyHtoDAsync, _v2, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream))              \
    X(cuMemcpyDtoHAsync, _v2, (void *to, CUdeviceptr from, size_t bytes, CUstream stream))                    \
    X(cuMemcpyDtoDAsync, _v2, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream))              \
    X(cuMemsetD8Async, , (CUdeviceptr to, unsigned char value, size_t count, CUstream stream))                \
    X(cuMemsetD32Async, , (CUdeviceptr to, unsigned value, size_t count, CUstream stream))                    \
    X(cuStreamCreate, , (CUstream *stream, unsigned flags))                                                   \
    X(cuStreamCreateWithPriority, , (CUstream *stream, unsigned flags, int priority))                         \
    X(cuStreamDestroy, _v2, (CUstream stream))                                                                \
    X(cuStreamWaitEvent, , (CUstream stream, CUevent event, unsigned flags))                                  \
    X(cuStreamSynchronize, , (CUstream stream))                                                               \
    X(cuStreamQuery, , (CUstream stream))                                                                     \
    X(cuStreamBeginCapture, _v2, (CUstream stream, CUstreamCaptureMode mode))                                 \
    X(cuStreamEndCapture, , (CUstream stream, CUgraph *graph))                                                \
    X(cuEventCreate, , (CUevent *event, unsigned flags))                                                      \
    X(cuEventDestroy, _v2, (CUevent event))                                                                   \
    X(cuEventRecord, , (CUevent event, CUstream stream))                                                      \
    X(cuEventQuery, , (CUevent event))                                                                        \
    X(cuEventSynchronize, , (CUevent event))                                                                  \
    X(cuEventElapsedTime, , (float *milliseconds, CUevent start, CUevent end))                                \
    X(cuGraphInstantiateWithFlags, , (CUgraphExec *executable, CUgraph graph, unsigned long long flags))      \
    X(cuGraphLaunch, , (CUgraphExec executable, CUstream stream))                                             \
    X(cuGraphExecDestroy, , (CUgraphExec executable))                                                         \
    X(cuGraphDestroy, , (CUgraph graph))                                                                      \
    X(cuModuleLoadData, , (CUmodule *module, const void *image))                                              \
    X(cuModuleUnload, , (CUmodule module))                                                                    \
    X(cuModuleGetFunction, , (CUfunction *function, CUmodule module, const char *name))                       \
    X(cuFuncGetAttribute, , (int *value, CUfunction_attribute attribute, CUfunction function))                \
    X(cuFuncSetAttribute, , (CUfunction function, CUfunction_attribute attribute, int value))                 \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, ,                                                          \
      (int *blocks, CUfunction function, int threads, size_t shared_bytes))                                   \
    X(cuLaunchKernel, ,                                                                                       \
      (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,              \
       unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments,          \
       void **extra))                                                                                         \
    X(cuLaunchKernelEx, , (const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra))

#define HX_NVRTC_FUNCTIONS(X)                                                                                 \
    X(nvrtcVersion, , (int *major, int *minor))                                                               \
    X(nvrtcGetNumSupportedArchs, , (int *count))                                                              \
    X(nvrtcGetSupportedArchs, , (int *architectures))                                                         \
    X(nvrtcCreateProgram, ,                                                                                   \
      (nvrtcProgram *program, const char *source, const char *name, int header_count,                         \
       const char *const *headers, const char *const *header_names))                                          \
    X(nvrtcDestroyProgram, , (nvrtcProgram *program))                                                         \
    X(nvrtcCompileProgram, , (nvrtcProgram program, int option_count, const char *const *options))            \
    X(nvrtcGetProgramLogSize, , (nvrtcProgram program, size_t *bytes))                                        \
    X(nvrtcGetProgramLog, , (nvrtcProgram program, char *text))                                               \
    X(nvrtcGetCUBINSize, , (nvrtcProgram program, size_t *bytes))                                             \
    X(nvrtcGetCUBIN, , (nvrtcProgram program, char *cubin))

#define HX_CUFFT_FUNCTIONS(X)                                                                                 \
    X(cufftCreate, , (cufftHandle *plan))                                                                     \
    X(cufftDestroy, , (cufftHandle plan))                                                                     \
    X(cufftSetAutoAllocation, , (cufftHandle plan, int enabled))                                              \
    X(cufftMakePlanMany, ,                                                                                    \
      (cufftHandle plan, int rank, int *sizes, int *in_sizes, int in_stride, int in_distance, int *out_sizes, \
       int out_stride, int out_distance, cufftType type, int batch, size_t *work_bytes))                      \
    X(cufftSetWorkArea, , (cufftHandle plan, void *work))                                                     \
    X(cufftSetStream, , (cufftHandle plan, CUstream stream))                                                  \
    X(cufftExecR2C, , (cufftHandle plan, float *in, cufftComplex *out))                                       \
    X(cufftExecC2R, , (cufftHandle plan, cufftComplex *in, float *out))                                       \
    X(cufftExecD2Z, , (cufftHandle plan, double *in, cufftDoubleComplex *out))                                \
    X(cufftExecZ2D, , (cufftHandle plan, cufftDoubleComplex *in, double *out))
/* clang-format on */

/* The check includes cuda.h, nvrtc.h and cufft.h first, and takes their types. */
#ifndef CUDA_VERSION

#define HX_ENUMERATOR(name, value) name = (value),
typedef enum { HX_CU_RESULTS(HX_ENUMERATOR) } CUresult;
typedef enum { HX_CU_DEVICE_ATTRIBUTES(HX_ENUMERATOR) } CUdevice_attribute;
typedef enum { HX_CU_POOL_ATTRIBUTES(HX_ENUMERATOR) } CUmemPool_attribute;
typedef enum { HX_CU_FUNCTION_ATTRIBUTES(HX_ENUMERATOR) } CUfunction_attribute;
typedef enum { HX_CU_CAPTURE_MODES(HX_ENUMERATOR) } CUstreamCaptureMode;
typedef enum { HX_CU_LAUNCH_ATTRIBUTES(HX_ENUMERATOR) } CUlaunchAttributeID;
enum { HX_CU_FLAGS(HX_ENUMERATOR) };
typedef enum { HX_NVRTC_RESULTS(HX_ENUMERATOR) } nvrtcResult;
typedef enum { HX_CUFFT_RESULTS(HX_ENUMERATOR) } cufftResult;
typedef enum { HX_CUFFT_TYPES(HX_ENUMERATOR) } cufftType;
#undef HX_ENUMERATOR

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmemPoolHandle_st *CUmemoryPool;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct nvrtc_program *nvrtcProgram;
typedef int cufftHandle;
typedef struct cufft_complex cufftComplex;
typedef struct cufft_double_complex cufftDoubleComplex;

#define CU_STREAM_PER_THREAD ((CUstream)0x2)

typedef struct {
    char bytes[16];
} CUuuid;

typedef struct {
    CUlaunchAttributeID id;
    union {
        long long pad[8];
        int programmaticStreamSerializationAllowed;
        int priority;
    } value;
} CUlaunchAttribute;

typedef struct {
    unsigned gridDimX, gridDimY, gridDimZ;
    unsigned blockDimX, blockDimY, blockDimZ;
    unsigned sharedMemBytes;
    CUstream hStream;
    CUlaunchAttribute *attrs;
    unsigned numAttrs;
} CUlaunchConfig;

#endif

/* These hold for either set of types. */
_Static_assert(sizeof(CUlaunchAttribute) == 72 && offsetof(CUlaunchAttribute, value) == 8, "the driver's layout");
_Static_assert(sizeof(CUlaunchConfig) == 56 && offsetof(CUlaunchConfig, sharedMemBytes) == 24 &&
                   offsetof(CUlaunchConfig, hStream) == 32 && offsetof(CUlaunchConfig, attrs) == 40,
               "the driver's layout");

#endif
