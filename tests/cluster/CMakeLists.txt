# Preloaded into the nodes, ahead of any sanitizer's runtime.
add_library(reroute MODULE reroute.cc)
target_compile_options(reroute PRIVATE -fno-sanitize=all)
target_link_options(reroute PRIVATE -fno-sanitize=all)
keyshred_warnings(reroute)

keyshred_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
list(FILTER sources EXCLUDE REGEX "/reroute\\.cc$")
keyshred_test_of(cluster "${sources}" keyshred::harness)
add_dependencies(cluster_test reroute)
target_compile_definitions(cluster_test PRIVATE
                           KEYSHRED_REROUTE="$<TARGET_FILE:reroute>")
