// Failures as values: Result, `fail` and COORD_TRY.
#pragma once

#include <fmt/core.h>

#include <string>
#include <tl/expected.hpp>

namespace coord {

// A failure of the outside world, in words meant for the user.
// Code decides by `number` and `code`, and never by the words.
struct Error {
  enum class Code { Other, Locked, Damaged, FoundNothing };

  std::string message;
  int number = 0;  // errno, where a system call failed.
  Code code = Code::Other;
};

template <class T = void>
using Result = tl::expected<T, Error>;

template <class... Args>
[[nodiscard]] tl::unexpected<Error> fail(fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Error{fmt::format(format, std::forward<Args>(args)...)});
}

[[nodiscard]] inline tl::unexpected<Error> fail(Error error) {
  return tl::unexpected(std::move(error));
}

}  // namespace coord

// Returns from the calling function if `result` holds an error.
#define COORD_TRY(result)                                                             \
  do {                                                                                \
    if (const auto& tried = (result); !tried) return ::tl::unexpected(tried.error()); \
  } while (false)
