// What shipping reads: parcels, listings, a node's requests, and the programs that it relocates.
#include <cstdint>

#include "agent/workspace/relocation.h"
#include "common/base/check.h"
#include "common/base/elf.h"
#include "common/launch/test_launch.h"
#include "common/wire/parcels.h"
#include "coordinator/workspace/shipper.h"

namespace coord {
namespace {

constexpr std::string_view kShippedText = "hello\n";

Shipper& shipper_of_one_file() {
  static const TempFolder root = TempFolder::create_short().value();
  static const Result<> written = write_file(root.path() / "file", kShippedText);
  COORD_CHECK(written.has_value(), "the workspace could not be made");
  static Shipper shipper({.root = root.path()}, root.path() / "run");
  return shipper;
}

void read_as_parcel(std::string_view input) {
  (void)expand_parcel(input);
  COORD_CHECK(expand_parcel(compress_parcel(input)).value() == input, "a parcel changed");
  if (const auto tree = read_page(input)) {
    std::size_t entries = 0;
    for (const std::string& page : pages_of(*tree)) entries += read_page(page).value().size();
    COORD_CHECK(entries == tree->size(), "pages lost an entry");
  }
  if (const auto answer = shipper_of_one_file().answer(input))
    COORD_CHECK(expand_parcel(*answer).has_value(), "a node could not open its answer");
}

void read_as_built_file(std::string_view input) {
  const Linkage linkage = read_linkage(input);
  // A node writes the new path there.
  COORD_CHECK(input.substr(linkage.run_path_offset).starts_with(linkage.run_path),
              "the library path is not where it is said to be");
  COORD_CHECK(contains(input, "/root") || with_root_moved(input, "/root", "/copy") == input,
              "text without the root was changed");
}

}  // namespace
}  // namespace coord

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  coord::read_as_parcel(input);
  coord::read_as_built_file(input);
  return 0;
}
