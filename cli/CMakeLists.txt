# The command holds its own copy of the runtime, as it needs more than the library exports.
pkg_check_modules(troupe_cli REQUIRED IMPORTED_TARGET minizip libmicrohttpd)

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS *.c)
list(FILTER command_sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(troupe_command_parts OBJECT ${command_sources}) # the fuzzers link these too
add_dependencies(troupe_command_parts troupe_messages)
target_link_libraries(troupe_command_parts PUBLIC ${core_libraries} PkgConfig::troupe_cli)
add_executable(troupe_command main.c ${objects})
target_link_libraries(troupe_command PRIVATE troupe_command_parts)
set_target_properties(troupe_command PROPERTIES
    OUTPUT_NAME troupe RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The trace page's files are embedded by the assembler.
file(GLOB page_files CONFIGURE_DEPENDS trace/page/*)
set_source_files_properties(trace/page.c PROPERTIES OBJECT_DEPENDS "${page_files}"
    COMPILE_DEFINITIONS TR_PAGE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/trace/page")

install(TARGETS troupe_command RUNTIME DESTINATION bin)
install(FILES troupe.1 DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME troupe)
