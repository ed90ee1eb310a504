berth_program(berth berth_control berth_dashboard berth_admission berth_forecast berth_migration berth_simulate CLI11::CLI11)

# `berth install` carries its manifests with it.
file(GLOB manifests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/deploy/crds/*.yaml)
list(APPEND manifests ${PROJECT_SOURCE_DIR}/deploy/priority-classes.yaml ${PROJECT_SOURCE_DIR}/deploy/eviction-policy.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manifests})
set(embedded "")
foreach(manifest ${manifests})
  file(READ ${manifest} text)
  string(APPEND embedded "R\"yaml(${text})yaml\",\n")
endforeach()
file(CONFIGURE OUTPUT manifests.inc CONTENT "@embedded@" @ONLY)
target_include_directories(berth PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
