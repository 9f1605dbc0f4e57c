pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_library(name_filter OBJECT name_filter.c)
target_link_libraries(name_filter PUBLIC PkgConfig::CMOCKA)
target_link_options(name_filter INTERFACE LINKER:--wrap=cmocka_set_test_filter,--wrap=_cmocka_run_group_tests)

# hx_test_program(NAME SOURCES ... LIBRARIES ...): a cmocka program, which finds the cases under HREX_CASES.
function(hx_test_program name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
    add_executable(${name} ${arg_SOURCES})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_compile_definitions(${name} PRIVATE HREX_CASES="${PROJECT_SOURCE_DIR}/examples/cases")
    target_link_libraries(${name} PRIVATE name_filter ${arg_LIBRARIES})
endfunction()

# The same, run once by ctest.
function(hx_unit_test name)
    hx_test_program(${name} ${ARGN})
    add_test(NAME ${name} COMMAND ${name})
endfunction()

include(simt/functions.cmake)
hx_add_folders(* unit/*)
