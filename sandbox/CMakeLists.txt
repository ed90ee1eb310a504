# The sandbox mostly waits for the control plane, so it trades optimisation for a shorter build.
add_compile_options($<$<CONFIG:Release>:-Og>)

add_subdirectory(github)
add_subdirectory(web)
add_subdirectory(node)
add_subdirectory(cli)

# A precompiled header serves only the optimisation level that it was made with.
berth_precompiled(berth_sandbox_headers)
set_target_properties(berth_sandbox_github berth_sandbox_web berth_sandbox_node berth-sandbox
  PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM berth_sandbox_headers)
