berth_tests(browser_tests e2e berth_dashboard)
target_sources(browser_tests PRIVATE ../dashboard/stage.cpp)
add_dependencies(browser_tests berth)

# Under the sanitizers the report's sweep takes two minutes of CPU, so it gets the cores to itself.
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  file(CONFIGURE OUTPUT alone.cmake CONTENT
    "set_tests_properties(Report.ShowsItsChartsInLightAndDarkAndLabelsStayText PROPERTIES RUN_SERIAL ON)")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/alone.cmake)
endif()
