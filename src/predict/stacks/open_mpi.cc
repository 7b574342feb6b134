#include "predict/stacks/open_mpi.h"

#include "predict/stacks.h"

namespace allclear::predict {
namespace {

constexpr std::string_view kMcaPrefix = "OMPI_MCA_";

// The environment overrides the user's file, which overrides the installation's.
Environment mca_parameters(const HostFacts& facts, const Environment& environment) {
  Environment found;
  for (const ConfigRole role : {ConfigRole::mpi_system, ConfigRole::mpi_user}) {
    for (const auto& file : facts.config_files) {
      if (file.role != role) continue;
      for (const std::string_view line : file.lines) {
        const size_t equals = line.find('=');
        found[std::string(trim(line.substr(0, equals)))] = trim(line.substr(equals + 1));
      }
    }
  }
  for (const auto& [name, value] : environment) {
    if (name.starts_with(kMcaPrefix)) found[name.substr(kMcaPrefix.size())] = value;
  }
  return found;
}

// Open MPI's own list: links with a routable IPv6 address, even if down, then the IPv4 labels of links
// that are up, each with its first address.
std::vector<InterfaceAddress> known_interfaces(const HostFacts& facts) {
  auto known = filtered(facts.addresses, [](const InterfaceAddress& entry) {
    return entry.address().v6 && !entry.address().is_link_local() && !entry.address().is_loopback();
  });
  for (const auto& entry : facts.first_addresses()) {
    const Interface* interface = facts.interface(entry.device());
    if (!entry.address().v6 && (interface == nullptr || interface->up)) known.push_back(entry);
  }
  return known;
}

// A subnet stands for the names in it.
Strings names_in(const std::string& list, const std::vector<InterfaceAddress>& known) {
  Strings names;
  for (const auto& item : tokens(list, ",")) {
    const auto subnet = Subnet::parse(item);
    if (!subnet) names.push_back(item);
    for (const auto& entry : known) {
      if (subnet && !entry.address().v6 && subnet->covers(entry.address())) names.push_back(entry.label);
    }
  }
  return names;
}

// A link is taken or left whole. Each comes with its first IPv4 address, if it has one.
std::vector<InterfaceAddress> select_links(const std::vector<InterfaceAddress>& known,
                                           const std::string& include, const std::string& exclude) {
  const Strings included = names_in(include, known);
  const Strings excluded = names_in(exclude, known);
  const auto is_known = [&](const std::string& name) {
    return any_of(known, [&](const auto& entry) { return entry.label == name; });
  };
  if (!all_of(included, is_known)) return {};

  Groups<std::string, const InterfaceAddress*> links;
  for (const auto& entry : known) links.add(entry.device(), &entry);
  std::vector<InterfaceAddress> taken;
  taken.reserve(links.size());
  for (const auto& link : links) {
    const auto& entries = link.second;
    const auto is_excluded = [&](const std::string& name) { return entries[0]->label.starts_with(name); };
    const auto is_included = [&](const InterfaceAddress* entry) { return contains(included, entry->label); };
    const bool wanted = included.empty() ? !any_of(excluded, is_excluded) : any_of(entries, is_included);
    const auto* v4 = find_first(entries, [](const auto* entry) { return !entry->address().v6; });
    if (wanted) taken.push_back(v4 != nullptr ? **v4 : *entries[0]);
  }
  return taken;
}

std::string first_set(const Environment& settings, std::initializer_list<std::string_view> names) {
  for (const auto name : names) {
    if (std::string value = value_of(settings, name); !value.empty()) return value;
  }
  return "";
}

// Open MPI pairs interfaces that share a subnet. If none does, it connects to the peer's first.
bool mpi_connects(const JobHosts& cluster, HostId from, const std::vector<InterfaceAddress>& offered,
                  const InterfaceAddress& end) {
  const auto usable =
      filtered(offered, [&](const auto& entry) { return !entry.address().v6 && !cluster.is_shared(entry); });
  const auto is_on_link = [&](const InterfaceAddress& remote) {
    return any_of(cluster.at(from).mpi.ranks,
                  [&](const auto& own) { return own.subnet.covers(remote.address()); });
  };
  if (any_of(usable, is_on_link)) return is_on_link(end);
  return !usable.empty() && usable[0].address() == end.address();
}

ConfigError no_mpi_interface(const Member& member) {
  ConfigError error{.cause = CauseId::net_ifname_no_match, .role = kMpiRanks, .host = member.id};
  if (is_placeholder(member.mpi.include)) error.cause = CauseId::launch_placeholder;
  error.detail = sformat("btl_tcp_if_include={} leaves Open MPI no interface; every name in it must exist",
                         in_quotes(member.mpi.include));
  if (member.mpi.conflict)
    error.detail = "Open MPI refuses btl_tcp_if_include and btl_tcp_if_exclude together";
  return error;
}

Mesh mpi_mesh(const JobHosts& cluster, const Ends& ends) {
  // Ranks take the lowest free ports, and a few of those may be busy.
  constexpr int kExtraPorts = 3;
  Mesh mesh{kMpiRanks, ends};
  for (const auto& [host, end] : ends) {
    const Member& member = cluster.at(host);
    const PortRange& range = member.mpi.rank_ports;
    mesh.ports[host] = {{range.first, std::min(range.last, range.first + member.ranks() + kExtraPorts - 1)}};
    // With RDMA, Open MPI prefers UCX or libfabric to its own TCP transport.
    if (member.facts.rdma.has_active_port()) mesh.use[host] = Use::likely;
  }
  mesh.connects = [&cluster](HostId from, HostId to, const InterfaceAddress& end) {
    return mpi_connects(cluster, from, cluster.at(to).mpi.ranks, end);
  };
  return mesh;
}

// mpirun runs on the first host, and its daemons connect back to it.
Star mpirun_star(const JobHosts& cluster, const Member& first) {
  const auto address_for = [&cluster, &first](HostId from) -> std::optional<IpAddress> {
    for (const InterfaceAddress& end : first.mpi.daemons) {
      if (mpi_connects(cluster, from, first.mpi.daemons, end)) return end.address();
    }
    return std::nullopt;
  };
  return {
      .role = kMpiDaemons, .centre = first.id, .ports = first.mpi.daemon_ports, .address_for = address_for};
}

void predict_open_mpi(const JobHosts& cluster, const HostIds& hosts, Listeners& listeners) {
  if (!cluster.is_distributed()) return;
  Groups<std::string, std::pair<HostId, InterfaceAddress>> by_label;
  for (const HostId host : hosts) {
    const Member& member = cluster.at(host);
    if (member.mpi.ranks.empty() && member.mpi.uses_tcp) listeners.errors.push_back(no_mpi_interface(member));
    for (const InterfaceAddress& entry : member.mpi.ranks) {
      if (entry.address().v6) continue;  // Open MPI is built without IPv6 by default.
      if (!reachable_ends(cluster, kMpiRanks, {{host, entry}}, listeners.errors).empty())
        by_label.add(entry.label, {host, entry});
    }
  }
  for (const auto& [label, ends] : by_label)
    listeners.meshes.push_back(mpi_mesh(cluster, Ends(ends.begin(), ends.end())));
  if (const Member* first = cluster.find(0)) listeners.stars.push_back(mpirun_star(cluster, *first));
}

bool pin_open_mpi(const JobHosts& /*cluster*/, const Roles& roles, const Ends& network, Pinning& pinning) {
  Strings labels;
  Strings subnets;
  for (const auto& [host, end] : network) {
    add_once(labels, end.label);
    add_once(subnets, end.subnet.network().text());
  }
  // mpirun gives one value to every host, and each name in it must exist there.
  const std::string value = labels.size() == 1 ? labels[0] : join(subnets, ",");
  for (const Role& role : open_mpi_stack.roles) {
    if (!roles.contains(role)) continue;
    for (const auto& [host, end] : network)
      pinning.set[host].push_back({sformat("{}{}", kMcaPrefix, role.setting), value});
  }
  return true;
}

}  // namespace

MpiInterfaces mpi_interfaces(const HostFacts& facts, const Environment& environment) {
  const Environment settings = mca_parameters(facts, environment);
  MpiInterfaces chosen;
  const std::string transports = value_of(settings, "btl");
  chosen.uses_tcp =
      transports.empty() || contains(tokens(transports, "^, "), "tcp") != transports.starts_with('^');

  chosen.include = value_of(settings, "btl_tcp_if_include");
  const std::string exclude = value_of(settings, "btl_tcp_if_exclude");
  const auto known = known_interfaces(facts);
  chosen.conflict = !names_in(chosen.include, known).empty() && !exclude.empty();
  if (chosen.uses_tcp && !chosen.conflict)
    chosen.ranks = select_links(known, chosen.include, exclude.empty() ? "127.0.0.1/8,sppp" : exclude);
  const auto number = [&](std::string_view name, int otherwise) {
    return static_cast<int>(
        std::clamp<int64_t>(parse_integer(value_of(settings, name)).value_or(otherwise), 1, kLastPort));
  };
  const int first = number("btl_tcp_port_min_v4", kFirstUserPort);
  chosen.rank_ports = {first, std::min(kLastPort, first + number("btl_tcp_port_range_v4", kLastPort) - 1)};

  chosen.daemons =
      select_links(known, first_set(settings, {"oob_tcp_if_include", "prte_if_include"}),
                   "127.0.0.1/8," + first_set(settings, {"oob_tcp_if_exclude", "prte_if_exclude"}));
  chosen.daemon_ports = parse_port_ranges(first_set(
      settings, {"oob_tcp_static_ipv4_ports", "oob_tcp_dynamic_ipv4_ports", "prte_dynamic_ipv4_ports"}));
  for (const auto& entry : tokens(value_of(settings, "mca_base_env_list"), ";"))
    chosen.forwarded.push_back(entry.substr(0, entry.find('=')));
  return chosen;
}

const Stack open_mpi_stack{
    .name = "mpi",
    .title = "Open MPI",
    .variable_prefix = kMcaPrefix,
    .variables = {"OMPI_MCA_btl", "OMPI_MCA_mca_base_env_list", "OMPI_MCA_btl_tcp_", "OMPI_MCA_oob_tcp_",
                  "OMPI_MCA_prte_"},
    .roles = {kMpiRanks, kMpiDaemons},
    .predict = predict_open_mpi,
    .pin = pin_open_mpi,
};

}  // namespace allclear::predict
