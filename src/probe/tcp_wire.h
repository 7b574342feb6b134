#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// What passes on a probe's connection:
//   listener: its nonce, at once, so that a dialler sends nothing to a stranger
//   dialler:  any number of payloads, each of which starts with a header
//   listener: one byte for each payload, once it is in
namespace allclear::probe {

inline constexpr size_t kHeaderBytes = 8;
inline constexpr size_t kLargestPayload = 256 << 10;

// Two numbers of four bytes, highest byte first.
struct PayloadHeader {
  using Bytes = std::array<uint8_t, kHeaderBytes>;

  uint32_t length = 0;  // of the whole payload
  uint32_t tag = 0;     // unless it is 0, the listener reports the connection's segments under it

  Bytes bytes() const {
    const uint64_t both = uint64_t{length} << 32 | tag;
    Bytes all{};
    for (size_t i = 0; i < kHeaderBytes; ++i)
      all[i] = static_cast<uint8_t>(both >> (8 * (kHeaderBytes - 1 - i)));
    return all;
  }

  static PayloadHeader from(const Bytes& all) {
    uint64_t both = 0;
    for (const uint8_t byte : all) both = both << 8 | byte;
    return {static_cast<uint32_t>(both >> 32), static_cast<uint32_t>(both)};
  }
};

}  // namespace allclear::probe
