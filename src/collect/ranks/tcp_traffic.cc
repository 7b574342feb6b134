#include "collect/ranks/tcp_traffic.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "os/descriptor.h"

namespace allclear::collect {
namespace {

using Traffic = std::map<int64_t, int64_t>;

// An older kernel's structure is shorter, and the rest stays zero.
template <typename T>
T leading(std::string_view bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

std::string_view past(std::string_view bytes, size_t length) {
  return bytes.substr(std::min<size_t>(NLMSG_ALIGN(length), bytes.size()));
}

void add_socket(std::string_view message, Traffic& traffic) {
  const auto socket = leading<inet_diag_msg>(message);
  for (std::string_view rest = past(message, sizeof socket); rest.size() >= sizeof(rtattr);) {
    const auto attribute = leading<rtattr>(rest);
    if (attribute.rta_len < sizeof attribute) return;
    if (attribute.rta_type == INET_DIAG_INFO) {
      const auto info = leading<tcp_info>(past(rest.substr(0, attribute.rta_len), sizeof attribute));
      traffic[socket.idiag_inode] = static_cast<int64_t>(info.tcpi_bytes_received + info.tcpi_bytes_acked);
    }
    rest = past(rest, attribute.rta_len);
  }
}

void add_family(uint8_t family, Traffic& traffic) {
  constexpr unsigned kEstablished = 1;
  constexpr size_t kLargestReply = 64 << 10;
  struct Query {
    nlmsghdr header;
    inet_diag_req_v2 body;
  };
  const Query query{{.nlmsg_len = sizeof(Query),
                     .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                     .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                    {.sdiag_family = family,
                     .sdiag_protocol = IPPROTO_TCP,
                     .idiag_ext = 1U << (INET_DIAG_INFO - 1),
                     .idiag_states = 1U << kEstablished}};
  // The kernel writes each part of a dump as the last is read, so nothing here waits.
  const os::Descriptor kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
  if (!kernel || send(kernel.get(), &query, sizeof query, 0) < 0) return;
  std::string reply(kLargestReply, '\0');
  for (ssize_t size = 0; (size = recv(kernel.get(), reply.data(), reply.size(), 0)) > 0;) {
    for (std::string_view rest(reply.data(), size); rest.size() >= sizeof(nlmsghdr);) {
      const auto header = leading<nlmsghdr>(rest);
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY || header.nlmsg_len < sizeof header) return;
      add_socket(past(rest.substr(0, header.nlmsg_len), sizeof header), traffic);
      rest = past(rest, header.nlmsg_len);
    }
  }
}

}  // namespace

Traffic tcp_traffic() {
  Traffic traffic;
  add_family(AF_INET, traffic);
  add_family(AF_INET6, traffic);
  return traffic;
}

}  // namespace allclear::collect
