# Writes OUTPUT, one script with the modules of INPUTS, so that one hash in the policy covers them.
# Each keeps a scope of its own, and comes after those that it imports. The forms understood are
#   import { a, b } from "./name.js";
#   export function, export async function, export class, export const
cmake_minimum_required(VERSION 3.16)

set(import_form "\nimport ({[^}]*}) from \"\\./([a-z_]+\\.js)\"")

function(add_module path importers)
  get_property(added GLOBAL PROPERTY added_modules)
  if(path IN_LIST added)
    return()
  elseif(path IN_LIST importers)
    message(FATAL_ERROR "These modules import each other: ${importers}")
  endif()
  get_filename_component(folder ${path} DIRECTORY)
  get_filename_component(name ${path} NAME)
  file(READ ${path} text)
  string(PREPEND text "\n")

  string(REGEX MATCHALL "${import_form}" imports "${text}")
  foreach(import IN LISTS imports)
    string(REGEX REPLACE "${import_form}" "\\2" imported "${import}")
    add_module(${folder}/${imported} "${importers};${path}")
  endforeach()
  string(REGEX REPLACE "${import_form}" "\nconst \\1 = modules[\"\\2\"]" text "${text}")

  set(declaration "(function|async function|class|const) ([A-Za-z0-9_]+)")
  string(REGEX MATCHALL "\nexport ${declaration}" exports "${text}")
  list(TRANSFORM exports REPLACE ".* " "")
  list(JOIN exports ", " exports)
  string(REGEX REPLACE "\nexport ${declaration}" "\n\\1 \\2" text "${text}")
  if(text MATCHES "\n((import|export) [^\n]*)")
    message(FATAL_ERROR "${name} has a form that cannot be joined: ${CMAKE_MATCH_1}")
  endif()

  file(APPEND ${OUTPUT} "modules[\"${name}\"] = (() => {${text}return { ${exports} };\n})();\n")
  set_property(GLOBAL APPEND PROPERTY added_modules ${path})
endfunction()

file(WRITE ${OUTPUT} "const modules = {};\n")
foreach(input IN LISTS INPUTS)
  add_module(${input} "")
endforeach()
