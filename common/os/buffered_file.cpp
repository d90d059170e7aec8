#include "common/os/buffered_file.h"

#include <fcntl.h>

#include "common/base/text.h"

namespace coord {

Result<> BufferedFile::replace(const fs::path& path,
                               const std::function<void(BufferedFile&)>& fill) {
  return replace_file(path, [&](const fs::path& draft) -> Result<> {
    auto fd = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
    COORD_TRY(fd);
    BufferedFile file(std::move(*fd));
    fill(file);
    file.spill();
    if (file.written_) return {};
    return fail("can't write {}: {}", one_line(path.native()), file.written_.error().message);
  });
}

void BufferedFile::append(std::string_view bytes) {
  constexpr std::size_t kBufferBytes = 256 << 10;
  if ((buffer_ += bytes).size() >= kBufferBytes) spill();
}

void BufferedFile::spill() {
  if (written_) written_ = write_all(fd_.get(), buffer_);
  buffer_.clear();
}

}  // namespace coord
