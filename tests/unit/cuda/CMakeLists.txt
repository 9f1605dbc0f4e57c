add_library(hx_test_card STATIC card.c)
target_link_libraries(hx_test_card PUBLIC hx_engine PkgConfig::CMOCKA)

# These run on the stand-in, in plain and in shuffled order, and on a card.
foreach(part warp streams)
    hx_test_program(test_cuda_${part} SOURCES test_${part}.c LIBRARIES hx_test_card)
    hx_simt_test(cuda_${part}_simt test_cuda_${part})
    hx_simt_test(cuda_${part}_shuffled test_cuda_${part} ENVIRONMENT HREX_SIMT_SHUFFLE=1)
    hx_gpu_test(cuda_${part}_gpu test_cuda_${part})
endforeach()

hx_test_program(test_cuda_mesh SOURCES test_mesh.c mesh_reference.c LIBRARIES hx_test_card)
hx_simt_test(cuda_mesh_shuffled test_cuda_mesh ENVIRONMENT HREX_SIMT_SHUFFLE=1)
hx_gpu_test(cuda_mesh_gpu test_cuda_mesh large)
hx_unit_test(test_cuda_mesh_layouts SOURCES test_mesh_layouts.c LIBRARIES hx_test_card)
hx_unit_test(test_cuda_shapes SOURCES test_shapes.c LIBRARIES hx_engine)
hx_unit_test(test_cuda_tuner SOURCES test_tuner.c LIBRARIES hx_engine)

hx_test_program(test_cuda_stand_in SOURCES test_stand_in.c LIBRARIES hx_test_card)
hx_simt_test(cuda_stand_in test_cuda_stand_in ENVIRONMENT HREX_SIMT_SHUFFLE=1)

hx_test_program(test_cuda_compiler SOURCES test_compiler.c LIBRARIES hx_test_card)
hx_simt_test(cuda_compiler_simt test_cuda_compiler)
add_test(NAME cuda_compiler_nvrtc COMMAND test_cuda_compiler)
set_tests_properties(cuda_compiler_nvrtc PROPERTIES SKIP_RETURN_CODE 77)

find_path(CUDA_HEADERS cufft.h PATHS /usr/local/cuda/include)
if(CUDA_HEADERS AND EXISTS ${CUDA_HEADERS}/nvrtc.h)
    hx_unit_test(test_cuda_api SOURCES test_api.c LIBRARIES hx_engine)
    target_include_directories(test_cuda_api SYSTEM PRIVATE ${CUDA_HEADERS})
endif()
