berth_tests(browser_tests e2e berth_dashboard)
target_sources(browser_tests PRIVATE ../dashboard/stage.cpp)
add_dependencies(browser_tests berth)
