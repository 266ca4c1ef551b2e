picket_library(coordinator rocksdb yaml-0.1 libxml-2.0 libevent_openssl libssl libpq liblz4)
target_link_libraries(coordinator PUBLIC proto)

# Compiles the named files, joined, into the library as a Str called embedded_NAME.
function(picket_embed name)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/dashboard/embed.cmake)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded_${name}.c)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^[^/]" OUTPUT_VARIABLE inputs)
  add_custom_command(OUTPUT ${output} DEPENDS ${script} ${inputs} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=embedded_${name} -DOUTPUT=${output} "-DINPUTS=${inputs}"
            -P ${script})
  target_sources(coordinator PRIVATE ${output})
endfunction()

picket_embed(openapi_json api/openapi.json)
picket_embed(dashboard_page dashboard/index.html)
file(GLOB styles CONFIGURE_DEPENDS dashboard/*.css)
list(FILTER styles EXCLUDE REGEX "/style\\.css$")
picket_embed(dashboard_style dashboard/style.css ${styles})

# main.js comes last, when every other module has registered its pages.
file(GLOB modules CONFIGURE_DEPENDS dashboard/*.js)
list(FILTER modules EXCLUDE REGEX "/main\\.js$")
list(APPEND modules ${CMAKE_CURRENT_SOURCE_DIR}/dashboard/main.js)
set(joiner ${CMAKE_CURRENT_SOURCE_DIR}/dashboard/join_modules.cmake)
set(joined ${CMAKE_CURRENT_BINARY_DIR}/dashboard.js)
add_custom_command(OUTPUT ${joined} DEPENDS ${joiner} ${modules} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${joined} "-DINPUTS=${modules}" -P ${joiner})
picket_embed(dashboard_script ${joined})

picket_program(picket coordinator)

# The program writes its own man pages, completion scripts and schema, for deploy/ to install.
set(generated ${PROJECT_BINARY_DIR}/share)
add_custom_command(TARGET picket POST_BUILD VERBATIM
  COMMAND picket manual ${generated}/man
  COMMAND picket completion bash > ${generated}/picket.bash
  COMMAND picket completion zsh > ${generated}/picket.zsh
  COMMAND picket completion fish > ${generated}/picket.fish
  COMMAND picket schema > ${generated}/picket.schema.json)
