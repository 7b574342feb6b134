#include <map>

#include "base/containers.h"
#include "remedy/fix/firewall/ruleset.h"

namespace allclear::remedy::firewall {
namespace {

// A quoted argument, such as a comment, may hold any word.
Strings arguments_of(std::string_view line) {
  Strings words;
  bool quoted = false;
  bool apart = true;
  for (size_t i = 0; i < line.size(); ++i) {
    if (!quoted && has(" \t\r", line.substr(i, 1))) {
      apart = true;
      continue;
    }
    if (std::exchange(apart, false)) words.emplace_back();
    if (line[i] == '"') quoted = !quoted;
    if (line[i] == '\\' && i + 1 < line.size()) ++i;
    words.back() += line[i];
  }
  // Counters.
  if (!words.empty() && words[0].starts_with('[')) words.erase(words.begin());
  return words;
}

// iptables writes a range with a colon, and may leave either end out.
std::string port_range(const std::string& text) {
  const Strings ends = split(text, ':');
  if (ends.size() != 2) return text;
  return sformat("{}-{}", ends[0].empty() ? "0" : ends[0],
                 ends[1].empty() ? std::to_string(kLastPort) : ends[1]);
}

Condition flags_condition(const std::string& mask, const std::string& bits) {
  return {{Field::flags}, {{Value::of_flags(split(mask, ','), split(bits, ','))}}};
}

// Its members are in the kernel, and in no listing of the rules.
Condition unread_list(Field field) { return {.fields = {field}, .named_set = true}; }

Condition condition_of(const std::string& option, const Strings& arguments) {
  static const std::map<std::string, Field> kFields{{"-s", Field::source},
                                                    {"--source", Field::source},
                                                    {"--src", Field::source},
                                                    {"--src-range", Field::source},
                                                    {"-d", Field::destination},
                                                    {"--destination", Field::destination},
                                                    {"--dst", Field::destination},
                                                    {"--dst-range", Field::destination},
                                                    {"-p", Field::protocol},
                                                    {"--protocol", Field::protocol},
                                                    {"-i", Field::interface_in},
                                                    {"--in-interface", Field::interface_in},
                                                    {"-o", Field::interface_out},
                                                    {"--out-interface", Field::interface_out},
                                                    {"--dport", Field::port},
                                                    {"--destination-port", Field::port},
                                                    {"--dports", Field::port},
                                                    {"--destination-ports", Field::port},
                                                    {"--state", Field::state},
                                                    {"--ctstate", Field::state},
                                                    {"--dst-type", Field::address_type},
                                                    {"--pkt-type", Field::address_type}};
  if (option == "--syn") return flags_condition("FIN,SYN,RST,ACK", "SYN");
  if (option == "--tcp-flags" && arguments.size() == 2) return flags_condition(arguments[0], arguments[1]);
  if (option == "-f" || option == "--fragment") return Condition::on(Field::protocol, {"fragment"});
  if (option == "--rcheck" || option == "--update") return unread_list(Field::source);
  if (option == "--match-set" && arguments.size() == 2)
    return unread_list(arguments[1].starts_with("src") ? Field::source : Field::destination);
  const Field* field = lookup(kFields, option);
  if (field == nullptr || arguments.size() != 1) return {};
  Strings values = split(arguments[0], ',');
  if (*field == Field::port) values = mapped(values, port_range);
  if (*field == Field::interface_in || *field == Field::interface_out) {
    if (values[0].ends_with('+')) values[0].back() = '*';
  }
  return Condition::on(*field, values);
}

Action action_of(const std::string& option, const std::string& target) {
  if (target == "ACCEPT") return Action::accept;
  if (target == "DROP" || target == "REJECT") return Action::drop;
  if (target == "RETURN") return Action::leave;
  if (target == "LOG" || target == "NFLOG") return Action::none;
  // Any other extension is a jump to no chain, which comes straight back.
  return option == "-g" || option == "--goto" ? Action::go_to : Action::jump;
}

Rule iptables_rule(const Strings& words, size_t next) {
  Rule rule;
  const auto is_option = [&](size_t at) { return words[at] == "!" || words[at].starts_with('-'); };
  bool negated = false;
  while (next < words.size()) {
    const std::string& option = words[next++];
    Strings arguments;
    while (option != "!" && next < words.size() && !is_option(next)) arguments.push_back(words[next++]);
    if (contains(Strings{"-j", "--jump", "-g", "--goto"}, option) && !arguments.empty()) {
      rule.action = action_of(option, arguments[0]);
      rule.target = arguments[0];
    } else if (!contains(Strings{"!", "-m", "--match", "--comment", "--reject-with", "-c"}, option)) {
      rule.conditions.push_back(condition_of(option, arguments));
      rule.conditions.back().negated = negated;
    }
    negated = option == "!";
  }
  return rule;
}

class RestoreFile {
 public:
  RestoreFile(std::string family, std::string path) : family_(std::move(family)), path_(std::move(path)) {}

