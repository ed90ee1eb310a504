berth_library(berth_registry berth_model berth_net)
target_link_libraries(berth_registry PRIVATE prometheus-cpp::core toml11::toml11)
