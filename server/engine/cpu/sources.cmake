file(GLOB cpu_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
target_sources(hx_engine PRIVATE ${cpu_sources})
# What lets loops with roots and selects become vector code. None of it assumes that numbers are finite.
set_source_files_properties(${cpu_sources} PROPERTIES COMPILE_OPTIONS
    "-fopenmp-simd;-fno-math-errno;-fno-trapping-math;-ffp-contract=fast")
