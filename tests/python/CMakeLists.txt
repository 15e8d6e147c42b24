# Each *_test.py is a unittest program.
set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python PYTHONDONTWRITEBYTECODE=1)
if(TROUPE_SANITIZE STREQUAL "address") # the interpreter lacks the sanitizer, and leaks by design
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
        OUTPUT_VARIABLE sanitizer OUTPUT_STRIP_TRAILING_WHITESPACE)
    list(APPEND environment LD_PRELOAD=${sanitizer} PYTHONMALLOC=malloc
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1)
endif()

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.py)
foreach(script IN LISTS scripts)
    string(REGEX REPLACE "(.*)_test\\.py" "python.\\1" name ${script})
    add_custom_target(${name} DEPENDS troupe_python)
    add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} tests/python/${script} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES TIMEOUT ${test_seconds} ENVIRONMENT "${environment}")
    if(TROUPE_SANITIZE MATCHES "thread|fuzzer")
        set_tests_properties(${name} PROPERTIES DISABLED TRUE)
    endif()
endforeach()