  void take(const std::string& line, size_t offset) {
    const Strings words = arguments_of(line);
    if (words.empty()) return;
    const std::string& first = words[0];
    if (first.starts_with('*')) table_ = first.substr(1);
    if (first == "COMMIT") commit(offset);
    if (words.size() < 2 || table_.empty()) return;
    if (first.starts_with(':')) chain(first.substr(1)).drops = words[1] == "DROP";
    if (first == "-P" || first == "--policy") chain(words[1]).drops = words.back() == "DROP";
    if (first == "-F" || first == "--flush") chain(words[1]).entries.clear();
    const std::string text(trim(line));
    if (first == "-A" || first == "--append")
      chain(words[1]).entries.push_back({{iptables_rule(words, 2)}, text, spot(offset, "-A " + words[1])});
    if (first == "-I" || first == "--insert") insert(words, text, offset + line.size() + 1);
  }

  const Ruleset& ruleset() const { return ruleset_; }

 private:
  Spot spot(size_t offset, const std::string& command) const { return {path_, offset, command + " ", "\n"}; }

  Chain& chain(const std::string& name) {
    const auto [found, is_new] = numbers_.emplace(table_ + " " + name, ruleset_.chains.size());
    if (is_new) {
      const bool built_in =
          contains(Strings{"INPUT", "OUTPUT", "FORWARD", "PREROUTING", "POSTROUTING"}, name);
      ruleset_.chains.push_back({family_, table_, name, built_in ? lower_case(name) : "", table_ != "nat"});
    }
    return ruleset_.chains[found->second];
  }

  // What is inserted later at the same place comes first.
  void insert(const Strings& words, const std::string& text, size_t next_line) {
    const auto number = words.size() > 2 ? parse_integer(words[2]) : std::nullopt;
    auto& entries = chain(words[1]).entries;
    const auto place = std::clamp<int64_t>(number.value_or(1), 1, static_cast<int64_t>(entries.size()) + 1);
    entries.insert(entries.begin() + (place - 1), {{iptables_rule(words, number ? 3 : 2)},
                                                   text,
                                                   spot(next_line, sformat("-I {} {}", words[1], place))});
  }

  void commit(size_t offset) {
    for (Chain& it : ruleset_.chains) {
      if (it.table == table_) it.end = spot(offset, "-A " + it.name);
    }
    table_.clear();
  }

  std::string family_;
  std::string path_;
  std::string table_;
  std::map<std::string, size_t> numbers_;  // kube-proxy makes thousands of chains
  Ruleset ruleset_;
};

}  // namespace

Ruleset parse_iptables(std::string_view text, const std::string& family, const std::string& path) {
  RestoreFile file(family, path);
  size_t offset = 0;
  for (const auto& line : split(text, '\n')) {
    file.take(line, offset);
    offset += line.size() + 1;
  }
  // A table without its COMMIT is not loaded.
  return {filtered(file.ruleset().chains, [](const Chain& it) { return !it.end.after.empty(); })};
}

}  // namespace allclear::remedy::firewall
