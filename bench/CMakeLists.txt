# troupe-bench prints the table, and starts a probe for each measurement. The target `bench` builds them all.
link_libraries(Threads::Threads m)
add_library(bench_probe STATIC probe.c)
add_library(bench_nodes STATIC graphs/nodes.c)

file(GLOB table_sources CONFIGURE_DEPENDS table/*.c)
add_executable(troupe-bench main.c peak.c ${table_sources})
target_link_libraries(troupe-bench PRIVATE bench_probe)

function(add_peak_loop name lanes)
    add_library(bench_fma_${name} OBJECT peak_loop.c)
    target_compile_definitions(bench_fma_${name} PRIVATE FMA_LOOP=fma_${name} LANES=${lanes})
    target_compile_options(bench_fma_${name} PRIVATE -O3 -ffp-contract=fast ${ARGN})
    target_link_libraries(troupe-bench PRIVATE bench_fma_${name})
endfunction()
add_peak_loop(portable 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
    add_peak_loop(avx2 8 -mavx2 -mfma)
    add_peak_loop(avx512 16 -mavx512f)
endif()

add_custom_target(bench DEPENDS troupe-bench)
function(add_probe name)
    cmake_parse_arguments(probe "" "" "LINK" ${ARGN})
    add_executable(probe-${name} ${probe_UNPARSED_ARGUMENTS})
    target_link_libraries(probe-${name} PRIVATE ${probe_LINK} bench_probe)
    add_dependencies(bench probe-${name})
endfunction()

add_probe(graphs graphs/main.c graphs/layers.c graphs/runtime.c graphs/kernels.c graphs/ops.c graphs/models.c
    LINK bench_nodes troupe)
add_probe(scaling scaling/main.c scaling/families.c LINK bench_nodes troupe)
add_probe(tcp tcp.c LINK bench_nodes troupe)
add_dependencies(probe-tcp troupe_command) # its workers
add_probe(actors actors/main.c actors/troupe.c ${objects} LINK ${core_libraries})

# The other frameworks are timed where they are installed. Only `bench` builds them, as CAF takes long.
pkg_check_modules(czmq QUIET IMPORTED_TARGET libczmq libzmq)
if(czmq_FOUND)
    add_probe(czmq EXCLUDE_FROM_ALL actors/main.c actors/czmq.c LINK PkgConfig::czmq)
endif()
find_library(TROUPE_CAF caf_core)
if(TROUPE_CAF)
    add_probe(caf EXCLUDE_FROM_ALL actors/main.c actors/caf.cpp LINK ${TROUPE_CAF})
    set_target_properties(probe-caf PROPERTIES CXX_STANDARD 17)
    target_compile_options(probe-caf PRIVATE -O3)
endif()

# One short row of each section: the table and its probes must work, whatever they measure.
add_test(NAME bench COMMAND troupe-bench -r 1 -s 0 -k "fan-in|calls|latency|1x1024|where|LSTM|live steps")
set_tests_properties(bench PROPERTIES TIMEOUT 120)
if(CMAKE_CROSSCOMPILING_EMULATOR) # an emulated program cannot start the probes
    set_tests_properties(bench PROPERTIES DISABLED TRUE)
endif()
