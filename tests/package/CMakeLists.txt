add_test(NAME Package.Make COMMAND ${PROJECT_SOURCE_DIR}/scripts/package.sh ${PROJECT_BINARY_DIR})
set_tests_properties(Package.Make PROPERTIES FIXTURES_SETUP packages LABELS package TIMEOUT 400)

add_test(NAME Package.TheUnpackedArchiveRunsJobsOutsideTheCheckout
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/archive_test.sh ${PROJECT_BINARY_DIR}/dist ${PROJECT_VERSION} ${CMAKE_PREFIX_PATH})
set_tests_properties(Package.TheUnpackedArchiveRunsJobsOutsideTheCheckout
  PROPERTIES FIXTURES_REQUIRED packages LABELS package TIMEOUT 400)
