berth_program(berth berth_control CLI11::CLI11)

# `berth install` carries its manifests with it.
set(manifests ${PROJECT_SOURCE_DIR}/deploy/runnerpools.yaml ${PROJECT_SOURCE_DIR}/deploy/priority-classes.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manifests})
set(embedded "")
foreach(manifest ${manifests})
  file(READ ${manifest} text)
  string(APPEND embedded "R\"yaml(${text})yaml\",\n")
endforeach()
file(CONFIGURE OUTPUT manifests.inc CONTENT "@embedded@" @ONLY)
target_include_directories(berth PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
