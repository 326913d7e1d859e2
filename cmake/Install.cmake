# What `cmake --install` and the .deb hold.
include(CMakePackageConfigHelpers)

# Other backends link these. The compiler and its checks are only part of the program.
set(libraries actors architectures cli client coordinator emulator equivalence host machine planners
  project proto rules sandbox search session system telemetry)
list(TRANSFORM libraries PREPEND optswarm_)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/optswarm)

install(TARGETS optswarm)
install(TARGETS ${libraries} EXPORT optswarm)
install(EXPORT optswarm NAMESPACE optswarm:: FILE optswarm-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(optswarm-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/optswarm-config.cmake ${PROJECT_BINARY_DIR}/optswarm-config-version.cmake
  DESTINATION ${package_dir})
include(cmake/Headers.cmake)
install(DIRECTORY dashboards DESTINATION ${CMAKE_INSTALL_DATADIR}/optswarm PATTERN node_modules EXCLUDE
  PATTERN *.js EXCLUDE PATTERN package.json EXCLUDE)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
set(manual ${PROJECT_BINARY_DIR}/cli/manual)
install(FILES ${manual}.man DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 RENAME optswarm.1)
install(FILES ${manual}.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
  RENAME optswarm)
install(FILES ${manual}.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions
  RENAME _optswarm)

# A group of packages.txt, for this build's LLVM, as a field of a .deb.
function(optswarm_packages group variable)
  file(STRINGS packages.txt lines REGEX "^${group} ")
  list(TRANSFORM lines REPLACE "^${group} +([^ ].*)" "\\1")
  string(REGEX REPLACE "(clang|clang-rt|llvm|lld)-[0-9]+" "\\1-${OPTSWARM_LLVM}" names "${lines}")
  string(REGEX REPLACE "[ ;]" ", " names "${names}")
  set(${variable} ${names} PARENT_SCOPE)
endfunction()

optswarm_packages(run CPACK_DEBIAN_PACKAGE_DEPENDS)
# For building a backend against the package.
optswarm_packages(build CPACK_DEBIAN_PACKAGE_SUGGESTS)
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The optswarm maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)
