#pragma once

#include <string>
#include <vector>

#include "model/facts.h"
#include "model/speeds.h"

// The highest rate that hardware can carry in one direction, and the reason for it.
namespace allclear::predict {

// A device and the port above it.
struct PcieLink {
  const PciDevice* device;
  const PciDevice* port;

  int allowed_width() const { return std::min(device->max_link_width, port->max_link_width); }
  int allowed_speed() const { return std::min(device->max_link_speed, port->max_link_speed); }
};

// From a device up to its root port.
std::vector<PcieLink> pcie_links(const Platform& platform, const std::string& address);

Ceiling pcie_ceiling(int width, int megatransfers);
// Its rate alone.
int64_t pcie_bytes_per_s(int width, int megatransfers);
// The narrowest link between two devices or, with no `other`, between a device and host memory.
Ceiling pcie_ceiling(const HostFacts& facts, const std::string& address, const std::string& other = "");
// All of the links from a GPU to the GPUs at these addresses, or to an NVSwitch.
Ceiling nvlink_ceiling(const Gpu& gpu, const Strings& peers);
Ceiling interface_ceiling(const HostFacts& facts, const std::string& name);
// `gpu` is the PCI address of the GPU that holds the buffer, if one does.
Ceiling port_ceiling(const HostFacts& facts, const std::string& device, int port,
                     const std::string& gpu = "");

// An unknown ceiling does not count.
Ceiling narrower(const Ceiling& a, const Ceiling& b);
// Unknown if either is.
Ceiling of_both_ends(const Ceiling& a, const Ceiling& b);

}  // namespace allclear::predict
