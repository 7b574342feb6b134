#include <thread>

#include "base/containers.h"
#include "collect/collect.h"
#include "os/port_holders.h"

namespace allclear::collect {
namespace {

// Only the user's own processes can be searched.
void find_owner(const os::Root& root, const std::string& inode, BusyPort& busy) {
  const std::string socket = sformat("socket:[{}]", inode);
  for (const auto& process : root.list("/proc")) {
    const auto pid = parse_integer(process);
    if (!pid) continue;
    const std::string descriptors = sformat("/proc/{}/fd/", process);
    if (any_of(root.list(descriptors),
               [&](const auto& name) { return root.link(descriptors + name) == socket; })) {
      busy.pid = static_cast<int>(*pid);
      busy.program = root.text(sformat("/proc/{}/comm", process));
      return;
    }
  }
}

std::vector<BusyPort> listeners_on(const os::Root& root, const std::vector<int>& ports) {
  constexpr size_t kLocalColumn = 1;
  constexpr size_t kStateColumn = 3;
  constexpr size_t kInodeColumn = 9;
  constexpr std::string_view kListening = "0A";
  // The kernel lists listeners first, and a busy host has megabytes of connections after them.
  constexpr size_t kPageBytes = 4096;

  std::vector<BusyPort> found;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    const std::string path = root.path(table);
    std::string text;
    for (std::string page;
         !has(page, " 01 ") && !(page = os::read_part(path, text.size(), kPageBytes)).empty();) {
      text += page;
    }
    for (const auto& line : split(text, '\n')) {
      const Strings columns = tokens(line);
      if (columns.size() <= kInodeColumn || columns[kStateColumn] != kListening) continue;
      const int port =
          static_cast<int>(parse_integer(split(columns[kLocalColumn], ':').back(), 16).value_or(0));
      if (!contains(ports, port) || any_of(found, [&](const BusyPort& busy) { return busy.port == port; }))
        continue;
      find_owner(root, columns[kInodeColumn], found.emplace_back(BusyPort{port}));
    }
  }
  return found;
}

}  // namespace

std::vector<BusyPort> busy_ports(const os::Root& root, const std::vector<int>& ports) {
  // Another check of this host holds the port for one round at a time, and must not pass for a stale job.
  constexpr os::Millis kLongestRound{4000};
  constexpr os::Millis kPause{5};
  const os::Time give_up = os::now() + kLongestRound;
  std::vector<BusyPort> found = listeners_on(root, ports);
  while (!found.empty() && os::now() < give_up) {
    // The port is another program's if it is held between two moments at which no check holds any.
    const bool was_alone = !os::another_check_holds_ports();
    found = listeners_on(root, ports);
    if (was_alone && !os::another_check_holds_ports()) break;
    std::this_thread::sleep_for(kPause);
  }
  return found;
}

}  // namespace allclear::collect
