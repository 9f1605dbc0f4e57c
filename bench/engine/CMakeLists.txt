pkg_check_modules(CASE_FILES REQUIRED IMPORTED_TARGET zlib libxxhash)
add_library(hx_case_files STATIC case_files.c)
target_include_directories(hx_case_files PUBLIC .)
target_link_libraries(hx_case_files PUBLIC hx_model PkgConfig::CASE_FILES)

add_executable(time_steps time_steps.c)
set_target_properties(time_steps PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
target_link_libraries(time_steps PRIVATE hx_engine hx_case_files)
