add_subdirectory(clock)

berth_tests(fault_tests faults berth_kube)
target_sources(fault_tests PRIVATE ../e2e/world.cpp)
target_compile_options(fault_tests PRIVATE -DSKEWED_CLOCK="$<TARGET_FILE:skewed_clock>")
add_dependencies(fault_tests programs skewed_clock)
