keyshred_library(client
  PRIVATE keyshred::crypto keyshred::proto PkgConfig::grpc
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
  INTERFACE absl::statusor absl::time)
target_include_directories(keyshred_client
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/base/include>)
target_compile_features(keyshred_client PUBLIC cxx_std_20)
# The server and the tests use the client's internal headers too. Other projects
# must not see folders with names like base/ and crypto/.
if(KEYSHRED_SERVER)
  target_link_libraries(keyshred_client INTERFACE
    $<BUILD_INTERFACE:keyshred::crypto> $<BUILD_INTERFACE:keyshred::proto>)
endif()

# libkeyshred.so: the same code, of which only the C API is visible. gRPC's
# threads outlive a dlclose, so it is never unloaded.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/c/exports.map)
add_library(keyshred_c SHARED include/keyshred/keyshred.h)
add_library(keyshred::c ALIAS keyshred_c)
set_target_properties(keyshred_c PROPERTIES EXPORT_NAME c
                      OUTPUT_NAME keyshred SOVERSION 0
                      VERSION ${PROJECT_VERSION}
                      LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
target_include_directories(keyshred_c INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(keyshred_c PRIVATE
                      $<LINK_LIBRARY:WHOLE_ARCHIVE,keyshred_client>)
target_link_options(keyshred_c PRIVATE LINKER:--version-script=${exports}
                    LINKER:--gc-sections,-z,nodelete)
