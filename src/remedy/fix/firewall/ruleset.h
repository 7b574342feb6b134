#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "model/address.h"

// The rules of nftables and of iptables in one form, whether they are running or stored in a file.
namespace allclear::remedy::firewall {

// What a rule can ask of a packet. For `unknown`, the answer is not known.
enum class Field {
  unknown,
  source,
  destination,
  port,  // the destination's
  protocol,
  family,
  state,
  flags,
  interface_in,
  interface_out,
  address_type,
};

struct Value {
  std::string text;  // empty: not known
  std::optional<std::pair<IpAddress, IpAddress>> addresses;
  std::optional<PortRange> ports;
  int flag_mask = 0;
  int flag_bits = 0;

  // A word, an address, a network, a port, or a range of either.
  static Value parse(const std::string& text);
  // Each is a list of TCP flags.
  static Value of_flags(const Strings& mask, const Strings& bits);
};

// Holds if the fields equal one of the elements. Several fields are an nftables concatenation.
struct Condition {
  std::vector<Field> fields{Field::unknown};
  std::vector<std::vector<Value>> elements{{Value()}};
  bool negated = false;
  bool named_set = false;  // its elements may change while the rule stays

  static Condition on(Field field, const Strings& values, bool negated = false);
};

// Where a file takes one more rule, and the text that goes round it.
struct Spot {
  std::string path;
  size_t offset = 0;
  std::string before;
  std::string after;
};

// `none` only counts or logs; `other` goes on to the next rule too, but may change the packet.
enum class Action { none, other, accept, drop, jump, go_to, leave };

struct Rule {
  std::vector<Condition> conditions;
  Action action = Action::none;
  std::string target;  // of a jump or a goto
};

// One line of a chain. A verdict map stands for several rules.
struct Entry {
  std::vector<Rule> rules;
  std::string text;
  Spot ahead;
  Strings words;  // nft's, with the values of variables put in
};

struct Chain {
  std::string family;  // "ip", "ip6", "inet", ...
  std::string table;
  std::string name;
  std::string hook;  // empty unless it is a base chain
  bool filters = true;
  bool drops = false;  // its policy
  std::vector<Entry> entries;
  Spot end;

  std::string path() const { return sformat("{} {} {}", family, table, name); }
};

struct Ruleset {
  std::vector<Chain> chains;

  const Chain* find(const Chain& beside, std::string_view name) const;
  // The chain of this ruleset that has the other's family, table and name.
  const Chain* find(const Chain& like) const { return find(like, like.name); }
};

inline constexpr int kSynFlag = 0x02;
inline constexpr int kAckFlag = 0x10;
// 0 if the word names no flag.
int tcp_flag(const std::string& word);

// What iptables-save prints and iptables-restore reads. `family` is "ip" or "ip6".
Ruleset parse_iptables(std::string_view text, const std::string& family, const std::string& path = "");

}  // namespace allclear::remedy::firewall
