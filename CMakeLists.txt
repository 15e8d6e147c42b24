cmake_minimum_required(VERSION 3.21)
project(troupe VERSION 0.2.0 LANGUAGES C CXX DESCRIPTION "Runs TensorFlow models, in place of libtensorflow")
set(tensorflow_version 2.19.1) # the release that Troupe stands in for

option(TROUPE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TROUPE_CLI "Build the troupe command" ON)
option(TROUPE_PYTHON "Build the Python package" ${TROUPE_TESTS})
option(TROUPE_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})
option(TROUPE_COVERAGE "Count the lines and the ops that run" OFF)
set(TROUPE_SANITIZE "" CACHE STRING "address (with undefined), fuzzer (with both), thread, or nothing")

# ---- How everything is compiled ----

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET default)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated ${PROJECT_SOURCE_DIR}/api/include)
add_compile_definitions(_GNU_SOURCE)
# Thread-local variables keep the default model. A program that loads the library late may have no static TLS
# left, and x86-64's TLS descriptors then lose vector registers, in glibc before 2.40.
add_compile_options(-Wall -Wextra $<$<BOOL:${TROUPE_WERROR}>:-Werror> -Wshadow -Wvla -Wno-missing-field-initializers
    -fno-semantic-interposition -fno-math-errno -fno-trapping-math)
add_link_options(-Wl,--as-needed)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
    set(prefetch_options -mprfchw) # a prefetch for writing; CPUs that lack it skip it
    # Skylake and its heirs decode a jump anew each time if it crosses a 32-byte boundary.
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
        add_compile_options(-Wa,-mbranches-within-32B-boundaries)
    endif()
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64") # as on x86-64, so that a cluster may mix the two
    add_compile_options(-fsigned-char -ffp-contract=off)
endif()
if(TROUPE_SANITIZE STREQUAL "fuzzer")
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(TROUPE_SANITIZE MATCHES "address|fuzzer")
    add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
    add_compile_definitions(TR_SANITIZE_ADDRESS)
elseif(TROUPE_SANITIZE STREQUAL "thread")
    add_compile_options(-O1 -g1 -fsanitize=thread)
    add_link_options(-fsanitize=thread)
    add_compile_definitions(TR_SANITIZE_THREAD)
elseif(TROUPE_COVERAGE)
    add_compile_options(-O0 --coverage -fprofile-update=atomic)
    add_link_options(--coverage -Wl,--wrap=tr_kernel_prepare,--wrap=tr_inline_functions,--wrap=tr_emit)
    set(wrappers tests/coverage/note_ops.c)
else()
    add_compile_options(-O2 -g1)
    set(inner_loop_options -O3)
endif()

# ---- What the library needs. `dev` lists the Debian packages. ----

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_program(TROUPE_PROTOC protoc-c REQUIRED)
pkg_check_modules(troupe_core REQUIRED IMPORTED_TARGET
    libzmq libprotobuf-c zlib re2 libsodium jansson libjpeg libpng)
set(core_libraries PkgConfig::troupe_core Threads::Threads m ev snappy farmhash sleef gif unistring)

# ---- The runtime's objects, which the library, the command and the tests all link ----

# Sets the variable to the C files of the schemas, whose paths begin at the project's root.
function(compile_schemas variable)
    set(files "")
    foreach(schema IN LISTS ARGN)
        string(REGEX REPLACE "\\.proto$" ".pb-c" stem ${PROJECT_BINARY_DIR}/generated/${schema})
        add_custom_command(OUTPUT ${stem}.c ${stem}.h DEPENDS ${PROJECT_SOURCE_DIR}/${schema}
            WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
            COMMAND ${TROUPE_PROTOC} --c_out=${PROJECT_BINARY_DIR}/generated ${schema})
        list(APPEND files ${stem}.c)
    endforeach()
    set(${variable} ${files} PARENT_SCOPE)
