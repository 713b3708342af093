# Embeds text files in a program. `#embed` would hide them from ccache.

# ingot_embed(OUTPUT SOURCES...) writes the sources, one after the other, as one C++ string literal.
function(ingot_embed output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${path} "-DSOURCES=${ARGN}" -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Embedding ${output}"
    VERBATIM)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  set(literal "")
  foreach(source IN LISTS SOURCES)
    file(READ ${source} text)
    string(APPEND literal "R\"embedded(${text})embedded\"\n")
  endforeach()
  file(WRITE ${OUTPUT} "${literal}")
endif()
