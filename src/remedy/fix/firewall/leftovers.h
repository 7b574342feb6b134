#pragma once

#include "model/change.h"
#include "model/host_setup.h"

// The first release appended `add table`, `add chain` and `insert rule` to nftables.conf for chains that
// another program makes later. At boot the chain then exists with no hook, and its owner fails to load.
namespace allclear::remedy::firewall {

// Needs no root, and succeeds on a host that may hold such lines.
Strings leftovers_query();
void want_for_leftovers(SetupRequest& request);

// Takes the harmful lines out. With no changes and no steps if there are none.
Plan remove_leftovers(const HostSetup& setup, HostId host);

}  // namespace allclear::remedy::firewall
