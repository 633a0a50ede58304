# rollcall_layer(NAME FOLDER [EXCEPT regex] [libraries...]) makes a library of the sources under FOLDER.
#
# Its include path holds a link to that folder alone. So a layer can include only what it links, and a breach of the
# architecture fails to compile.
function(rollcall_layer name folder)
  cmake_parse_arguments(layer "" EXCEPT "" ${ARGN})
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  get_filename_component(parent ${view}/${folder} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${view}/${folder} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(layer_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "${layer_EXCEPT}")
  endif()
  # Some of the sources may already belong to another library.
  get_property(taken GLOBAL PROPERTY ROLLCALL_LAYER_SOURCES)
  list(REMOVE_ITEM sources "" ${taken})
  set_property(GLOBAL APPEND PROPERTY ROLLCALL_LAYER_SOURCES ${sources})

  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${view})
  target_link_libraries(${name} PUBLIC ${layer_UNPARSED_ARGUMENTS})
endfunction()
