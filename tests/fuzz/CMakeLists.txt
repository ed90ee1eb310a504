berth_tests(fuzz_tests unit berth_github berth_kube berth_manifest berth_registry)
# Pool files are read by these parts of the command line.
foreach(part definitions input/object_check input/source_file)
  target_sources(fuzz_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/${part}.cpp)
endforeach()
target_include_directories(fuzz_tests PRIVATE ${PROJECT_BINARY_DIR}/src/cli)
