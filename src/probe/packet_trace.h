#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/address.h"
#include "os/files.h"

// Where a lost packet got to, read from counters that need no root.
namespace allclear::probe {

// IP bytes that have passed this host's own filter on their way to the network.
std::optional<int64_t> bytes_let_out(const os::Root& root, bool v6);

// Sends a few SYNs, and tells whether this host's own filter was seen to discard one. The counters are the
// whole host's, so other traffic can hide a discard. A source port of 0 leaves the choice to the kernel.
bool is_seen_discarded(const IpAddress& address, int port, int source_port);

// The hardware address that answered ARP for an IPv4 neighbour; empty if none did.
// Absent if the kernel never asked, as for an address behind a router.
std::optional<std::string> arp_answer(const os::Root& root, const IpAddress& address);

}  // namespace allclear::probe
