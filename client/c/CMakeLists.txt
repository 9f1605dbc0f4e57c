pkg_check_modules(CLIENT REQUIRED IMPORTED_TARGET GLOBAL libzmq libsodium)

# hrex links these objects itself, so that it is one file that runs from any folder.
add_library(hx_client OBJECT connection.c request.c shortcuts.c status.c value.c)
set_target_properties(hx_client PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(hx_client PUBLIC include)
target_link_libraries(hx_client PUBLIC hx_proto PkgConfig::CLIENT)

add_library(libhrex SHARED)
set_target_properties(libhrex PROPERTIES OUTPUT_NAME hrex EXPORT_NAME hrex VERSION 1.0.0 SOVERSION 1)
target_include_directories(libhrex INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(libhrex PRIVATE hx_client)
target_link_options(libhrex PRIVATE LINKER:--exclude-libs,ALL)
