/* A CUDA context for tests, on a card or on the stand-in. Each helper fails the test if its call fails. */
#ifndef HX_TEST_CARD_H
#define HX_TEST_CARD_H

#include "engine/cuda/driver/compiler.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77 };

/* Turns CUDA C into a string. */
#define CUDA_SOURCE(...) #__VA_ARGS__

#define assert_cuda(call) assert_int_equal((call), CUDA_SUCCESS)

extern CUstream card_stream;
extern hx_error card_error;

/* Exits with EXIT_SKIPPED, saying why, if there is no card. */
void card_open(void);
void card_close(void);

/* For calls that report through card_error. */
void assert_ok(hx_status status);

CUmodule card_compile(const char *source);
void card_launch(CUmodule module, const char *kernel, unsigned blocks, unsigned threads, CUstream stream,
                 void **arguments);

/* With `values` NULL, the memory is left as it comes. */
CUdeviceptr card_upload(const void *values, size_t bytes);
void card_download(void *values, CUdeviceptr from, size_t bytes);

#endif
