berth_library(berth_base Boost::headers OpenSSL::Crypto yaml-cpp::yaml-cpp)
target_link_libraries(berth_base PRIVATE absl::strings absl::time CURL::libcurl)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS BERTH_VERSION="${PROJECT_VERSION}")
set_source_files_properties(boost_json.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
