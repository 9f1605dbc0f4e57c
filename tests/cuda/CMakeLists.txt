hx_unit_test(test_cuda_architectures SOURCES test_architectures.c LIBRARIES hx_engine hx_case_files)
set_tests_properties(test_cuda_architectures PROPERTIES SKIP_RETURN_CODE 77)
target_compile_definitions(test_cuda_architectures PRIVATE TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
add_test(NAME cuda_oldest_nvrtc COMMAND test_cuda_architectures --oldest)
set_tests_properties(cuda_oldest_nvrtc PROPERTIES SKIP_RETURN_CODE 77)

hx_test_program(test_cuda_sharing SOURCES test_sharing.c LIBRARIES hx_engine ${CMAKE_DL_LIBS})
hx_simt_test(cuda_sharing test_cuda_sharing)
hx_simt_test(cuda_sharing_old_driver test_cuda_sharing steps_*
             ENVIRONMENT HREX_SIMT_DRIVER=12020 HREX_SIMT_POOLS=0)
hx_gpu_test(cuda_sharing_gpu test_cuda_sharing)
