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
