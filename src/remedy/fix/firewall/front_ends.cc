#include "remedy/fix/firewall/parts.h"
#include "remedy/fix/units.h"

namespace allclear::remedy::firewall {
namespace {

// A policy with a negative priority comes before every zone's rules, and one with a positive after them.
constexpr int kPolicyPriority = 1000;

Strings rich_rules(const Opening& opening, bool inbound, bool first) {
  Strings rules;
  for (const IpAddress& peer : opening.peers) {
    for (const auto& range : opening.port_texts("-")) {
      rules.push_back(sformat(R"(rule {}family="{}" {} address="{}" port port="{}" protocol="tcp" accept)",
                              first ? sformat(R"(priority="{}" )", -kPolicyPriority) : "",
                              peer.v6 ? "ipv6" : "ipv4", inbound ? "source" : "destination", peer.text(),
                              range));
    }
  }
  return rules;
}

std::string policy_text(const Opening& opening, bool inbound, bool first) {
  Strings lines{
      R"(<?xml version="1.0" encoding="utf-8"?>)",
      sformat(R"(<policy target="CONTINUE" priority="{}">)", first ? -kPolicyPriority : kPolicyPriority),
      sformat(R"(  <ingress-zone name="{}"/>)", inbound ? "ANY" : "HOST"),
      sformat(R"(  <egress-zone name="{}"/>)", inbound ? "HOST" : "ANY")};
  for (const IpAddress& peer : opening.peers) {
    for (const auto& range : opening.port_texts("-")) {
      lines.push_back(
          sformat(R"(  <rule family="{}"><{} address="{}"/><port port="{}" protocol="tcp"/><accept/></rule>)",
                  peer.v6 ? "ipv6" : "ipv4", inbound ? "source" : "destination", peer.text(), range));
    }
  }
  lines.emplace_back("</policy>");
  return file_text(lines);
}

Strings firewall_cmd(const std::string& place, std::string_view verb, const Strings& rules) {
  Strings words{"firewall-cmd"};
  if (!place.empty()) words.push_back(place);
  for (const auto& rule : rules) words.push_back(sformat("--{}-rich-rule={}", verb, rule));
  return words;
}

// Asked about several rules, firewall-cmd succeeds whatever the answers are.
Strings holds_all(const Strings& query) {
  return shell_test(R"(said=$("$@") && ! echo "$said" | grep -q 'no$')", query);
}

// The options that name each zone in use, and the policy that stops the job if one does.
Strings places_to_open(const HostSetup& setup, const std::vector<Obstacle>& obstacles, bool inbound) {
  Strings places;
  for (const auto& line : file_lines(answer_to(setup, firewalld_zones_query()))) {
    if (inbound && !line.empty() && line[0] != ' ')
      add_once(places, "--zone=" + line.substr(0, line.find(' ')));
  }
  constexpr std::string_view kMark = "_policy_";
  for (const Obstacle& obstacle : obstacles) {
    std::string name = obstacle.trace.first_stop.chain->name;
    if (!has(name, kMark) || inbound == (obstacle.base->hook == "output")) continue;
    if (name.ends_with("_deny") || name.ends_with("_pre") || name.ends_with("_post"))
      name.resize(name.rfind('_'));
    add_once(places, "--policy=" + name.substr(name.find(kMark) + kMark.size()));
  }
  return places;
}

}  // namespace

Part ufw_part(const HostSetup& setup, const Opening& opening, bool first) {
  Part part{"With ufw"};
  const std::string list = join(opening.port_texts(":"), ",");
  for (const bool inbound : opening.directions()) {
    for (const IpAddress& peer : opening.peers) {
      const std::string way = inbound ? "in" : "out";
      const std::string from = inbound ? peer.text() : "any";
      const std::string to = inbound ? "any" : peer.text();
      const auto after = [&](Strings words) {
        append(words, {"allow", way, "proto", "tcp", "from", from, "to", to, "port", list});
        return words;
      };
      const std::string anywhere = peer.v6 ? "::/0" : "0.0.0.0/0";
      // How ufw notes a rule in its own file.
      const std::string noted = sformat("### tuple ### allow tcp {} {} any {} {}", list,
                                        inbound ? anywhere : to, inbound ? from : anywhere, way);
      part.typed.push_back(after(first ? Strings{"ufw", "prepend"} : Strings{"ufw"}));
      part.lasting.changes.emplace_back(
          CommandChange{part.typed.back(),
                        after({"ufw", "delete"}),
                        {"grep", "-qF", noted, peer.v6 ? "/etc/ufw/user6.rules" : "/etc/ufw/user.rules"}});
    }
  }
  depend_on(part.lasting, setup, kUfwUnit, "its rules");
  return part;
}

Strings firewalld_zones_query() {
  return shell_test("firewall-cmd --get-default-zone && firewall-cmd --get-active-zones", {});
}

// What lasts is a policy, which covers every zone and is a file of its own. Only a reload would load it now,
// and that drops every rule that is not permanent, such as fail2ban's bans. So rich rules serve until then.
Part firewalld_part(const HostSetup& setup, const Opening& opening, const std::vector<Obstacle>& obstacles) {
  Part part{"With firewalld; add --zone if the job's interface is not in the default zone"};
  const bool first = any_of(obstacles, [](const Obstacle& it) {
    const std::string& name = it.trace.first_stop.chain->name;
    return name.ends_with("_deny") || name.ends_with("_pre") || name.ends_with("_post") ||
           has(name, "_policy_");
  });
  for (const bool inbound : opening.directions()) {
    const Strings rules = rich_rules(opening, inbound, first);
    const Strings places = places_to_open(setup, obstacles, inbound);
    // Zones filter only what comes in.
    for (const auto& place : places.empty() && inbound ? Strings{""} : places) {
      part.typed.push_back(firewall_cmd(place, "add", rules));
      part.typed.push_back(part.typed.back());
      part.typed.back().emplace_back("--permanent");
    }
    if (places.empty() || !contains(setup.folders, kShippedPolicies)) continue;
    const std::string policy = policy_text(opening, inbound, first);
    const std::string name = tag_for(policy);
    if (!write_into(part.lasting, setup, sformat("{}/{}.xml", kFirewalldPolicies, name), policy)) continue;
    // A boot or a reload may have loaded the policy by the time that it is undone.
    part.lasting.changes.emplace_back(CommandChange{
        {"firewall-cmd", "--check-config"},
        shell_test(
            R"(! firewall-cmd --info-policy="$1" || firewall-cmd --policy="$1" --remove-ingress-zone="$2")",
            {name, inbound ? "ANY" : "HOST"})});
    for (const auto& place : places) {
      part.lasting.changes.emplace_back(CommandChange{firewall_cmd(place, "add", rules),
                                                      firewall_cmd(place, "remove", rules),
                                                      holds_all(firewall_cmd(place, "query", rules))});
    }
  }
  depend_on(part.lasting, setup, kFirewalldUnit, "the policy");
  return part;
}

}  // namespace allclear::remedy::firewall
