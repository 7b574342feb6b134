#pragma once

#include <cstdint>
#include <map>

namespace allclear::collect {

// The bytes that each established TCP socket of this network namespace has received or had acknowledged, by
// inode. /proc has no such count. Empty where the kernel has no sock_diag.
std::map<int64_t, int64_t> tcp_traffic();

}  // namespace allclear::collect
