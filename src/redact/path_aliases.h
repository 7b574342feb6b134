#pragma once

#include <map>
#include <string>
#include <string_view>

namespace allclear::redact {

// A folder or file keeps its name only if that is made of words that any machine has, such as
// "site-packages" or "cuda-12.8". Any other becomes "name" and a number, the same wherever it stands.
class PathAliases {
 public:
  // Paths with colons between them.
  std::string replaced_in_list(std::string_view list);
  std::string replaced_in_prose(const std::string& text);

 private:
  std::string replaced_in_path(std::string_view path);

  std::map<std::string, std::string, std::less<>> aliases_;  // by name, also of those that stay
  size_t count_ = 0;
};

}  // namespace allclear::redact
