# The Python package, laid out in python/troupe of the build folder as it is in a wheel.
# By default it is built for the system's interpreter, which has the system's NumPy.
find_program(Python_EXECUTABLE python3 HINTS /usr/bin)
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
    message(WARNING "NOT BUILT OR TESTED: the Python package, which needs Python 3.11 and its headers.")
    return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/troupe)

# The extension holds the runtime itself and exports none of it, so that no TensorFlow in the process can be
# mistaken for it. As the library does, it finds the command at ../bin/troupe.
add_library(troupe_extension OBJECT ${python_sources})
target_link_libraries(troupe_extension PRIVATE Python::Module)
target_compile_definitions(troupe_extension PRIVATE Py_LIMITED_API=0x030b0000)
add_library(troupe_python MODULE $<TARGET_OBJECTS:troupe_extension> ${objects})
set_target_properties(troupe_python PROPERTIES
    PREFIX "" OUTPUT_NAME native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package}/lib)
target_link_libraries(troupe_python PRIVATE ${core_libraries})
target_link_options(troupe_python PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,-z,nodelete)
add_dependencies(troupe_python troupe_command)

file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/troupe
    troupe/*.py troupe/*.pyi troupe/py.typed)
file(MAKE_DIRECTORY ${package}/lib)
foreach(file IN LISTS package_files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/troupe/${file} ${package}/${file} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../bin ${package}/bin SYMBOLIC)

# What goes into a wheel. No other installation has it.
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY troupe DESTINATION . ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(TARGETS troupe_python LIBRARY DESTINATION troupe/lib ${in_wheel})
install(TARGETS troupe_command RUNTIME DESTINATION troupe/bin ${in_wheel})
