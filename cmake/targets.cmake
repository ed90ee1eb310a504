# How Berth's libraries, programs and tests are declared.

add_library(berth_options INTERFACE)
target_include_directories(berth_options INTERFACE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_compile_definitions(berth_options INTERFACE _GLIBCXX_ASSERTIONS)
# Designated initialisers leave out fields on purpose.
target_compile_options(berth_options INTERFACE
  -Wall -Wextra -Wpedantic -Wconversion -Wno-sign-conversion -Wshadow=local -Wno-missing-field-initializers -Werror)
if(CMAKE_UNITY_BUILD)
  # GCC would take each source's private types for a header's. clang-tidy finds those that really are.
  target_compile_options(berth_options INTERFACE -Wno-subobject-linkage)
endif()

set(berth_common_headers
  <algorithm> <chrono> <coroutine> <deque> <expected> <format> <functional> <map> <memory> <optional> <ranges> <set>
  <string> <unordered_map> <variant> <vector> <boost/json.hpp>)
# For the linter, which cannot read GCC's precompiled headers.
list(JOIN berth_common_headers "\n#include " includes)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/common_headers.hpp CONTENT "#include ${includes}\n")

# A target that only holds a precompiled header. Parsing these headers otherwise costs 3 s a file.
function(berth_precompiled name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${name} PRIVATE berth_options Boost::headers)
  target_precompile_headers(${name} PRIVATE ${berth_common_headers} ${ARGN})
endfunction()
berth_precompiled(berth_headers)

# The sources of the current folder, and of its sub-folders that are no target of their own. Each folder compiles as one
# file, so that the templates which its sources share are made once. Its private names must therefore differ.
function(berth_sources variable)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
  file(GLOB lists */CMakeLists.txt)
  foreach(source ${sources})
    cmake_path(REPLACE_FILENAME source CMakeLists.txt OUTPUT_VARIABLE own_list)
    if(own_list IN_LIST lists)
      list(REMOVE_ITEM sources ${source})
    endif()
  endforeach()
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# berth_library(NAME DEPENDENCY...) builds the sources of the current folder.
function(berth_library name)
  berth_sources(sources)
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_link_libraries(${name} PUBLIC berth_options ${ARGN})
  target_precompile_headers(${name} REUSE_FROM berth_headers)
endfunction()

# berth_busy_library(NAME DEPENDENCY...) is for code in which simulations spend their time. Even the sanitizers' build
# optimises it.
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  berth_precompiled(berth_busy_headers)
  target_compile_options(berth_busy_headers PRIVATE -O1)
endif()
function(berth_busy_library name)
  berth_library(${name} ${ARGN})
  if(TARGET berth_busy_headers)
    target_compile_options(${name} PRIVATE -O1)
    target_precompile_headers(${name} REUSE_FROM berth_busy_headers)
  endif()
endfunction()

# berth_program(NAME DEPENDENCY...) does the same for a program.
add_custom_target(programs)
function(berth_program name)
  berth_sources(sources)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_link_libraries(${name} PRIVATE berth_options ${ARGN})
  target_precompile_headers(${name} REUSE_FROM berth_headers)
  add_dependencies(programs ${name})
endfunction()

# berth_test_program(NAME DEPENDENCY...) does the same for tests, which compile unoptimised to save time.
function(berth_test_program name)
  berth_sources(sources)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(${name} PRIVATE berth_options GTest::gmock_main ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_precompile_headers(${name} REUSE_FROM berth_test_headers)
endfunction()

# berth_tests(NAME LABEL DEPENDENCY...) also hands each of its tests to ctest.
function(berth_tests name label)
  berth_test_program(${name} ${ARGN})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTIES LABELS ${label} TIMEOUT 400)
endfunction()
