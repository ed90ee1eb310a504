berth_tests(sandbox_e2e_tests e2e berth_net)
add_dependencies(sandbox_e2e_tests berth-sandbox)
