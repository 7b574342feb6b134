#include "model/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <cstring>

#include "base/containers.h"
#include "base/text.h"

namespace allclear {

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  const size_t percent = text.find('%');
  const std::string bare(text.substr(0, percent));
  IpAddress address{.v6 = has(bare, ":")};
  if (!is_word(bare, ".:")) return std::nullopt;
  if (inet_pton(address.v6 ? AF_INET6 : AF_INET, bare.c_str(), address.bytes.data()) != 1)
    return std::nullopt;
  if (percent != std::string_view::npos) {
    const auto index = parse_integer(text.substr(percent + 1));
    if (!address.v6 || !index || *index < 0 || *index > UINT32_MAX) return std::nullopt;
    address.scope = static_cast<uint32_t>(*index);
  }
  return address;
}

std::optional<IpAddress> IpAddress::from(const sockaddr* address) {
  if (address == nullptr) return std::nullopt;
  IpAddress result{.v6 = address->sa_family == AF_INET6};
  if (result.v6) {
    sockaddr_in6 in6{};
    std::memcpy(&in6, address, sizeof in6);
    std::memcpy(result.bytes.data(), &in6.sin6_addr, sizeof in6.sin6_addr);
    result.scope = in6.sin6_scope_id;
    return result;
  }
  if (address->sa_family != AF_INET) return std::nullopt;
  sockaddr_in in4{};
  std::memcpy(&in4, address, sizeof in4);
  std::memcpy(result.bytes.data(), &in4.sin_addr, sizeof in4.sin_addr);
  return result;
}

unsigned IpAddress::fill(sockaddr_storage& storage, int port) const {
  const uint16_t network_port = htons(static_cast<uint16_t>(port));
  if (v6) {
    sockaddr_in6 in6{.sin6_family = AF_INET6, .sin6_port = network_port, .sin6_scope_id = scope};
    std::memcpy(&in6.sin6_addr, bytes.data(), sizeof in6.sin6_addr);
    std::memcpy(&storage, &in6, sizeof in6);
    return sizeof in6;
  }
  sockaddr_in in4{.sin_family = AF_INET, .sin_port = network_port};
  std::memcpy(&in4.sin_addr, bytes.data(), sizeof in4.sin_addr);
  std::memcpy(&storage, &in4, sizeof in4);
  return sizeof in4;
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  inet_ntop(v6 ? AF_INET6 : AF_INET, bytes.data(), buffer.data(), buffer.size());
  return buffer.data();
}

std::string IpAddress::scoped_text() const { return scope == 0 ? text() : sformat("{}%{}", text(), scope); }

bool IpAddress::is_loopback() const {
  return v6 ? bytes == std::array<uint8_t, 16>{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}
            : bytes[0] == 127;
}

bool IpAddress::is_link_local() const {
  return v6 ? bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80 : bytes[0] == 169 && bytes[1] == 254;
}

bool IpAddress::is_unspecified() const { return bytes == std::array<uint8_t, 16>{}; }

bool IpAddress::is_cloud_metadata() const {
  static const std::vector<IpAddress> known =
      mapped(Strings{"169.254.169.254", "169.254.170.2", "169.254.170.23", "100.100.100.200", "168.63.129.16",
                     "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "fe80::a9fe:a9fe"},
             [](const std::string& literal) { return *parse(literal); });
  return contains(known, IpAddress{v6, bytes});
}

IpAddress IpAddress::masked(int prefix) const {
  IpAddress result = *this;
  for (uint8_t& byte : result.bytes) {
    byte &= static_cast<uint8_t>(0xff00U >> std::clamp(prefix, 0, 8));
    prefix = std::max(prefix, 8) - 8;
  }
  return result;
}

IpAddress IpAddress::unmapped() const {
  static const Subnet mapped_range = *Subnet::parse("::ffff:0:0/96");
  return mapped_range.covers(*this) ? IpAddress{.bytes = {bytes[12], bytes[13], bytes[14], bytes[15]}}
                                    : *this;
}

std::optional<Subnet> Subnet::parse(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto address = IpAddress::parse(text.substr(0, slash));
  const auto prefix = parse_integer(text.substr(slash + 1));
  if (!address || !prefix || *prefix < 0 || *prefix > address->bits()) return std::nullopt;
  return Subnet{*address, static_cast<int>(*prefix)};
}

bool Subnet::covers(const IpAddress& other) const {
  if (address.v6 != other.v6) return false;
  for (int byte = 0; byte < std::ssize(address.bytes) && 8 * byte < prefix; ++byte) {
    const int ignored_bits = std::max(8 * (byte + 1) - prefix, 0);
    if ((address.bytes[byte] ^ other.bytes[byte]) >> ignored_bits != 0) return false;
  }
  return true;
}

std::string Subnet::text() const { return sformat("{}/{}", address.text(), prefix); }

std::optional<PortRange> PortRange::parse(std::string_view text) {
  const Strings ends = split(trim(text), '-');
  const auto first = parse_integer(ends.front());
  const auto last = parse_integer(ends.back());
  if (ends.size() > 2 || !first || !last || *first < 1 || *first > *last || *last > kLastPort)
    return std::nullopt;
  return PortRange{static_cast<int>(*first), static_cast<int>(*last)};
}

std::string PortRange::text() const {
  return first == last ? std::to_string(first) : sformat("{}-{}", first, last);
}

bool covers(const PortRanges& ranges, int port) {
  return any_of(ranges, [&](const PortRange& range) { return range.covers(port); });
}

PortRanges parse_port_ranges(std::string_view text) {
  PortRanges ranges;
  for (const auto& piece : tokens(text, ",")) {
    if (const auto range = PortRange::parse(piece)) ranges.push_back(*range);
  }
  return ranges;
}

PortRanges without(const PortRanges& ranges, const PortRanges& removed) {
  PortRanges left = ranges;
  for (const PortRange& cut : removed) {
    PortRanges next;
    for (const PortRange& range : left) {
      if (range.first < cut.first) next.push_back({range.first, std::min(range.last, cut.first - 1)});
      if (range.last > cut.last) next.push_back({std::max(range.first, cut.last + 1), range.last});
    }
    left = std::move(next);
  }
  return left;
}

std::string listed(const PortRanges& ranges) {
  return listed(mapped(ranges, [](const PortRange& range) { return range.text(); }));
}

}  // namespace allclear
