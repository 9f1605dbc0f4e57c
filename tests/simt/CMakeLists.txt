if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    message(STATUS "The GPU stand-in needs x86-64, so its tests are left out")
    return()
endif()

# Modules must use the same sanitizer runtime as the programs that load them.
if(CMAKE_C_COMPILER_ID STREQUAL Clang)
    find_program(SIMT_COMPILER clang++ REQUIRED)
    set(module_flags [["-fno-omit-frame-pointer", "-fsanitize-address-use-after-return=never"]])
else()
    find_program(SIMT_COMPILER g++ REQUIRED)
    set(module_flags [["-fno-omit-frame-pointer", "--param=asan-use-after-return=0"]])
endif()
if(HREX_SANITIZE)
    string(APPEND module_flags ", \"-fsanitize=${HREX_SANITIZE}\", \"-fno-sanitize-recover=all\"")
    # A null or short pointer still faults; checking each use for them as well doubles the time to compile.
    string(APPEND module_flags ", \"-fno-sanitize=null,object-size,pointer-overflow,vptr\"")
endif()

file(GLOB language CONFIGURE_DEPENDS language/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${language})
foreach(file ${language})
    file(MD5 ${file} hash)
    string(APPEND language_hash ${hash})
endforeach()

# The libraries are optimised and free of sanitizers in every build: the scheduler is the hot loop of each test.
function(simt_library target name version)
    add_library(${target} SHARED ${ARGN})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version} C_VISIBILITY_PRESET hidden
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/simt)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/server)
    target_compile_options(${target} PRIVATE -O2 -fno-sanitize=all -fcf-protection=none)
    # GCC 12's leak checker can misjudge the bounds of a loaded library's thread-local block, and then crashes at exit.
    target_compile_options(${target} PRIVATE -ftls-model=initial-exec)
endfunction()

pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
simt_library(simt_driver cuda 1 blocks.c device.c fibre.c memory.c modules.c streams.c)
simt_library(simt_nvrtc nvrtc 13 nvrtc.c)
simt_library(simt_cufft cufft 12 cufft.c)
target_link_libraries(simt_driver PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(simt_nvrtc PRIVATE simt_driver PkgConfig::XXHASH)
target_link_libraries(simt_cufft PRIVATE simt_driver m)
target_compile_definitions(simt_nvrtc PRIVATE
    SIMT_COMPILER="${SIMT_COMPILER}" "SIMT_FLAGS=${module_flags}" SIMT_DRIVER="$<TARGET_SONAME_FILE:simt_driver>"
    SIMT_LANGUAGE="${CMAKE_CURRENT_SOURCE_DIR}/language/cuda.cuh" SIMT_LANGUAGE_HASH="${language_hash}"
    SIMT_CACHE="${CMAKE_BINARY_DIR}/simt/modules")

# The names that hrexd looks for under a driver of CUDA 12.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/simt)
file(CREATE_LINK libnvrtc.so.13 ${CMAKE_BINARY_DIR}/simt/libnvrtc.so.12 SYMBOLIC)
file(CREATE_LINK libcufft.so.12 ${CMAKE_BINARY_DIR}/simt/libcufft.so.11 SYMBOLIC)
add_custom_target(simt DEPENDS simt_driver simt_nvrtc simt_cufft)
