#include "model/hardware.h"

#include <cstring>

#include "base/containers.h"

namespace allclear {

std::string pci_address(std::string_view text) {
  const size_t dot = std::min(text.find('.'), text.size());
  Strings parts = split(text.substr(0, dot), ':');
  if (parts.size() == 2) parts.insert(parts.begin(), "0");
  if (parts.size() != 3) return "";
  parts.emplace_back(dot < text.size() ? text.substr(dot + 1) : "0");
  const auto numbers = mapped(parts, [](std::string_view part) {
    if (part.starts_with("0x")) part.remove_prefix(2);
    return part.starts_with('-') ? -1 : parse_integer(part, 16).value_or(-1);
  });
  if (contains(numbers, -1) || numbers[0] > 0xffffffff || numbers[1] > 0xff || numbers[2] > 0x1f ||
      numbers[3] > 7)
    return "";
  return sformat("{:04x}:{:02x}:{:02x}.{}", numbers[0], numbers[1], numbers[2], numbers[3]);
}

const PciDevice* Platform::find(std::string_view address) const {
  if (address.empty()) return nullptr;
  // A large check looks up millions. Addresses differ in their last eight bytes, unless their domains do.
  const auto tail_of = [](std::string_view text) {
    uint64_t tail = 0;
    if (text.size() >= sizeof tail) std::memcpy(&tail, text.data() + text.size() - sizeof tail, sizeof tail);
    return tail;
  };
  const uint64_t tail = tail_of(address);
  return find_first(pci, [&](const PciDevice& device) {
    return tail_of(device.address) == tail && device.address == address;
  });
}

bool Platform::has_nvswitch() const { return std::ranges::any_of(pci, &PciDevice::is_nvswitch); }

size_t Gpu::active_nvlinks() const { return std::ranges::count_if(nvlinks, &NvLink::active); }

bool Gpu::is_on_nvswitch() const {
  return any_of(nvlinks, [](const NvLink& link) { return link.active && link.to_switch; });
}

bool GpuInventory::has_mixed_models() const {
  Strings models;
  for (const Gpu& gpu : gpus) {
    if (!gpu.name.empty()) add_once(models, gpu.name);
  }
  return models.size() > 1;
}

bool PciDevice::is_gpu() const {
  const GpuVendor* maker = find_gpu_vendor(vendor);
  return maker != nullptr && maker->is_gpu(*this);
}

bool PciDevice::is_chip_to_chip_gpu() const {
  // The driver's own ranges for GH200, GB200 and GB300 (detect-self-hosted.h), and the GB10.
  constexpr std::array<std::pair<int, int>, 5> kRanges{
      {{0x2340, 0x237f}, {0x2940, 0x297f}, {0x31a1, 0x31a1}, {0x31c0, 0x31ff}, {0x2e12, 0x2e12}}};
  return vendor == kNvidiaVendor &&
         any_of(kRanges, [&](const auto& range) { return device >= range.first && device <= range.second; });
}

bool PciDevice::is_nvswitch() const {
  const GpuVendor* maker = find_gpu_vendor(vendor);
  return maker != nullptr && class_code >> 8 == maker->switch_class;
}

std::string PciDevice::acs_bits() const {
  Strings set;
  for (size_t bit = 0; bit < kAcsBits.size(); ++bit) {
    if (acs == Acs::present && (acs_control >> bit & 1) != 0) set.emplace_back(kAcsBits[bit]);
  }
  return join(set, "+");
}

}  // namespace allclear
