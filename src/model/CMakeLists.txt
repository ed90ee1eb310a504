berth_busy_library(berth_model berth_base)
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  # GCC's false alarm in an instrumented <regex>.
  set_source_files_properties(schema.cpp PROPERTIES COMPILE_OPTIONS -Wno-maybe-uninitialized)
endif()
