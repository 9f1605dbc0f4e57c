# Each fuzz_NAME.c replays corpus/NAME as a plain test. With HREX_FUZZ it is also a libFuzzer program: see README.md.
option(HREX_FUZZ "Build the libFuzzer programs (needs Clang, and HREX_SANITIZE with fuzzer-no-link)" OFF)

function(hx_fuzz_target name)
    hx_test_program(replay_${name} SOURCES fuzz_${name}.c replay.c LIBRARIES ${ARGN})
    file(GLOB corpus CONFIGURE_DEPENDS corpus/${name}/*)
    add_test(NAME replay_${name} COMMAND replay_${name} ${corpus})
    if(HREX_FUZZ)
        hx_test_program(fuzz_${name} SOURCES fuzz_${name}.c LIBRARIES ${ARGN})
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    endif()
endfunction()

add_library(model_exercise STATIC exercise.c)
target_link_libraries(model_exercise PUBLIC hx_model)

hx_fuzz_target(xml model_exercise)
hx_fuzz_target(expression model_exercise)
hx_fuzz_target(ladder model_exercise)
hx_fuzz_target(request hx_lifecycle hx_net)
