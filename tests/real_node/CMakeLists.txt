# One cluster serves all of these tests. They need root, so ctest sees them only with -C real-node.
berth_test_program(real_node_tests berth_kube berth_sandbox_web)
target_sources(real_node_tests PRIVATE ../e2e/world.cpp)
add_test(NAME RealNode CONFIGURATIONS real-node WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/real-node.sh $<TARGET_FILE:real_node_tests>)
set_tests_properties(RealNode PROPERTIES FIXTURES_REQUIRED packages LABELS real-node TIMEOUT 900
  ENVIRONMENT BERTH_DIST=${PROJECT_BINARY_DIR}/dist)
