pkg_check_modules(LIBMD REQUIRED libmd)
sbx_library(sbx_base .)
target_include_directories(sbx_base SYSTEM PUBLIC ${LIBMD_INCLUDE_DIRS})
# By name, since sbx-init is static. The linker drops it from programs that compute no digest.
target_link_libraries(sbx_base PUBLIC ${LIBMD_LDFLAGS})
find_package(Threads REQUIRED)
target_link_libraries(sbx_base PUBLIC Threads::Threads)
set_source_files_properties(program.c PROPERTIES COMPILE_DEFINITIONS SBX_VERSION="${PROJECT_VERSION}")

# Only scripts/bundle takes it.
find_library(LIBMD_ARCHIVE libmd.a HINTS ${LIBMD_LIBRARY_DIRS})
if(SBX_CAN_RUN_STATICALLY AND LIBMD_ARCHIVE)
    add_executable(sbx-launcher linux/launcher/main.c)
    target_link_libraries(sbx-launcher PRIVATE sbx_base)
    sbx_link_statically(sbx-launcher)
endif()
