# Each target is two programs. fuzz.NAME is an ordinary test, which runs the target's seeds and can save them.
# fuzzer.NAME is libFuzzer's, for `./dev fuzz`.
add_library(fuzz_support STATIC graphs.c traffic.c ../actors/simulation/generate.c ../actors/simulation/write.c)
target_link_libraries(fuzz_support PUBLIC test_support troupe_internals PkgConfig::cmocka m)

add_library(fuzz_command STATIC server.c)
target_link_libraries(fuzz_command PUBLIC troupe_command_parts troupe_internals)

foreach(name checkpoint feeds frames graph grpc rest serialized stablehlo text_proto tfrecord tokenizer trace worker)
    add_executable(fuzz.${name} ${name}.c run_seeds.c)
    target_link_libraries(fuzz.${name} PRIVATE fuzz_command fuzz_support)
    add_test(NAME fuzz.${name} COMMAND fuzz.${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(fuzz.${name} PROPERTIES TIMEOUT 300)
    if(TROUPE_SANITIZE STREQUAL "fuzzer")
        add_executable(fuzzer.${name} ${name}.c entry.c)
        target_link_libraries(fuzzer.${name} PRIVATE fuzz_command fuzz_support)
        target_link_options(fuzzer.${name} PRIVATE -fsanitize=fuzzer)
        if(name MATCHES "checkpoint|frames|graph|worker")
            target_sources(fuzzer.${name} PRIVATE mutate_fields.c)
        endif()
    endif()
endforeach()
