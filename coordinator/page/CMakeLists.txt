# Each page's files become one string in the program. Its scripts share a scope, in their order.
function(coord_frame variable)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html page.css ${ARGN})
  file(READ page.css PAGE_STYLE)
  set(PAGE_SCRIPT "")
  foreach(script ${ARGN})
    file(READ ${script} text)
    string(APPEND PAGE_SCRIPT "${text}")
  endforeach()
  file(READ page.html html)
  string(CONFIGURE "${html}" html @ONLY)
  set(${variable} "${html}" PARENT_SCOPE)
endfunction()

coord_frame(REPORT_HTML elements.js basics.js shard.js tests.js timeline.js metrics.js machines.js
  overview.js main.js)
coord_frame(HISTORY_HTML elements.js history.js)
configure_file(frame.cpp.in frame.cpp @ONLY)

coord_library(coord_page . coord_os)
target_sources(coord_page PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/frame.cpp)
