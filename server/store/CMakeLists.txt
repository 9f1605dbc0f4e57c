pkg_check_modules(STORE_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL sqlite3 libxxhash)
add_library(hx_store STATIC blobs.c checkpoints.c database.c jobs.c results.c schema.c usage.c)
target_link_libraries(hx_store PUBLIC hx_sampling PkgConfig::STORE_LIBRARIES)
