#pragma once

#include <map>

#include "model/change.h"
#include "model/host_setup.h"

// The systemd units that load a fix at boot.
namespace allclear::remedy {

struct Unit {
  std::string name;
  std::string state;  // as `systemctl is-enabled` says; empty if there is no such unit, or no systemctl
  bool starts_at_boot = false;
  // Of the unit's file and its drop-ins: the Exec lines that start it, WorkingDirectory, and its limits.
  std::map<std::string, Strings> settings;

  // The value that holds; empty if there is none.
  std::string setting(const std::string& key) const;
};

inline constexpr const char* kNftablesUnit = "nftables.service";
inline constexpr const char* kNetfilterPersistentUnit = "netfilter-persistent.service";
inline constexpr const char* kIptablesUnit = "iptables.service";
inline constexpr const char* kIp6tablesUnit = "ip6tables.service";
inline constexpr const char* kUfwUnit = "ufw.service";
inline constexpr const char* kFirewalldUnit = "firewalld.service";
inline constexpr const char* kSysctlUnit = "systemd-sysctl.service";
inline constexpr const char* kModulesUnit = "systemd-modules-load.service";
inline constexpr const char* kNetworkdUnit = "systemd-networkd.service";
inline constexpr const char* kNetworkManagerUnit = "NetworkManager.service";
inline constexpr const char* kIfupdownUnit = "networking.service";
inline constexpr const char* kSlurmdUnit = "slurmd.service";

// Asks for the units above, and for any of the site's that runs nft or iptables-restore.
void want_units(SetupRequest& request);
std::vector<Unit> units_of(const HostSetup& setup);
Unit unit_named(const HostSetup& setup, const std::string& name);

// A clause; absent if the unit starts at boot. `what` is what it would load.
std::optional<std::string> why_not_loaded(const Unit& unit, const std::string& what);
// Notes why the plan's cure may not last. `why` is a clause.
void add_gap(Plan& plan, const std::string& why);
// Notes a gap unless the unit starts at boot.
void depend_on(Plan& plan, const Unit& unit, const std::string& what);
// Likewise; says nothing of a host that was not read, since nothing is applied there.
void depend_on(Plan& plan, const HostSetup& setup, const std::string& unit, const std::string& what);

}  // namespace allclear::remedy
