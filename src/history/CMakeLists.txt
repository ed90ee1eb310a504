berth_library(berth_history berth_model berth_net)
target_link_libraries(berth_history PRIVATE PostgreSQL::PostgreSQL SQLite3::SQLite3)
