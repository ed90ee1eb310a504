berth_library(berth_forecast berth_history berth_plan)
target_link_libraries(berth_forecast PRIVATE absl::strings)
