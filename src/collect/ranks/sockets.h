#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/ranks.h"

namespace allclear::collect {

// The TCP sockets of one network namespace that listen, connect or are connected, by inode.
using SocketTable = std::map<int64_t, RankSocket>;

// The namespace is that of the process whose folder under /proc this is.
SocketTable socket_table(const std::string& folder);

// Those worth sending: listeners, connections that wait for something, the busiest, and a sample of the rest.
std::vector<RankSocket> telling_sockets(std::vector<RankSocket> sockets, int master_port);

}  // namespace allclear::collect
