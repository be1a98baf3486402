#pragma once

#include <QTextBrowser>

#include "viewer/workspace.hpp"

namespace urr::viewer {

/// All that is known of the selected call, or of the trace if nothing is selected, and the lanes'
/// utilisation in the range. Calls and objects are links.
class Details : public QTextBrowser {
 public:
  explicit Details(Workspace& workspace);

  void refresh();
  QSize sizeHint() const override { return {330, 300}; }

 private:
  void follow(const QUrl& link);

  Workspace* workspace_;
};

}  // namespace urr::viewer
