keyshred_library(base PUBLIC absl::status absl::statusor absl::strings
  absl::str_format absl::time absl::span absl::flat_hash_map absl::flat_hash_set
  absl::btree absl::function_ref absl::cleanup Threads::Threads)
target_include_directories(keyshred_base PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
