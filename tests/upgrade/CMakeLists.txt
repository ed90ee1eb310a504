# They need the last release's packages, so ctest sees them only with -C upgrade.
berth_test_program(upgrade_tests berth_kube berth_sandbox_web)
target_sources(upgrade_tests PRIVATE ../e2e/world.cpp)
add_dependencies(upgrade_tests programs)
add_test(NAME Upgrade.OnTheSandbox CONFIGURATIONS upgrade WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND upgrade_tests --gtest_filter=*/Upgrade.*)
add_test(NAME Upgrade.OnTheRealNode CONFIGURATIONS upgrade WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/real-node.sh $<TARGET_FILE:upgrade_tests> --gtest_filter=ChartUpgrade.*)
set_tests_properties(Upgrade.OnTheSandbox Upgrade.OnTheRealNode PROPERTIES LABELS upgrade TIMEOUT 900)
set_tests_properties(Upgrade.OnTheRealNode PROPERTIES FIXTURES_REQUIRED packages
  ENVIRONMENT BERTH_DIST=${PROJECT_BINARY_DIR}/dist)
