berth_tests(simulation_tests unit berth_simulate)
# The checks run at every step of every seed, which is worth optimising. The precompiled header is not for that.
set_source_files_properties(room.cpp room_count.cpp promises.cpp coverage.cpp
  PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
# The linker keeps the first copy of an inline function, which would be the tests' unoptimised one.
target_link_options(simulation_tests PRIVATE
  "LINKER:--whole-archive,$<TARGET_FILE:berth_plan>,$<TARGET_FILE:berth_model>,--no-whole-archive")

# Under the sanitizers a seed takes over a second, so the 400 run in parts that share the cores. The test itself is the first.
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  set(whole Simulation.ThePromisesHoldUnderFaults)
  file(CONFIGURE OUTPUT first_part.cmake CONTENT "set_tests_properties(${whole} PROPERTIES ENVIRONMENT BERTH_SEEDS=1-50)")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/first_part.cmake)
  foreach(last RANGE 100 400 50)
    math(EXPR first "${last} - 49")
    add_test(NAME ${whole}/${first}-${last} COMMAND simulation_tests --gtest_filter=${whole})
    set_tests_properties(${whole}/${first}-${last} PROPERTIES
      ENVIRONMENT BERTH_SEEDS=${first}-${last} LABELS unit TIMEOUT 400)
  endforeach()
endif()