endfunction()
file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} proto/schema/*.proto)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
compile_schemas(messages ${schemas})
add_custom_target(troupe_messages DEPENDS ${messages})

file(GLOB variant_sources CONFIGURE_DEPENDS graph/math/variants/*.c)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS base/*.c proto/*.c mailbox/*.c graph/*.c actors/*.c api/*.c)
list(APPEND sources ${PROJECT_SOURCE_DIR}/graph/ops/strings/re2.cpp)
file(GLOB python_sources CONFIGURE_DEPENDS api/python/native/*.c)
list(REMOVE_ITEM sources ${variant_sources} ${python_sources} ${PROJECT_SOURCE_DIR}/api/package/single_threaded.c)
add_library(troupe_objects OBJECT ${sources} ${messages} ${wrappers})
add_dependencies(troupe_objects troupe_messages)
target_link_libraries(troupe_objects PUBLIC ${core_libraries})
set(objects $<TARGET_OBJECTS:troupe_objects>)

function(compile_with pattern options)
    list(FILTER sources INCLUDE REGEX "/(${pattern})[^/]*$")
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS ${options})
endfunction()
compile_with("base/(convert|halves)|graph/math/|graph/ops/(array/tile_copy|sparse/count|strings/characters)|graph/ops/(math|linalg|quantized|nn|image|random|signal|training|xla)/" "${inner_loop_options}")
compile_with("base/|mailbox/|actors/.*|api/|graph/ops/call" "${prefetch_options}")
compile_with("graph/ops/math/" -fwrapv) # integer tensors wrap around
# A small step passes through many short functions of these files.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT TROUPE_SANITIZE)
    string(JOIN "|" step_files "base/(block|thread|tensor|elements|table|text|shape|object|parallel)"
        "mailbox/(actor|caller|message|sched|inproc)" "actors/(executor/|session/|device/|run|request)"
        "api/tf/(ask|cancellation|session_run|tensor|status)" "graph/math/gemm/(product|lone_row)"
        "graph/ops/(call|shape_rules|array/(sizes|concat|region)|control/prologue|fused/layer)")
    compile_with("${step_files}" -flto)
    add_link_options(-flto=auto)
endif()
set_property(SOURCE api/troupe/model.c PROPERTY COMPILE_DEFINITIONS TR_VERSION="${PROJECT_VERSION}")
set_property(SOURCE actors/journal/inputs.c PROPERTY COMPILE_DEFINITIONS TR_VERSION="${PROJECT_VERSION}")
set_property(SOURCE api/tf/string.c PROPERTY COMPILE_DEFINITIONS TR_TENSORFLOW_VERSION="${tensorflow_version}")

# Element-wise loops fuse only what functions.h tells them to.
set_property(SOURCE graph/math/variants/vector.c graph/math/variants/rows.c APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)

# The hottest files, once for each instruction set.
function(add_variant name)
    add_library(troupe_${name} OBJECT ${variant_sources})
    target_compile_definitions(troupe_${name} PRIVATE TR_ISA_NAME=${name})
    target_compile_options(troupe_${name} PRIVATE ${inner_loop_options} -ffp-contract=fast ${ARGN})
    if(TROUPE_SANITIZE STREQUAL "fuzzer") # clang takes many minutes to instrument these
        target_compile_options(troupe_${name} PRIVATE -fno-sanitize=all)
    endif()
    set(objects ${objects} $<TARGET_OBJECTS:troupe_${name}> PARENT_SCOPE)
endfunction()
add_variant(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
    add_variant(avx2 -mavx2 -mfma)
    add_variant(avx512 -mavx512f -mavx512vl -mavx512dq -mavx512bw -mfma)
endif()

# ---- The library: one file under several names, so that a process has one runtime ----

add_library(troupe SHARED ${objects})
add_library(troupe::troupe ALIAS troupe)
set_target_properties(troupe PROPERTIES OUTPUT_NAME tensorflow SOVERSION 2)
target_include_directories(troupe INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(troupe PRIVATE ${core_libraries})
# Its threads' exit hooks outlive any dlclose, hence nodelete.
target_link_options(troupe PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/api/exports.map -Wl,-z,nodelete)

set(library_aliases libtroupe.so libtensorflow_framework.so libtensorflow_framework.so.2)
list(TRANSFORM library_aliases PREPEND ${PROJECT_BINARY_DIR}/lib/)
foreach(alias IN LISTS library_aliases)
    add_custom_command(TARGET troupe POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink libtensorflow.so.2 ${alias})
endforeach()

file(GLOB_RECURSE public_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/api/include api/include/*.h)
foreach(header IN LISTS public_headers)
    configure_file(api/include/${header} include/${header} COPYONLY)
endforeach()

include(api/install.cmake)
if(TROUPE_CLI OR TROUPE_TESTS OR TROUPE_PYTHON)
    add_subdirectory(cli)
endif()
if(TROUPE_PYTHON AND NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(api/python)
endif()
if(TARGET troupe_python)
    add_subdirectory(api/package)
endif()
if(TROUPE_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
