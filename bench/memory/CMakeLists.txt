berth_benchmark(bench_support)

add_library(heap_probe MODULE probe/heap_probe.cpp)
target_link_libraries(heap_probe PRIVATE berth_options)
target_compile_options(bench-memory PRIVATE -DHEAP_PROBE="$<TARGET_FILE:heap_probe>")
add_dependencies(bench-memory heap_probe)
