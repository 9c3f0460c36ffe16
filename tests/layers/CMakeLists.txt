add_test(NAME layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers_test
                             ${PROJECT_SOURCE_DIR}/scripts/check-layers)
