find_package(yaml-cpp CONFIG REQUIRED)

# The parsers of the program and the server, without the rest of either.
keyshred_sources(parsers ${PROJECT_SOURCE_DIR}/cli/records)
add_library(keyshred_fuzz_parsers STATIC ${parsers}
            ${PROJECT_SOURCE_DIR}/server/settings.cc)
target_link_libraries(keyshred_fuzz_parsers PUBLIC keyshred::shredder
                      PRIVATE yaml-cpp)

keyshred_sources(targets ${CMAKE_CURRENT_SOURCE_DIR}/targets)
set(libraries keyshred_fuzz_parsers keyshred::client)
keyshred_test_of(fuzz "${targets};replay_test.cc" ${libraries})

# scripts/fuzz configures this.
if(KEYSHRED_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzzer ${targets} fuzzer.cc)
  target_link_libraries(fuzzer PRIVATE keyshred::test_support ${libraries})
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  # Neither the targets nor generated code should guide the fuzzer.
  target_compile_options(fuzzer PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
  target_compile_options(keyshred_proto PRIVATE -O0 -fno-sanitize=all)
endif()
target_compile_options(keyshred_fuzz_parsers PRIVATE
                       $<$<CONFIG:Release>:-O0>)
