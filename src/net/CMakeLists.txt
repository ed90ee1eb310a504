berth_library(berth_net berth_base)
target_link_libraries(berth_net PRIVATE Boost::process Boost::url CURL::libcurl OpenSSL::SSL spdlog::spdlog)
