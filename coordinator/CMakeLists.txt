picket_library(coordinator rocksdb yaml-0.1 libxml-2.0 libevent_openssl libssl libpq liblz4)
target_link_libraries(coordinator PUBLIC proto)

# Compiles the named files, joined, into the library as a Str called embedded_NAME.
function(picket_embed name)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/dashboard/embed.cmake)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded_${name}.c)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE inputs)
  add_custom_command(OUTPUT ${output} DEPENDS ${script} ${inputs} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=embedded_${name} -DOUTPUT=${output} "-DINPUTS=${inputs}"
            -P ${script})
  target_sources(coordinator PRIVATE ${output})
endfunction()

picket_embed(openapi_json api/openapi.json)
picket_embed(dashboard_page dashboard/index.html)
picket_embed(dashboard_style dashboard/style.css dashboard/pages.css)
picket_embed(dashboard_script dashboard/dom.js dashboard/parts.js dashboard/client.js
  dashboard/diff.js dashboard/plot.js dashboard/overview.js dashboard/sources.js dashboard/runs.js dashboard/main.js)

picket_program(picket coordinator)

# The program writes its own man pages, completion scripts and schema, for deploy/ to install.
set(generated ${PROJECT_BINARY_DIR}/share)
add_custom_command(TARGET picket POST_BUILD VERBATIM
  COMMAND picket manual ${generated}/man
  COMMAND picket completion bash > ${generated}/picket.bash
  COMMAND picket completion zsh > ${generated}/picket.zsh
  COMMAND picket completion fish > ${generated}/picket.fish
  COMMAND picket schema > ${generated}/picket.schema.json)
