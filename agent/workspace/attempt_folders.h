// An attempt's private folders, which are made for it and removed with it.
#pragma once

#include <optional>

#include "common/os/files.h"

namespace coord {

class AttemptFolders {
 public:
  static Result<AttemptFolders> create(const fs::path& scratch_parent, const fs::path& out_parent);

  [[nodiscard]] const fs::path& scratch() const { return scratch_.path(); }
  [[nodiscard]] std::string out() const {
    return out_elsewhere_ ? out_elsewhere_->path().native() : scratch().native() + "/out";
  }
  [[nodiscard]] std::string tmp() const { return scratch().native() + "/tmp"; }
  // A FIFO.
  [[nodiscard]] std::string output() const { return scratch().native() + "/output"; }

 private:
  TempFolder scratch_;
  std::optional<TempFolder> out_elsewhere_;
};

}  // namespace coord
