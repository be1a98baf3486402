find_package(Qt6 6.5 QUIET COMPONENTS Widgets)
if(NOT Qt6Widgets_FOUND)
  urr_leave_out("the viewer" "Qt 6.5 or later was not found")
  return()
endif()

add_library(
  urr_viewer STATIC
  call_table.cpp details.cpp findings_panel.cpp memory_inspector.cpp scene.cpp statistics_table.cpp
  theme.cpp timeline_view.cpp window.cpp workspace.cpp)
target_link_libraries(urr_viewer PUBLIC urr_timeline Qt6::Widgets)
target_compile_definitions(urr_viewer PUBLIC QT_NO_KEYWORDS)
# The loops that matter are in analysis/ and in Qt, and this halves the time to compile.
target_compile_options(urr_viewer PRIVATE -O1)
target_precompile_headers(
  urr_viewer PRIVATE <QApplication> <QBoxLayout> <QComboBox> <QHeaderView> <QLabel> <QMouseEvent>
  <QPainter> <QTableWidget> <map> <thread> <fmt/base.h>)

add_executable(urr-view main.cpp)
target_link_libraries(urr-view PRIVATE urr_viewer)
target_precompile_headers(urr-view REUSE_FROM urr_viewer)
target_compile_options(urr-view PRIVATE -O1)
# With RPATH, a LD_LIBRARY_PATH that picks a oneAPI runtime cannot bring in another Qt.
target_link_options(urr-view PRIVATE LINKER:--disable-new-dtags)
add_dependencies(urr-view urr)
