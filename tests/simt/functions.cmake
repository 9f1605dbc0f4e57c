# hx_simt_test(NAME COMMAND... [ENVIRONMENT VARIABLE=VALUE...]): a test that runs on the stand-in.
function(hx_simt_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ENVIRONMENT")
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
        add_test(NAME ${name} COMMAND ${arg_UNPARSED_ARGUMENTS})
        set_tests_properties(${name} PROPERTIES LABELS simt ENVIRONMENT "${arg_ENVIRONMENT}"
                             ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${CMAKE_BINARY_DIR}/simt)
    endif()
endfunction()

# hx_gpu_test(NAME COMMAND...): a test that runs on a card, and exits with 77 where there is none.
function(hx_gpu_test name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
endfunction()
