berth_library(bench_support berth_kube)
set_source_files_properties(fleet_data.cpp PROPERTIES COMPILE_DEFINITIONS FLEET_DATA="${PROJECT_SOURCE_DIR}/bench/data")
