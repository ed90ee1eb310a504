add_test(NAME Package.Make COMMAND ${PROJECT_SOURCE_DIR}/scripts/package.sh ${PROJECT_BINARY_DIR} amd64)
set_tests_properties(Package.Make PROPERTIES FIXTURES_SETUP packages LABELS package TIMEOUT 400)

add_test(NAME Package.TheUnpackedArchiveRunsJobsOutsideTheCheckout
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/archive_test.sh ${PROJECT_BINARY_DIR}/dist ${PROJECT_VERSION} ${CMAKE_PREFIX_PATH})
set_tests_properties(Package.TheUnpackedArchiveRunsJobsOutsideTheCheckout
  PROPERTIES FIXTURES_REQUIRED packages LABELS package TIMEOUT 400)

add_test(NAME Demo.EndsByExplainingAJobAndPrintingTheUsage COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/demo_test.sh)
set_tests_properties(Demo.EndsByExplainingAJobAndPrintingTheUsage PROPERTIES LABELS package TIMEOUT 400)

# They need a second build, so ctest sees them only with -C arm64.
add_test(NAME Arm64.Package CONFIGURATIONS arm64
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/package.sh ${PROJECT_BINARY_DIR} amd64 arm64)
set_tests_properties(Arm64.Package PROPERTIES FIXTURES_SETUP both_packages LABELS arm64 TIMEOUT 400)
foreach(form archive image)
  add_test(NAME Arm64.RunsJobsFromThe/${form} CONFIGURATIONS arm64
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/arm64_test.sh ${PROJECT_BINARY_DIR} ${PROJECT_VERSION} ${form})
  set_tests_properties(Arm64.RunsJobsFromThe/${form} PROPERTIES FIXTURES_REQUIRED both_packages LABELS arm64 TIMEOUT 400)
endforeach()
