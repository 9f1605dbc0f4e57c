set(kernel_folder ${PROJECT_SOURCE_DIR}/kernels)
file(GLOB_RECURSE kernel_names CONFIGURE_DEPENDS RELATIVE ${kernel_folder}
     ${kernel_folder}/*.h ${kernel_folder}/*.cuh ${kernel_folder}/*.cu)
list(TRANSFORM kernel_names PREPEND ${kernel_folder}/ OUTPUT_VARIABLE kernel_files)
set(embedded_kernels ${CMAKE_CURRENT_BINARY_DIR}/embedded_kernels.c)
add_custom_command(
    OUTPUT ${embedded_kernels}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${kernel_folder} "-DNAMES=${kernel_names}" -DOUTPUT=${embedded_kernels}
            -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
    DEPENDS ${kernel_files} ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
    COMMENT "Embedding kernels/"
    VERBATIM)

pkg_check_modules(KERNEL_HASHES REQUIRED IMPORTED_TARGET libsodium libxxhash)
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
target_sources(hx_engine PRIVATE ${cuda_sources} ${embedded_kernels})
target_link_libraries(hx_engine PRIVATE PkgConfig::KERNEL_HASHES ${CMAKE_DL_LIBS})
