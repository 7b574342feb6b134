#pragma once

#include <string>
#include <string_view>

#include "os/descriptor.h"

// Checks that run at once want the same ports. Each holds them only briefly, so the others can wait.
namespace allclear::os {

// While it lasts, it tells other checks in this network namespace, of any user, that this one holds ports.
// It is a name for a Unix socket that accepts nothing and has no file.
class PortHolder {
 public:
  PortHolder();

  const std::string& name() const { return name_; }

 private:
  std::string name_;
  Descriptor socket_;
};

bool another_check_holds_ports(std::string_view own_name = {});

}  // namespace allclear::os
