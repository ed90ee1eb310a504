# They need root, so ctest sees them only with -C real-node or -C neighbours. Each of the two gets one cluster.
berth_test_program(real_node_tests berth_kube berth_sandbox_web)
target_sources(real_node_tests PRIVATE ../e2e/world.cpp)
set(on_real_node ${PROJECT_SOURCE_DIR}/scripts/real-node.sh $<TARGET_FILE:real_node_tests>)
add_test(NAME RealNode CONFIGURATIONS real-node WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND ${on_real_node} --gtest_filter=RealNode.*)
set_tests_properties(RealNode PROPERTIES FIXTURES_REQUIRED packages LABELS real-node TIMEOUT 900
  ENVIRONMENT BERTH_DIST=${PROJECT_BINARY_DIR}/dist)
add_test(NAME BesideHooks CONFIGURATIONS neighbours WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND sh -c "[ -n \"$OLD_HOOKS$NEW_HOOKS\" ] || exit 77; exec \"$@\"" sh ${on_real_node} --gtest_filter=*/Hooks.*)
set_tests_properties(BesideHooks PROPERTIES LABELS neighbours TIMEOUT 900 SKIP_RETURN_CODE 77)
