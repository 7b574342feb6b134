#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace allclear {

// What must cross unchanged although it need not be UTF-8, which JSON's own strings are. It goes as base64.
struct Bytes {
  std::string content;

  static std::optional<Bytes> parse(std::string_view base64);
  std::string base64() const;
};

}  // namespace allclear
