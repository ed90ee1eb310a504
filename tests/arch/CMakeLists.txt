berth_tests(arch_tests unit berth_admission)
add_dependencies(arch_tests berth)
