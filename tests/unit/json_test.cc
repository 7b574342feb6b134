#include "wire/json.h"

#include <nlohmann/json.hpp>

#include "base/json_text.h"
#include "property.h"
#include "wire/json_tape.h"

namespace allclear {
namespace {

using OtherJson = nlohmann::ordered_json;

std::string problem_with(std::string_view json) {
  const auto tape = JsonTape::parse(json);
  return tape ? "" : tape.error();
}

OtherJson any_json(int depth) {
  const auto any_text = [] {
    return *rc::gen::elementOf(Strings{"", "a", "a:", " \n", "\"\\", "é🚀", {'\0', '1'}});
  };
  const int kind = any_int(depth == 0 ? 4 : 0, depth < 4 ? 5 : 3);
  if (kind == 0) return nullptr;
  if (kind == 1) return any_int(0, 1) == 1;
  if (kind == 2) return *rc::gen::arbitrary<int64_t>();
  if (kind == 3) return any_text();
  OtherJson json = kind == 4 ? OtherJson::array() : OtherJson::object();
  for (int left = any_int(0, 4); left > 0; --left) {
    if (kind == 4) {
      json.push_back(any_json(depth + 1));
    } else {
      json[any_text()] = any_json(depth + 1);
    }
  }
  return json;
}

void copy_json(JsonTape::Value from, JsonText& to) {
  using enum JsonTape::Kind;
  if (from.kind() == null) return to.value(nullptr);
  if (from.kind() == boolean) return to.value(from.number() != 0);
  if (from.kind() == integer) return to.value(from.number());
  if (from.kind() == text) return to.value(from.text());
  to.open(from.kind() == list ? '[' : '{');
  for (const JsonTape::Value item : from) {
    to.new_line(any_int(0, 2));
    if (from.kind() == object) to.key(item.key());
    copy_json(item, to);
  }
  to.close(from.kind() == list ? ']' : '}');
}

TEST(Json, WhatAnotherLibraryWroteIsReadAndWrittenUnchanged) {
  EXPECT_PROPERTY([] {
    const OtherJson original = any_json(0);
    const auto tape = JsonTape::parse(original.dump(any_int(-1, 2), ' ', any_int(0, 1) == 1));
    RC_ASSERT(tape.has_value());
    JsonText copy;
    copy_json(tape->root(), copy);
    RC_ASSERT(OtherJson::parse(copy.take()).dump() == original.dump());
  });
}

TEST(Json, TextThatIsCutAnywhereEndsEarly) {
  const std::string whole = R"({"a":[-12.5e+3,true,false,null],"b\n":"\u00e9\ud83d\ude80é", "c" : {}})";
  EXPECT_EQ(problem_with(whole), "");
  for (size_t size = 1; size < whole.size(); ++size)
    EXPECT_EQ(problem_with(whole.substr(0, size)), "its JSON ends early: it was cut short") << size;
}

TEST(Json, OtherDamageIsNamed) {
  EXPECT_EQ(problem_with("\xef\xbb\xbf{}\r\n"), "");
  EXPECT_EQ(problem_with("[1,]"), "it is not valid JSON (at byte 4)");
  EXPECT_EQ(problem_with("{}{}"), "it is not valid JSON (at byte 3)");
  EXPECT_EQ(problem_with("[1e999]"), "it is not valid JSON (a number is too large)");
  EXPECT_EQ(problem_with(std::string(32, '[') + std::string(32, ']')), "");
  EXPECT_EQ(problem_with(std::string(1 << 20, '[')), "it is nested more than 32 levels deep");
}

TEST(Json, MembersMayStandInAnyOrderAmongUnknownOnes) {
  EXPECT_PROPERTY([] {
    Strings members{R"("identity":"a")", R"("bound":[[7]])", R"("has_resent":true)",
                    R"("later":{"bound":1})"};
    for (int turns = any_int(0, 23); turns > 0; --turns) std::ranges::next_permutation(members);
    const Reply reply = decode_reply("{" + join(members, ",") + "}").value();
    RC_ASSERT(reply.identity == "a" && reply.bound.at(0).at(0) == 7 && reply.has_resent);
  });
}

TEST(Json, ABadValueIsNamedByItsPath) {
  EXPECT_EQ(decode_reply("[]").error(), "it should be an object");
  EXPECT_EQ(decode_reply(R"({"bound":[[],[1,2.5]]})").error(), "bound[1][1] should be a whole number");
  EXPECT_EQ(decode_reply(R"({"facts":{"kernel":"","gpu_count":99999999999999999999}})").error(),
            "facts.gpu_count should be a smaller number");
}

}  // namespace
}  // namespace allclear
