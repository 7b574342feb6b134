#pragma once

#include <map>

#include "base/containers.h"
#include "base/text.h"
#include "os/tcp_sockets.h"

namespace allclear::coordinator {

// Watches the TCP connection of one ssh process, to tell a link that loses packets from a host that froze.
// Retransmissions count only once more data has been acknowledged. A dead host or a black hole never
// acknowledges any.
class LoginLink {
 public:
  void observe(int pid, const std::map<uint64_t, os::TcpProgress>& connections) {
    if (inode_ == 0) {
      for (const uint64_t inode : os::socket_inodes(pid)) {
        if (connections.contains(inode)) inode_ = inode;
      }
    }
    is_moving_ = false;
    const os::TcpProgress* now = lookup(connections, inode_);
    if (now == nullptr) return;
    if (now->bytes_acknowledged > last_.bytes_acknowledged) recovered_ = last_;
    // A frozen host's kernel still acknowledges ssh's keep-alives, which are smaller than this.
    constexpr uint64_t kMinProgressBytes = 1000;
    is_moving_ = now->bytes_acknowledged >= last_.bytes_acknowledged + kMinProgressBytes;
    last_ = *now;
  }

  // False behind a jump host or a shared connection, and for other launchers than ssh.
  bool is_observed() const { return inode_ != 0; }
  // Whether data arrived between the last two observations.
  bool is_moving() const { return is_moving_; }

  bool has_recovered() const { return recovered_.retransmissions > 0; }

  // Enough is lost for TCP to pause for seconds.
  bool is_lossy() const {
    constexpr uint32_t kMinRetransmissions = 3;
    constexpr uint32_t kSegmentsPerLoss = 25;
    return recovered_.retransmissions >= kMinRetransmissions &&
           recovered_.retransmissions >= recovered_.segments_sent / kSegmentsPerLoss;
  }

  std::string describe() const {
    return sformat("of the {} TCP segments that ssh sent there, {} were retransmissions",
                   recovered_.segments_sent, recovered_.retransmissions);
  }

 private:
  uint64_t inode_ = 0;
  bool is_moving_ = false;
  os::TcpProgress last_;
  os::TcpProgress recovered_;
};

}  // namespace allclear::coordinator
