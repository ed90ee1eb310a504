berth_library(berth_net berth_base)
target_link_libraries(berth_net PRIVATE absl::strings CURL::libcurl OpenSSL::SSL spdlog::spdlog)
