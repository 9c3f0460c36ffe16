add_executable(hello ${PROJECT_SOURCE_DIR}/examples/c/hello.c)
target_link_libraries(hello PRIVATE keyshred::c)
set_target_properties(hello PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(hello PRIVATE -Wall -Wextra -pedantic-errors)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/sqlite-service sqlite-service)
keyshred_warnings(shop)

keyshred_test(examples keyshred::harness)
add_dependencies(examples_test hello shop)
target_compile_definitions(examples_test PRIVATE
  KEYSHRED_LIBRARY="$<TARGET_FILE:keyshred_c>"
  KEYSHRED_HELLO="$<TARGET_FILE:hello>" KEYSHRED_SHOP="$<TARGET_FILE:shop>")
