#pragma once

#include <vector>

#include "diagnose/cluster.h"
#include "diagnose/gpu/gpu_host.h"
#include "diagnose/network/network.h"
#include "diagnose/rdma/verbs.h"

// One function for each cause. diagnose/catalogue.cc lists them, and gives each finding its id.
namespace allclear::diagnose {

struct Case {
  const Cluster& cluster;
  const Network& network;
  const std::vector<GpuHost>& gpus;  // one for each member
  const Verbs& verbs;
};

using Findings = std::vector<Finding>;

Findings launch_placeholder(const Case& given);
Findings launch_ssh(const Case& given);
// launch.srun, launch.kubectl and launch.command.
Findings launcher_failed(const Case& given);
Findings launch_agent(const Case& given);
Findings host_unresponsive(const Case& given);
Findings launch_wrong_master_addr(const Case& given);
Findings launch_env_not_forwarded(const Case& given);

Findings net_no_interface(const Case& given);
Findings net_ifname_no_match(const Case& given);
Findings net_wrong_interface(const Case& given);
Findings net_ipv6_mismatch(const Case& given);
Findings net_duplicate_address(const Case& given);
Findings net_overlapping_subnets(const Case& given);
Findings net_subnet_mismatch(const Case& given);
Findings net_unreachable(const Case& given);
Findings net_mtu_black_hole(const Case& given);
Findings net_packet_loss(const Case& given);

Findings dns_hostname_loopback(const Case& given);
Findings dns_unresolvable(const Case& given);
Findings dns_wrong_address(const Case& given);

Findings port_blocked(const Case& given);
Findings port_in_use(const Case& given);

Findings host_shm_too_small(const Case& given);
Findings host_nofile(const Case& given);
Findings net_neighbour_table(const Case& given);
Findings net_listen_backlog(const Case& given);
Findings nccl_bad_setting(const Case& given);
Findings nccl_version_mismatch(const Case& given);
Findings cluster_drift(const Case& given);

// The experiments that are not TCP's. Some may have been run already.
std::vector<NameTest> name_tests(const Cluster& cluster);
std::vector<SshTest> ssh_tests(const Cluster& cluster);

}  // namespace allclear::diagnose
