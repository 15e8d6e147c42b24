# libFuzzer targets, for `./dev fuzz`.
foreach(name graph text_proto checkpoint tfrecord)
    add_executable(fuzz.${name} ${name}.c)
    target_link_options(fuzz.${name} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzz.${name} PRIVATE test_support troupe_internals PkgConfig::cmocka)
endforeach()

add_executable(fuzz.seeds seeds.c ../actors/simulation/generate.c ../actors/simulation/write.c)
target_link_libraries(fuzz.seeds PRIVATE test_support troupe_internals PkgConfig::cmocka)
