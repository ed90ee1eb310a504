# What `cmake --install` lays out. The programs use their libraries where they are; scripts/package.sh bundles those.
include(GNUInstallDirs)

set_target_properties(berth berth-sandbox PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS berth berth-sandbox)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

function(berth_completion shell folder name)
  set(script ${PROJECT_BINARY_DIR}/completion.${shell})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:berth>\" completion ${shell} OUTPUT_FILE \"${script}\"
    COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${script} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder} RENAME ${name})
endfunction()
berth_completion(bash bash-completion/completions berth)
berth_completion(zsh zsh/site-functions _berth)
berth_completion(fish fish/vendor_completions.d berth.fish)
