file(GLOB_RECURSE cpu_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
target_sources(hx_engine PRIVATE ${cpu_sources})
# What lets loops with roots and selects become vector code. None of it assumes that numbers are finite.
# Clang would warn of the one loop that calls erfc, and so stays scalar.
set_source_files_properties(${cpu_sources} PROPERTIES COMPILE_OPTIONS
    "-fopenmp-simd;-fno-math-errno;-fno-trapping-math;-ffp-contract=fast;$<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>")

# A snapshot's tag names the code that gives it its layout and its bits.
file(GLOB_RECURSE cpu_code CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.[ch] ${PROJECT_SOURCE_DIR}/kernels/physics/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${cpu_code})
set(cpu_hash "")
foreach(file ${cpu_code})
    file(MD5 ${file} file_hash)
    string(MD5 cpu_hash "${cpu_hash}${file_hash}")
endforeach()
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/device.c PROPERTIES COMPILE_DEFINITIONS HX_CPU_CODE="${cpu_hash}")

# Neighbours are decided by the very operations that the GPU takes.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/methods/neighbours.c PROPERTIES COMPILE_OPTIONS
    "-fno-math-errno;-fno-trapping-math;-ffp-contract=off")
