find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

berth_precompiled(berth_test_headers <gmock/gmock.h>)
target_link_libraries(berth_test_headers PRIVATE GTest::gmock)
target_compile_options(berth_test_headers PRIVATE -O0)

# Each folder is one test program.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
