berth_tests(decision_tests unit berth_control)
