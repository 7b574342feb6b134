#pragma once

#include "model/change.h"
#include "model/findings.h"
#include "model/host_setup.h"

// From findings to the changes that cure them for good.
namespace allclear::remedy {

// Errors and warnings, and the notes whose ids are named.
std::vector<Finding> worth_fixing(const Diagnosis& diagnosis, const Strings& ids);

// What must be read from the hosts to plan for these findings.
SetupRequest setup_request(const Evidence& evidence, const Diagnosis& diagnosis);

// Needs no root, and shows whether an earlier release left harmful lines on a host.
SetupRequest leftovers_request();
bool may_hold_leftovers(const HostSetup& setup);
void want_for_repairs(SetupRequest& request);
// Take those lines out. The setups are left as the plans will leave the hosts.
Plans plan_repairs(HostSetups& setups);

// Adds the files that those read so far lead to, as nftables' includes do. Returns whether there were any.
bool follow_includes(const HostSetups& setups, SetupRequest& request);

// Only root can read ACS, so an agent may have missed it.
bool hides_acs(const Evidence& evidence);
// Fills in what `sudo -n` could read of it. Returns whether the evidence changed.
bool learn_acs(const HostSetups& setups, Evidence& evidence);

// Every finding gets a plan: changes where it can be fixed, and otherwise steps for a person.
// The findings' commands must have been spelt.
Plans plan_fixes(const Evidence& evidence, HostSetups setups, const std::vector<Finding>& findings);

}  // namespace allclear::remedy
