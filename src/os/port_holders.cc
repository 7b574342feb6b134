#include "os/port_holders.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "base/containers.h"
#include "os/files.h"
#include "os/system.h"

namespace allclear::os {
namespace {

constexpr std::string_view kHolderPrefix = "allclear-ports-";
constexpr size_t kHolderDigits = 16;
constexpr size_t kLargestSocketTable = 64 << 20;

}  // namespace

PortHolder::PortHolder()
    : name_(std::string(kHolderPrefix) + random_hex(kHolderDigits)),
      socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  // A name that starts with a zero byte is in the abstract namespace.
  sockaddr_un address{.sun_family = AF_UNIX};
  name_.copy(address.sun_path + 1, name_.size());
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name_.size());
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0) socket_ = Descriptor();
}

bool another_check_holds_ports(std::string_view own_name) {
  const std::string table = read_file("/proc/net/unix", kLargestSocketTable).value_or("");
  const std::string mark = sformat(" @{}", kHolderPrefix);
  return any_of(split(table, '\n'), [&](const std::string& line) {
    return has(line, mark) && (own_name.empty() || !line.ends_with(own_name));
  });
}

}  // namespace allclear::os
