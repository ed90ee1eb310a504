berth_library(berth_dashboard berth_control berth_explain)

# The page is part of the program.
file(GLOB assets CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set(embedded "")
foreach(asset ${assets})
  cmake_path(GET asset FILENAME name)
  file(READ ${asset} text)
  string(APPEND embedded "{\"/${name}\", R\"asset(${text})asset\"},\n")
endforeach()
file(CONFIGURE OUTPUT assets.inc CONTENT "@embedded@" @ONLY)
target_include_directories(berth_dashboard PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
