add_library(skewed_clock MODULE skewed_clock.cpp)
target_link_libraries(skewed_clock PRIVATE berth_options)
# The sanitizers ask for the time while they are still starting.
target_compile_options(skewed_clock PRIVATE -fno-sanitize=all)
target_link_options(skewed_clock PRIVATE -fno-sanitize=all)
