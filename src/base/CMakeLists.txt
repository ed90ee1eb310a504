berth_library(berth_base Boost::json OpenSSL::Crypto yaml-cpp::yaml-cpp)
target_link_libraries(berth_base PRIVATE absl::strings absl::time Boost::url)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS BERTH_VERSION="${PROJECT_VERSION}")
