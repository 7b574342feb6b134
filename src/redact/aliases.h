#pragma once

#include <array>
#include <string>
#include <unordered_map>

#include "redact/address_aliases.h"
#include "redact/name_aliases.h"
#include "redact/path_aliases.h"

namespace allclear::redact {

// Everything is shown to it twice. The first time, it learns and changes nothing.
class Aliases {
 public:
  void finish_learning();
  bool is_learning() const { return learning_; }

  void replace(IpAddress& address);
  // Addresses and identifiers only, for a field in which a host's name could only be a coincidence.
  void replace_identifiers(std::string& text);
  // Names too, and the site's own words in paths.
  void replace_all(std::string& text);
  // The same for a list of paths, which may be relative or hold spaces.
  void replace_paths(std::string& text);

  NameAliases names;

 private:
  std::string scrubbed(std::string_view text, bool with_names);
  std::string alias_of_identifier(std::string_view found);
  std::string alias_of_uuid(const std::string& uuid);
  std::string alias_of_digits(std::string_view text);
  size_t number_of(const std::string& kind, const std::string& identifier);

  bool learning_ = true;
  AddressAliases addresses_;
  PathAliases paths_;
  std::map<std::string, std::map<std::string, size_t>> numbers_;  // by kind
  // A large cluster repeats a few texts a million times. One map is for those with names.
  std::array<std::unordered_map<std::string, std::string>, 2> seen_;
};

}  // namespace allclear::redact
