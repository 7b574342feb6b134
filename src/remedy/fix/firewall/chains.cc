#include "base/result.h"
#include "remedy/fix/firewall/loaders.h"
#include "remedy/fix/firewall/parts.h"

// Opens a chain of nftables or iptables: in the kernel, and in the file that loads the rule that drops.
namespace allclear::remedy::firewall {
namespace {

// Each finds the rule by its text, since its number may have changed by the time that the plan is applied.
constexpr const char* kNftInsert =
    R"sh(nft -a "list chain $1" | sed -E 's/ packets [0-9]+ bytes [0-9]+//g' | { while read -r line; do )sh"
    R"sh(case $line in "$2 # handle "*) exec nft "insert rule $1 handle ${line##* } $3";; esac; done; exit 1; })sh";
constexpr const char* kIptablesInsert =
    R"sh(p=$1 t=$2 c=$3; n=$($p -w -t "$t" -S "$c" | grep -nxF -m1 -e "$4") && shift 4 && )sh"
    R"sh($p -w -t "$t" -I "$c" $((${n%%:*} - 1)) "$@")sh";

std::string without_counts(const std::string& rule) {
  const Strings words = split(rule, ' ');
  Strings kept;
  for (size_t i = 0; i < words.size(); ++i) {
    const bool counts = i + 3 < words.size() && words[i] == "packets" && words[i + 2] == "bytes";
    if (counts) i += 3;
    if (!counts) kept.push_back(words[i]);
  }
  return join(kept, " ");
}

// An accept does the same anywhere in a run of entries that only take these actions.
size_t start_of_run(const Position& position, const std::vector<Action>& actions) {
  size_t index = position.index;
  while (index > 0 && all_of(position.chain->entries[index - 1].rules,
                             [&](const Rule& it) { return contains(actions, it.action); }))
    --index;
  return index;
}

class ChainOpener {
 public:
  ChainOpener(const HostSetup& setup, const Opening& opening, const Obstacle& obstacle)
      : setup_(setup), opening_(opening), obstacle_(obstacle), base_(*obstacle.base) {}

  Part part() {
    std::vector<Change> commands;
    for (const Position& position : obstacle_.trace.openings) {
      const Position place{position.chain, start_of_run(position, {Action::none, Action::accept})};
      for (const bool v6 : families())
        commands.emplace_back(is_nft() ? nft_command(place, v6) : iptables_command(place, v6));
    }
    const auto stored = store();
    part_.summary = sformat("With {}", is_nft() ? "nftables" : obstacle_.program);
    if (stored) {
      append(part_.lasting.changes, commands);
      part_.summary += "; to last, the rule must also go into " + *stored;
    } else {
      part_.lasting = {};
      part_.summary +=
          sformat(", until the firewall is next loaded. To last, it must go in where {} is made: {}",
                  base_.path(), stored.error());
    }
    return part_;
  }

 private:
  bool is_nft() const { return obstacle_.program == "nft"; }
  bool inbound() const {
    return base_.hook != "output" && base_.hook != "postrouting" && base_.hook != "egress";
  }

  std::vector<bool> families() const {
    std::vector<bool> v6;
    if (base_.family != "ip6" && !opening_.peer_texts(false).empty()) v6.push_back(false);
    if (base_.family != "ip" && !opening_.peer_texts(true).empty()) v6.push_back(true);
    return v6;
  }

  // Packets that are only passing through meet the other hooks too, so there the rule names this host.
  Strings own_addresses(bool v6) const {
    if (base_.hook == "input" || base_.hook == "output") return {};
    return sorted_unique(
        mapped(filtered(opening_.own, [&](const InterfaceAddress& it) { return it.address().v6 == v6; }),
               [](const InterfaceAddress& it) { return it.address().masked(it.address().bits()).text(); }));
  }

  std::string nft_match(bool v6) const {
    const auto is_among = [&](bool source, const Strings& addresses) {
      return sformat("{} {} {{ {} }} ", v6 ? "ip6" : "ip", source ? "saddr" : "daddr", join(addresses, ", "));
    };
    const Strings own = own_addresses(v6);
    return sformat("{}{}tcp dport {{ {} }} accept", is_among(inbound(), opening_.peer_texts(v6)),
                   own.empty() ? "" : is_among(!inbound(), own), join(opening_.port_texts("-"), ", "));
  }

