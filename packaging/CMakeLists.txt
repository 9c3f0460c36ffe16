# What `cmake --install` installs. The target `installable` builds all of it.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(libdir ${CMAKE_INSTALL_LIBDIR})
set(package_dir ${libdir}/cmake/keyshred)
set(archives keyshred_client keyshred_proto keyshred_crypto keyshred_base)

add_custom_target(installable ALL)
add_dependencies(installable keyshred_c ${archives})

install(TARGETS ${archives} EXPORT keyshred-client
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS keyshred_c EXPORT keyshred-c
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ../base/include/ ../client/include/ TYPE INCLUDE)
install(DIRECTORY ../proto/keyshred/v1 ../proto/keyshred/wire
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/keyshred
        PATTERN reflected_* EXCLUDE)

foreach(component c client)
  install(EXPORT keyshred-${component} NAMESPACE keyshred::
          DESTINATION ${package_dir} FILE ${component}-targets.cmake)
endforeach()
write_basic_package_version_file(keyshred-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES keyshred-config.cmake ../cmake/Dependencies.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/keyshred-config-version.cmake
        DESTINATION ${package_dir})

# The files for pkg-config hold no prefix, so `--prefix` can choose any.
file(RELATIVE_PATH includedir_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(keyshred_install_pc name description libs requires)
  configure_file(library.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc
          DESTINATION ${libdir}/pkgconfig)
endfunction()
get_target_property(abseil keyshred_base LINK_LIBRARIES)
list(FILTER abseil INCLUDE REGEX "^absl::")
list(TRANSFORM abseil REPLACE "::" "_")
list(JOIN abseil " " abseil)
list(JOIN archives " -l" archive_names)
keyshred_install_pc(keyshred "The C API of the keyshred vault" -lkeyshred "")
keyshred_install_pc(keyshred-client "The C++20 client of the keyshred vault"
  "-l${archive_names} -pthread" "grpc++ protobuf libcrypto libsodium ${abseil}")

if(NOT KEYSHRED_SERVER)
  return()
endif()

set(docs ${PROJECT_SOURCE_DIR}/docs)
add_custom_command(OUTPUT keyshred.1 keyshred.bash _keyshred
  COMMAND keyshred generate bash >keyshred.bash
  COMMAND keyshred generate zsh >_keyshred
  COMMAND keyshred generate man >keyshred.1
  COMMAND awk -f ${CMAKE_CURRENT_SOURCE_DIR}/man-tables.awk ${docs}/cli.md
          >>keyshred.1
  DEPENDS keyshred man-tables.awk ${docs}/cli.md)
add_custom_target(keyshred_reference DEPENDS keyshred.1)
add_dependencies(installable keyshred_reference)

install(TARGETS keyshred)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/keyshred.1
        DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/keyshred.bash RENAME keyshred
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_keyshred
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES ../README.md ../SECURITY.md ../LICENSE TYPE DOC)
install(DIRECTORY ${docs} ../threat-model TYPE DOC)

# The unit names the program, whose prefix is known only at installation.
install(CODE "
  set(program \"${CMAKE_INSTALL_BINDIR}/keyshred\")
  cmake_path(ABSOLUTE_PATH program BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/systemd/keyshred.service.in\"
                 \"${CMAKE_CURRENT_BINARY_DIR}/keyshred.service\" @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/keyshred.service
        DESTINATION lib/systemd/system)
foreach(tool sysusers tmpfiles)
  install(FILES systemd/${tool}.conf RENAME keyshred.conf
          DESTINATION lib/${tool}.d)
endforeach()
