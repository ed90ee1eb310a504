berth_tests(e2e_tests e2e berth_control)
add_dependencies(e2e_tests programs)
