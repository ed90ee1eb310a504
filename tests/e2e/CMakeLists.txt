berth_tests(e2e_tests e2e berth_control berth_sandbox_web)
add_dependencies(e2e_tests programs)
