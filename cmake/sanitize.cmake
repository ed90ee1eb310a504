# The build type Sanitize: AddressSanitizer and UBSan in every program, with a first report that ends it.
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  # Optimising instrumented code takes several times as long.
  set(CMAKE_CXX_FLAGS_SANITIZE "-O0 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all")
  # Beside a shared AddressSanitizer, UBSan ignores log_path.
  set(CMAKE_EXE_LINKER_FLAGS_SANITIZE "-static-libasan -static-libubsan")
  set(CMAKE_TEST_LAUNCHER ${PROJECT_SOURCE_DIR}/scripts/sanitized.sh)
endif()
