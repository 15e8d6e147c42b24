# The command holds its own copy of the runtime, as it needs more than the library exports.
pkg_check_modules(troupe_cli REQUIRED IMPORTED_TARGET minizip libnghttp2)

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS *.c)
list(FILTER command_sources EXCLUDE REGEX "/cli/main\\.c$")

# The serving schemas. Server reflection hands out the descriptors of those with services.
file(GLOB serving_schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} serve/schema/*.proto)
compile_schemas(serving_messages ${serving_schemas})
set(descriptors ${CMAKE_CURRENT_BINARY_DIR}/schemas.pb)
list(TRANSFORM schemas PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE imported_schemas)
add_custom_command(OUTPUT ${descriptors} DEPENDS ${serving_messages} ${imported_schemas}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${TROUPE_PROTOC} --include_imports --descriptor_set_out=${descriptors}
        cli/serve/schema/services.proto cli/serve/schema/health.proto)
add_custom_target(troupe_serving_messages DEPENDS ${serving_messages} ${descriptors})
set_source_files_properties(serve/grpc/reflection.c PROPERTIES OBJECT_DEPENDS ${descriptors}
    COMPILE_DEFINITIONS TR_SCHEMAS_FILE="${descriptors}")

add_library(troupe_command_parts OBJECT ${command_sources} ${serving_messages}) # the fuzzers link these too
add_dependencies(troupe_command_parts troupe_messages troupe_serving_messages)
target_link_libraries(troupe_command_parts PUBLIC ${core_libraries} PkgConfig::troupe_cli http_parser)
add_library(troupe_main OBJECT main.c)
target_link_libraries(troupe_main PRIVATE troupe_command_parts)
add_executable(troupe_command $<TARGET_OBJECTS:troupe_main> ${objects})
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
