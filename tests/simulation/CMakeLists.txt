berth_tests(simulation_tests unit berth_simulate berth_control)
# The checks run at every step of every seed, which is worth optimising. The precompiled header is not for that.
set_source_files_properties(room.cpp promises.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
