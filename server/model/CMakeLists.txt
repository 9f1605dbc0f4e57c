pkg_check_modules(EXPAT REQUIRED IMPORTED_TARGET expat)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

file(GLOB sources CONFIGURE_DEPENDS *.c expression/*.c openmm/*.c support/*.c)
add_library(hx_model STATIC ${sources})
target_include_directories(hx_model PUBLIC ${PROJECT_SOURCE_DIR}/server)
target_link_libraries(hx_model PUBLIC m PRIVATE hx_proto PkgConfig::EXPAT PkgConfig::XXHASH Threads::Threads)
# Lets square roots and choices vectorise, and keeps one result on hosts with and without fused multiply-add.
target_compile_options(hx_model PRIVATE -fno-math-errno -fno-trapping-math -ffp-contract=off)
