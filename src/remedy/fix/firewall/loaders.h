#pragma once

#include "remedy/fix/firewall/nft_files.h"
#include "remedy/fix/units.h"

// Which file holds a host's rules, and which service loads it.
namespace allclear::remedy::firewall {

inline constexpr const char* kNftFileOnDebian = "/etc/nftables.conf";
inline constexpr const char* kNftFileOnRedHat = "/etc/sysconfig/nftables.conf";

struct Loader {
  std::string program;  // "nft", "iptables" or "ip6tables"
  NftCall call;         // for iptables, only the path
  Unit unit;

  Stored load(const HostSetup& setup) const;
  // Fails if the file would not load.
  Strings test_command() const;
};

// What the units name, and then the distribution's usual file if none names that.
std::vector<Loader> loaders_of(const HostSetup& setup, const std::string& program);

void want_loaders(SetupRequest& request);

}  // namespace allclear::remedy::firewall
