pkg_check_modules(EXPAT REQUIRED IMPORTED_TARGET expat)
find_package(Iconv REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
add_library(hx_model STATIC ${sources})
target_link_libraries(hx_model PUBLIC hx_base m PRIVATE hx_proto PkgConfig::EXPAT PkgConfig::XXHASH Iconv::Iconv
                      Threads::Threads)
# Lets square roots and choices vectorise, and keeps one result on hosts with and without fused multiply-add.
target_compile_options(hx_model PRIVATE -fno-math-errno -fno-trapping-math -ffp-contract=off)
