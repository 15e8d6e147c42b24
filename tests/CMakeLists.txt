# Each *_test.c is a cmocka program. Those under graph/ops/<family>/ and api/ see only the public library,
# so that another can stand in for it; the rest link a copy that exports everything.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(troupe_internals SHARED ${objects})
target_link_libraries(troupe_internals PUBLIC ${core_libraries})
target_link_options(troupe_internals PRIVATE -Wl,-Bsymbolic-functions)
set_target_properties(troupe_internals PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The geometry of AVX-512 in the baseline instruction set, so that any CPU tests its logic.
add_library(troupe_wide STATIC ${variant_sources})
target_compile_definitions(troupe_wide PRIVATE TR_ISA_NAME=wide LANES=16)
target_compile_options(troupe_wide PRIVATE -O0 -g0 -Wno-psabi)

add_compile_options(-O0)
add_compile_definitions(TEST_DATA="tests/data")

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
add_dependencies(test_support troupe_messages)

set(test_seconds 300)
if(CMAKE_CROSSCOMPILING_EMULATOR OR TROUPE_COVERAGE)
    set(test_seconds 3000)
endif()

# An emulated program can start only native ones, so there a script stands for the command.
set(command $<TARGET_FILE:troupe_command>)
if(CMAKE_CROSSCOMPILING_EMULATOR)
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
    set(command ${CMAKE_CURRENT_BINARY_DIR}/emulated/troupe)
    configure_file(platforms/troupe.in ${command} @ONLY)
    set(test_environment TROUPE_COMMAND=${command})
    set_property(SOURCE actors/machine_test.c cli/command_test.c PROPERTY COMPILE_DEFINITIONS TEST_EMULATED)
endif()

file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.c)
foreach(source IN LISTS tests)
    string(REGEX REPLACE "_test\\.c$" "" name ${source})
    string(REPLACE "/" "." name ${name})
    add_executable(${name} ${source})
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES TIMEOUT ${test_seconds} ENVIRONMENT "${test_environment}")
    if(source MATCHES "^graph/ops/.*/")
        set_tests_properties(${name} PROPERTIES LABELS ops)
    endif()
    if(source MATCHES "^(graph/ops/.*|api)/")
        set(library troupe)
    else()
        set(library troupe_internals)
    endif()
    if(source MATCHES "^cli/")
        add_dependencies(${name} troupe_command)
        target_compile_definitions(${name} PRIVATE TROUPE_COMMAND="${command}")
    endif()
    if(source MATCHES "^cli/trace/")
        target_sources(${name} PRIVATE cli/trace/stage.c)
    endif()
    if(source MATCHES "^graph/math/")
        list(APPEND library troupe_wide)
    endif()
    target_link_libraries(${name} PRIVATE test_support ${library} PkgConfig::cmocka Threads::Threads m)
endforeach()

# ThreadSanitizer cannot start threads after a fork, and sees nothing new in large graphs or in one thread.
# CTest lists these as not run.
if(TROUPE_SANITIZE STREQUAL "thread")
    set_tests_properties(actors.machine actors.scale actors.simulation.simulation PROPERTIES DISABLED TRUE)
endif()

# No sanitizer works under a cap on the address space or with another malloc, and QEMU ignores a cap.
if(TROUPE_SANITIZE OR CMAKE_CROSSCOMPILING_EMULATOR)
    set_tests_properties(actors.memory actors.allocation PROPERTIES DISABLED TRUE)
endif()

# QEMU ignores a program's limit on its own memory, but has one of its own.
if(CMAKE_CROSSCOMPILING_EMULATOR)
    set_property(TEST graph.ops.hostile APPEND PROPERTY ENVIRONMENT QEMU_RESERVED_VA=1G)
endif()

# The examples of docs/library.md, and what each must print.
function(add_example name prints)
    add_executable(example.${name} ${PROJECT_SOURCE_DIR}/docs/examples/${name}.c)
    target_link_libraries(example.${name} PRIVATE troupe Threads::Threads)
    add_test(NAME example.${name} COMMAND example.${name} ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(example.${name} PROPERTIES PASS_REGULAR_EXPRESSION "^${prints}\n$" TIMEOUT 60)
endfunction()
add_example(infer "it is a 7" docs/examples/digits)
add_example(train "the slope is 3.00" docs/examples/slope.pbtxt ${CMAKE_CURRENT_BINARY_DIR}/slope)
add_example(partial_run "the guess was 5, and off by 3" docs/examples/slope.pbtxt)
add_example(custom_kernel "3 cubed is 27")

# Those of docs/training.md are run by a test of their own.
foreach(name data_parallel parameter_servers)
    add_executable(example.${name} ${PROJECT_SOURCE_DIR}/docs/examples/training/${name}.c)
    target_link_libraries(example.${name} PRIVATE troupe Threads::Threads)
    add_dependencies(cli.training example.${name})
endforeach()
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " launcher)
target_compile_definitions(cli.training PRIVATE "EXAMPLES=\"${launcher} ${CMAKE_CURRENT_BINARY_DIR}/example.\"")

target_sources(cli.profile PRIVATE ${PROJECT_SOURCE_DIR}/cli/profile/profile.c)
# `./dev soak` runs this one, for as long as it is asked to.
add_executable(soak.run soak/clients.c soak/gauges.c soak/models.c soak/soak.c)
target_link_libraries(soak.run PRIVATE test_support troupe_internals PkgConfig::cmocka Threads::Threads m)
target_compile_definitions(soak.run PRIVATE TROUPE_COMMAND="$<TARGET_FILE:troupe_command>")
add_dependencies(soak.run troupe_command)

target_sources(actors.simulation.simulation PRIVATE
    actors/simulation/generate.c actors/simulation/interpret.c actors/simulation/stage.c actors/simulation/write.c)

target_sources(actors.simulation.replicas PRIVATE actors/simulation/generate.c actors/simulation/stage.c)

target_link_libraries(cli.trace.files PRIVATE troupe_command_parts)
target_link_libraries(cli.serve.grpc PRIVATE troupe_command_parts)
target_sources(cli.decimal PRIVATE ${PROJECT_SOURCE_DIR}/cli/values/decimal.c)
target_link_libraries(cli.trace.export PRIVATE jansson)

if(TROUPE_COVERAGE)
    add_executable(list_ops_not_run coverage/list_ops_not_run.c)
    target_link_libraries(list_ops_not_run PRIVATE troupe_internals)
endif()

add_subdirectory(fuzz)
if(TARGET troupe_python)
    add_subdirectory(python)
endif()

add_dependencies(actors.machine troupe)
target_compile_definitions(actors.machine PRIVATE TROUPE_LIBRARY="$<TARGET_FILE:troupe>")
