#pragma once

#include "remedy/fix/firewall/firewalls.h"

namespace allclear::remedy::firewall {

inline Strings nft_listing_query() { return {"nft", "list", "ruleset"}; }

// One firewall's part of an opening.
struct Part {
  std::string summary;         // of the steps to type
  std::vector<Strings> typed;  // commands that open it
  Plan lasting;                // without changes if it cannot be stored
};

// A running base chain that stops the job.
struct Obstacle {
  std::string program;  // that changes it: "nft", "iptables", "ip6tables-legacy", ...
  const Chain* base = nullptr;
  Trace trace;
};

inline constexpr std::string_view kTagPrefix = "allclear-";
// Tells a rule from every other, so that an undo removes just it.
inline std::string tag_for(const std::string& rule) {
  return std::string(kTagPrefix) + digest(rule).substr(0, 8);
}

// An accept in each chain that drops, since one elsewhere would not override it.
Part chain_part(const HostSetup& setup, const Opening& opening, const Obstacle& obstacle);
// Removes the running rules of an nftables chain that carry the tag.
Strings nft_removal(const std::string& chain, const std::string& tag);

// With `first`, the opening must come ahead of the site's own rules, since one of those stops the job.
Part ufw_part(const HostSetup& setup, const Opening& opening, bool first);
// With no obstacles, the rules could not be read.
Part firewalld_part(const HostSetup& setup, const Opening& opening, const std::vector<Obstacle>& obstacles);
Strings firewalld_zones_query();
inline constexpr const char* kFirewalldPolicies = "/etc/firewalld/policies";
// Releases that know policies ship one. Unlike the folder in /etc, this one is open to every user.
inline constexpr const char* kShippedPolicies = "/usr/lib/firewalld/policies";

}  // namespace allclear::remedy::firewall
