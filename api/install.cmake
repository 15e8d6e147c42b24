# What `cmake --install` and `cpack` give. The layout is TensorFlow's own, on every system: the library finds the
# command at ../bin/troupe, and the pkg-config and CMake files find the rest from where they lie.
install(TARGETS troupe EXPORT troupe LIBRARY DESTINATION lib)
install(FILES ${library_aliases} DESTINATION lib)
install(DIRECTORY api/include/ DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/troupe RENAME copyright)
install(DIRECTORY docs/ DESTINATION share/doc/troupe)

# Installed, the README lies among the pages that it links to.
file(READ README.md readme)
string(REPLACE "](docs/" "](" readme "${readme}")
string(REPLACE "](LICENSE)" "](copyright)" readme "${readme}")
file(WRITE ${PROJECT_BINARY_DIR}/manual/README.md "${readme}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS README.md)
install(FILES ${PROJECT_BINARY_DIR}/manual/README.md DESTINATION share/doc/troupe)

function(install_pkg_config name version)
    configure_file(api/library.pc.in ${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endfunction()
install_pkg_config(troupe ${PROJECT_VERSION})
install_pkg_config(tensorflow ${tensorflow_version})

include(CMakePackageConfigHelpers)
write_basic_package_version_file(troupe-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT troupe FILE troupe-config.cmake NAMESPACE troupe:: DESTINATION lib/cmake/troupe)
install(FILES ${PROJECT_BINARY_DIR}/troupe-config-version.cmake DESTINATION lib/cmake/troupe)

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR DEB)
    set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
    set(CPACK_PACKAGE_CONTACT "The Troupe authors")
    set(CPACK_PACKAGE_DESCRIPTION "A small runtime with TensorFlow's C ABI, its headers, and the troupe command.")
    set(CPACK_STRIP_FILES ON)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION science)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "liblapack3 | liblapack.so.3") # loaded on first use
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
    include(CPack)
endif()