  std::string nft_tag(bool v6) const { return tag_for(base_.path() + " " + nft_match(v6)); }
  std::string nft_rule(bool v6) const { return sformat("{} comment \"{}\"", nft_match(v6), nft_tag(v6)); }

  CommandChange nft_command(const Position& place, bool v6) {
    const std::string chain = place.chain->path();
    const bool in_the_middle = place.index > 0 && place.index < place.chain->entries.size();
    const std::string command =
        sformat("{} rule {} ", place.index == 0 || in_the_middle ? "insert" : "add", chain);
    part_.typed.push_back(
        {"nft", command + (in_the_middle ? sformat("index {} ", place.index) : "") + nft_match(v6)});
    return {in_the_middle
                ? shell_test(kNftInsert,
                             {chain, without_counts(place.chain->entries[place.index].text), nft_rule(v6)})
                : Strings{"nft", command + nft_rule(v6)},
            nft_removal(chain, nft_tag(v6)),
            shell_test(R"(nft "list chain $1" | grep -qF "$2")", {chain, nft_tag(v6)})};
  }

  Strings iptables_match(const std::string& peers, bool v6) const {
    Strings words{inbound() ? "-s" : "-d", peers};
    if (const Strings own = own_addresses(v6); !own.empty())
      append(words, {inbound() ? "-d" : "-s", join(own, ",")});
    append(words,
           {"-p", "tcp", "-m", "multiport", "--dports", join(opening_.port_texts(":"), ","), "-j", "ACCEPT"});
    return words;
  }

  std::string iptables_tag(bool v6) const {
    return tag_for(base_.name + " " + join(iptables_match(join(opening_.peer_texts(v6), ","), v6), " "));
  }

  Strings iptables_rule(const std::string& peers, bool v6) const {
    Strings words = iptables_match(peers, v6);
    append(words, {"-m", "comment", "--comment", iptables_tag(v6)});
    return words;
  }

  CommandChange iptables_command(const Position& place, bool v6) {
    const Chain& chain = *place.chain;
    const std::string peers = join(opening_.peer_texts(v6), ",");
    const auto with = [&](const Strings& action, const Strings& rule) {
      Strings words{obstacle_.program, "-w"};
      if (chain.table != "filter") append(words, {"-t", chain.table});
      append(words, action);
      append(words, rule);
      return words;
    };
    const Strings rule = iptables_rule(peers, v6);
    const bool in_the_middle = place.index > 0 && place.index < chain.entries.size();
    Strings action{place.index == 0 || in_the_middle ? "-I" : "-A", chain.name};
    CommandChange change{with(action, rule), with({"-D", chain.name}, rule), with({"-C", chain.name}, rule)};
    if (in_the_middle) {
      action.push_back(std::to_string(place.index + 1));
      change.run = shell_test(kIptablesInsert,
                              {obstacle_.program, chain.table, chain.name, chain.entries[place.index].text});
      append(change.run, rule);
    }
    part_.typed.push_back(with(action, iptables_match(peers, v6)));
    return change;
  }

  Strings stored_rules() const {
    Strings rules;
    for (const bool v6 : families()) {
      if (is_nft()) {
        rules.push_back(nft_rule(v6));
        continue;
      }
      // A line of that file holds only so many addresses.
      for (const auto& peer : opening_.peer_texts(v6)) rules.push_back(join(iptables_rule(peer, v6), " "));
    }
    return rules;
  }

  bool holds_the_rule(const Ruleset& stored) const {
    const std::string rule = stored_rules().front();
    return any_of(stored.chains, [&](const Chain& chain) {
      return any_of(chain.entries, [&](const Entry& it) { return it.text.ends_with(rule); });
    });
  }

