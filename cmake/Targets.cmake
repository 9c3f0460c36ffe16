# How a folder becomes a target.

function(keyshred_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra
    -Wno-missing-field-initializers $<$<BOOL:${KEYSHRED_WERROR}>:-Werror>)
  # In a unity build, GCC takes every source file for a header.
  if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE -Wno-subobject-linkage)
  endif()
endfunction()

# Sets `out` to the sources in and below `folder`.
function(keyshred_sources out folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

# keyshred_library(NAME [PUBLIC deps...] [PRIVATE deps...]) builds the current
# folder as keyshred_NAME.
function(keyshred_library name)
  keyshred_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
  add_library(keyshred_${name} STATIC ${sources})
  add_library(keyshred::${name} ALIAS keyshred_${name})
  set_target_properties(keyshred_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(keyshred_${name} ${ARGN})
  keyshred_warnings(keyshred_${name})
endfunction()

# keyshred_test_of(NAME "SOURCES" deps...) builds the sources as NAME_test.
function(keyshred_test_of name sources)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE keyshred::test_support
                        GTest::gmock_main ${ARGN})
  keyshred_warnings(${name}_test)
  # Optimizing a test takes longer than running it.
  target_compile_options(${name}_test PRIVATE -O0 ${KEYSHRED_UNFORTIFY})
  set_target_properties(${name}_test PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

# keyshred_test(NAME deps...) builds the current folder as NAME_test.
function(keyshred_test name)
  keyshred_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
  keyshred_test_of(${name} "${sources}" ${ARGN})
endfunction()

# keyshred_test_on_postgres(NAME PATTERNS...) runs NAME_test again with its
# vaults in PostgreSQL, but for the tests that match a pattern.
function(keyshred_test_on_postgres name)
  list(JOIN ARGN ":" left_out)
  add_test(NAME ${name}_postgres COMMAND ${name}_test --gtest_filter=-${left_out}
    --gtest_output=json:${PROJECT_BINARY_DIR}/test-reports/${name}_postgres.json)
  set_tests_properties(${name}_postgres PROPERTIES TIMEOUT 900
    SKIP_RETURN_CODE 77 ENVIRONMENT KEYSHRED_TEST_STORAGE=postgres)
endfunction()
