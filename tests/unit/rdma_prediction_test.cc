#include "base/containers.h"
#include "predict/rdma_layout.h"
#include "predict/rdma_ports.h"
#include "property.h"

namespace allclear::testing {
namespace {

constexpr NcclVersion kRecent(2, 28, 9);

predict::Settings settings_of(const Environment& variables) {
  return predict::nccl_settings({}, variables, kRecent);
}

// Each address as RoCE v1 and then v2, after the link-local one.
RdmaPort roce_port(Strings addresses) {
  RdmaPort port{.state = PortState::active, .link_layer = LinkLayer::ethernet};
  addresses.insert(addresses.begin(), "fe80::1");
  for (const auto& address : addresses) {
    for (const int version : {1, 2})
      port.gids.push_back({static_cast<int>(port.gids.size()),
                           *IpAddress::parse(has(address, ":") ? address : "::ffff:" + address), version});
  }
  return port;
}

HostFacts roce_host(const Strings& devices) {
  HostFacts facts;
  for (const auto& name : devices)
    facts.rdma.devices.push_back({.name = name, .ports = {roce_port({"10.0.0.1"})}});
  return facts;
}

Strings chosen(const HostFacts& facts, const Environment& variables, NcclVersion release = kRecent) {
  return mapped(predict::verbs_adapters(facts.rdma, settings_of(variables), release),
                [](const Adapter& it) { return it.device; });
}

TEST(GidChoice, FollowsReleaseFamilyRangeAndVersion) {
  const RdmaPort port = roce_port({"2001:db8::1", "10.0.0.1", "10.1.0.1"});
  const auto index = [&](const Environment& variables, NcclVersion release = kRecent) {
    return predict::gid_index(port, settings_of(variables), release);
  };
  EXPECT_EQ(index({}), 5);
  EXPECT_EQ(index({}, {2, 20, 5}), 0);
  EXPECT_EQ(index({{"NCCL_IB_GID_INDEX", "9"}}), 9);
  EXPECT_EQ(index({{"NCCL_IB_ADDR_FAMILY", "AF_INET6"}}), 3);
  EXPECT_EQ(index({{"NCCL_IB_ADDR_RANGE", "10.1.0.0/16"}}), 7);
  EXPECT_EQ(index({{"NCCL_IB_ADDR_RANGE", "10.1.0.0"}}), 5);
  EXPECT_EQ(index({{"NCCL_IB_ADDR_RANGE", "10.2.0.0/16"}}), 0);
  EXPECT_EQ(index({{"NCCL_IB_ROCE_VERSION_NUM", "1"}}), 4);
}

TEST(GidChoice, IsTheFirstIpv4OfVersionTwoWhereverItLies) {
  EXPECT_PROPERTY([] {
    Strings addresses;
    for (int count = any_int(0, 6); count > 0; --count)
      addresses.push_back(sformat(fmt::runtime(any_int(0, 1) == 0 ? "10.0.0.{}" : "2001:db8::{}"), count));
    const RdmaPort port = roce_port(addresses);
    const Gid* expected =
        find_first(port.gids, [](const Gid& it) { return it.is_ipv4() && it.roce_version == 2; });
    RC_ASSERT(predict::gid_index(port, {}, kRecent) == (expected != nullptr ? expected->index : 0));
  });
}

TEST(GidChoice, IgnoresTheVariableOnInfiniBand) {
  const RdmaPort port{.link_layer = LinkLayer::infiniband};
  const auto settings = settings_of({{"NCCL_IB_GID_INDEX", "3"}});
  EXPECT_EQ(predict::gid_index(port, settings, {2, 22, 3}), 0);
  EXPECT_EQ(predict::gid_index(port, settings, {2, 21, 5}), 3);
}

TEST(AdapterList, MatchesPrefixesUnlessExact) {
  const HostFacts facts = roce_host({"mlx5_1", "mlx5_10", "mlx5_2"});
  EXPECT_EQ(chosen(facts, {{"NCCL_IB_HCA", "mlx5_1"}}), (Strings{"mlx5_1", "mlx5_10"}));
  EXPECT_EQ(chosen(facts, {{"NCCL_IB_HCA", "=mlx5_2:1,mlx5_1"}}), (Strings{"mlx5_1", "mlx5_2"}));
  EXPECT_EQ(chosen(facts, {{"NCCL_IB_HCA", "^=mlx5_1"}}), (Strings{"mlx5_2", "mlx5_10"}));
  EXPECT_EQ(chosen(facts, {{"NCCL_IB_HCA", "mlx5:2"}}), Strings());
}

TEST(AdapterList, AndItsNegationShareOutTheAdapters) {
  EXPECT_PROPERTY([] {
    const HostFacts facts = roce_host({"a", "a1", "b", "b1"});
    const std::string list = "=" + any_text_of("ab1,:");
    Strings both = chosen(facts, {{"NCCL_IB_HCA", list}});
    append(both, chosen(facts, {{"NCCL_IB_HCA", "^" + list}}));
    RC_ASSERT(both.size() == 4U && sorted_unique(both).size() == 4U);
  });
}

TEST(AdapterList, IsInPciOrderOnlyInNewReleases) {
  HostFacts facts = roce_host({"mlx5_0", "mlx5_1"});
  facts.rdma.devices[0].address = "0000:82:00.0";
  facts.rdma.devices[1].address = "0000:17:00.0";
  facts.rdma.verbs = {.state = LibraryState::ok, .devices = {{"mlx5_0"}, {"mlx5_1"}}};
  EXPECT_EQ(chosen(facts, {}), (Strings{"mlx5_0", "mlx5_1"}));
  EXPECT_EQ(chosen(facts, {}, {2, 29, 7}), (Strings{"mlx5_1", "mlx5_0"}));
}

TEST(TransportChoice, IsPluginThenVerbsThenSockets) {
  HostFacts facts = roce_host({"mlx5_0"});
  const auto transport = [&](const Environment& variables) {
    return predict::rdma_layout(facts, settings_of(variables), kRecent, false).transport;
  };
  EXPECT_EQ(transport({}), Transport::verbs);
  EXPECT_EQ(transport({{"NCCL_IB_DISABLE", "1"}}), Transport::sockets);
  EXPECT_EQ(transport({{"NCCL_IB_DISABLE", "1"}, {"NCCL_NET", "ib"}}), Transport::none);
  facts.rdma.plugins = {{"/lib/libnccl-net.so", NetPlugin::Kind::ofi, "", true},
                        {"/lib/libnccl-net-x.so", NetPlugin::Kind::other, "", true}};
  EXPECT_EQ(transport({}), Transport::verbs);
  facts.rdma.fabric = {.state = LibraryState::ok, .domains = {{"efa", "rdmap0s1-rdm"}}};
  EXPECT_EQ(transport({}), Transport::libfabric);
  EXPECT_EQ(transport({{"NCCL_NET_PLUGIN", "none"}}), Transport::verbs);
  EXPECT_EQ(transport({{"NCCL_NET_PLUGIN", "x"}}), Transport::plugin);
  EXPECT_EQ(transport({{"NCCL_NET", "Socket"}}), Transport::sockets);
}

TEST(TransportChoice, TheHpcxPluginHasItsOwnSwitchAndNames) {
  HostFacts facts = roce_host({"mlx5_0"});
  facts.rdma.plugins = {{"/lib/libnccl-net.so", NetPlugin::Kind::verbs, "", true}};
  const auto layout = [&](const Environment& variables) {
    return predict::rdma_layout(facts, settings_of(variables), kRecent, false);
  };
  EXPECT_EQ(layout({{"NCCL_IB_DISABLE", "1"}}).plugin, "/lib/libnccl-net.so");
  EXPECT_EQ(layout({{"NCCL_IBEXT_DISABLE", "1"}}).plugin, "");
  EXPECT_EQ(layout({{"NCCL_IBEXT_DISABLE", "1"}}).transport, Transport::verbs);
  EXPECT_EQ(layout({{"NCCL_IB_DISABLE", "1"}, {"NCCL_IBEXT_DISABLE", "1"}}).transport, Transport::sockets);
  EXPECT_EQ(layout({{"NCCL_IB_DISABLE", "1"}, {"NCCL_NET", "IB"}}).transport, Transport::none);
  for (const char* name : {"IBext_v8", "UCX", "NCCL RDMA Plugin v10"})
    EXPECT_EQ(layout({{"NCCL_NET", name}}).transport, Transport::verbs) << name;
  EXPECT_EQ(layout({{"NCCL_NET", "Libfabric"}}).transport, Transport::none);
}

TEST(TransportChoice, TheOfiPluginTakesSlingshotUnasked) {
  HostFacts facts;
  facts.rdma.plugins = {{"/lib/libnccl-net.so", NetPlugin::Kind::ofi, "", true}};
  facts.rdma.fabric = {.state = LibraryState::ok, .domains = {{"cxi", "cxi0"}, {"tcp", "hsn0"}}};
  EXPECT_EQ(predict::rdma_layout(facts, {}, kRecent, false).provider, "cxi");
  facts.rdma.fabric.domains = {{"tcp", "eth0"}};
  EXPECT_EQ(predict::rdma_layout(facts, {}, kRecent, false).transport, Transport::sockets);
}

TEST(TransportChoice, AnotherProviderIsInDoubtUntilTheJobChooses) {
  HostFacts facts;
  facts.rdma.plugins = {{"/lib/libnccl-net.so", NetPlugin::Kind::ofi, "", true}};
  facts.rdma.fabric = {.state = LibraryState::ok, .domains = {{"opx", "hfi1_0"}}};
  const auto rivals = [&](const Environment& variables) {
    return predict::rdma_layout(facts, settings_of(variables), kRecent, false).rival_providers;
  };
  EXPECT_EQ(rivals({}), Strings{"opx"});
  EXPECT_EQ(rivals({{"FI_PROVIDER", "opx"}}), Strings());
  EXPECT_EQ(rivals({{"NCCL_NET", "Socket"}}), Strings());
  EXPECT_EQ(rivals({{"NCCL_NET_PLUGIN", "none"}}), Strings());
}

}  // namespace
}  // namespace allclear::testing
