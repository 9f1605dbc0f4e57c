hx_unit_test(test_cuda_architectures SOURCES test_architectures.c LIBRARIES hx_engine hx_case_files)
target_compile_definitions(test_cuda_architectures PRIVATE TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
add_test(NAME cuda_oldest_nvrtc COMMAND test_cuda_architectures --oldest)
# NVRTC allocates so often that the sanitizer's record of each allocation takes much of its time.
set_tests_properties(test_cuda_architectures cuda_oldest_nvrtc PROPERTIES SKIP_RETURN_CODE 77
                     ENVIRONMENT ASAN_OPTIONS=malloc_context_size=0:quarantine_size_mb=0)

hx_test_program(test_cuda_sharing SOURCES test_sharing.c LIBRARIES hx_engine ${CMAKE_DL_LIBS})
hx_simt_test(cuda_sharing test_cuda_sharing)
hx_simt_test(cuda_sharing_old_driver test_cuda_sharing steps_*
             ENVIRONMENT HREX_SIMT_DRIVER=12020 HREX_SIMT_POOLS=0)
hx_gpu_test(cuda_sharing_gpu test_cuda_sharing)
