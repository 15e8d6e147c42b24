# The library, the command and the Python extension, linked once more from the same objects, but against
# glibc 2.28 and the libraries of environment.yml. `./dev package` makes that environment, and bundle.py
# packs these up.
set(environment ${PROJECT_BINARY_DIR}/portable/environment)
set(sysroot ${environment}/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu/sysroot)

# By name, so that the environment's come before the system's. libunistring is static, as Debian's shared one
# needs a newer glibc and conda-forge's knows an older Unicode.
get_target_property(libraries troupe_command_parts LINK_LIBRARIES)
list(FILTER libraries EXCLUDE REGEX "::")
list(TRANSFORM libraries REPLACE "^unistring$" -l:libunistring.a)
list(APPEND libraries ${troupe_core_LIBRARIES} ${troupe_cli_LIBRARIES} pthread dl rt)

function(link_portably target original)
    target_sources(${target} PRIVATE ${objects} single_threaded.c)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON NO_SONAME ON PREFIX "" SUFFIX ""
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(${target} PRIVATE ${libraries})
    target_link_options(${target} PRIVATE $<TARGET_PROPERTY:${original},LINK_OPTIONS> ${ARGN}
        --sysroot=${sysroot} -B${sysroot}/usr/lib64 -L${sysroot}/usr/lib64 -L${environment}/lib
        -Wl,-rpath-link,${sysroot}/lib64:${environment}/lib)
endfunction()

add_library(portable_library SHARED)
link_portably(portable_library troupe -Wl,-soname,libtensorflow.so.2,--no-undefined)
add_executable(portable_command $<TARGET_OBJECTS:troupe_main> $<TARGET_OBJECTS:troupe_command_parts>)
link_portably(portable_command troupe_command)
add_library(portable_python MODULE $<TARGET_OBJECTS:troupe_extension>)
link_portably(portable_python troupe_python)