  // Where the loader's files take the accept. Absent unless they declare the chain with its hook, and hold
  // every rule that stops the job now: only then is the loader the chain's owner.
  std::optional<std::vector<Spot>> spots_in(const Loader& loader) const {
    const Ruleset stored = loader.load(setup_).ruleset;
    const Chain* base = stored.find(base_);
    if (base == nullptr || base->hook != base_.hook) return std::nullopt;
    const Trace found = trace(stored, *base, opening_.flows());
    if (found.openings.empty() && holds_the_rule(stored)) return std::vector<Spot>();
    if (found.openings.empty() || found.passes_unread_list || !found.bans.empty() ||
        !all_of(obstacle_.trace.stops, [&](const auto& it) { return contains(found.stops, it); }))
      return std::nullopt;
    const auto spots = mapped(found.openings, [](const Position& position) {
      // Ahead of any rule that logs what is about to be dropped.
      const size_t index = start_of_run(position, {Action::none});
      return index < position.chain->entries.size() ? position.chain->entries[index].ahead
                                                    : position.chain->end;
    });
    if (any_of(spots, [](const Spot& it) { return it.path.empty(); })) return std::nullopt;
    return spots;
  }

  Result<void> write(std::vector<Spot> spots) {
    // From the end of each file, so that the other offsets stay true.
    std::sort(spots.begin(), spots.end(), [](const Spot& a, const Spot& b) { return a.offset > b.offset; });
    std::map<std::string, std::string> texts;
    for (const Spot& spot : spots) {
      std::string& text =
          texts.try_emplace(spot.path, content_of(setup_, spot.path).value_or("")).first->second;
      text.insert(
          spot.offset,
          join(mapped(stored_rules(), [&](const auto& it) { return spot.before + it + spot.after; }), ""));
    }
    for (const auto& [path, text] : texts) {
      if (!write_into(part_.lasting, setup_, path, text)) return failure("{} cannot be replaced", path);
    }
    return {};
  }

  // Returns the files that load the rule, or why it cannot be stored.
  Result<std::string> store() {
    const Trace& running = obstacle_.trace;
    // A guess, for a host whose rules could not be read.
    if (running.stops.empty()) return failure("its rules could not be read");
    for (const Chain* chain : {&base_, running.first_stop.chain}) {
      if (!manager_of(*chain).empty()) return failure("{} makes {}", manager_of(*chain), chain->name);
    }
    if (running.passes_unread_list)
      return failure("a ban list follows the rule that drops; see that no peer is on it");
    // nft joins its arguments and parses them again, so only plain names may reach it.
    if (!all_of(running.openings,
                [](const Position& it) { return is_word(it.chain->table + it.chain->name, "_-."); }))
      return failure("its name would need quoting");
    if (obstacle_.program.ends_with("-legacy")) return failure("no file is known for legacy tables");

    const auto loaders = loaders_of(setup_, obstacle_.program);
    auto owners = filtered(loaders, [&](const Loader& it) { return spots_in(it).has_value(); });
    if (owners.empty()) {
      const Strings paths = sorted_unique(mapped(loaders, [](const Loader& it) { return it.call.path; }));
      return failure("the rule that drops is not loaded from {}", join(paths, " or "));
    }
    const auto is_enabled = [](const Loader& it) { return it.unit.starts_at_boot; };
    owners = any_of(owners, is_enabled) ? filtered(owners, is_enabled) : std::vector{owners[0]};
    std::vector<Spot> spots;
    for (const Loader& owner : owners) {
      for (const Spot& spot : spots_in(owner).value_or(std::vector<Spot>())) {
        if (!any_of(spots, [&](const Spot& it) {
              return it.path == spot.path && it.offset == spot.offset && it.before == spot.before;
            }))
          spots.push_back(spot);
      }
    }
    return write(spots).map([&] {
      for (const Loader& owner : owners) {
        part_.lasting.changes.emplace_back(CommandChange{owner.test_command()});
        depend_on(part_.lasting, owner.unit, owner.call.path);
      }
      return owners[0].call.path;
    });
  }

  const HostSetup& setup_;
  const Opening& opening_;
  const Obstacle& obstacle_;
  const Chain& base_;
  Part part_;
};

}  // namespace

Strings nft_removal(const std::string& chain, const std::string& tag) {
  return shell_test(R"(nft -a "list chain $1" | sed -n "s/.*$2. # handle //p" | )"
                    R"(while read -r n; do nft "delete rule $1 handle $n" || exit; done)",
                    {chain, tag});
}

Part chain_part(const HostSetup& setup, const Opening& opening, const Obstacle& obstacle) {
  return ChainOpener(setup, opening, obstacle).part();
}

}  // namespace allclear::remedy::firewall
