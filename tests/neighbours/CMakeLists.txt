# They need programs that Berth does not build, so ctest sees them only with -C neighbours. docs/autoscalers.md has more.
berth_test_program(neighbours_tests bench_support)
add_dependencies(neighbours_tests programs)
file(GLOB files CONFIGURE_DEPENDS *_test.cpp)
foreach(file ${files})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(STRINGS ${file} tests REGEX "^TEST_F")
  foreach(test ${tests})
    string(REGEX REPLACE "TEST_F\\(([A-Za-z]+), ([A-Za-z]+).*" "\\1.\\2" name ${test})
    add_test(NAME ${name} CONFIGURATIONS neighbours WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
      COMMAND ${PROJECT_SOURCE_DIR}/scripts/own-network.sh $<TARGET_FILE:neighbours_tests> --gtest_filter=${name})
    set_tests_properties(${name} PROPERTIES LABELS neighbours TIMEOUT 900 SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
  endforeach()
endforeach()
