#pragma once

#include "model/host_setup.h"
#include "remedy/fix/firewall/ruleset.h"

namespace allclear::remedy::firewall {

// What `nft list ruleset` prints.
Ruleset parse_nft(std::string_view listing);

// A call of `nft -f`.
struct NftCall {
  std::string path;
  Strings include_folders;
  std::string working_folder = "/";
};

struct Stored {
  Ruleset ruleset;  // what the file would load into an empty kernel
  // Files and queries without which the ruleset is not whole. Those that have been asked for and are still
  // here could not be read.
  SetupRequest missing;

  bool is_whole() const { return missing.files.empty() && missing.queries.empty(); }
};

// Follows the includes as nft does.
Stored load_nft(const HostSetup& setup, const NftCall& call);

}  // namespace allclear::remedy::firewall
