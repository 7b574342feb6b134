#include "base/json_text.h"
#include "wire/base64.h"
#include "wire/json.h"
#include "wire/json_forms.h"

namespace allclear {
namespace {

std::string stored_text(const IpAddress& address) { return address.scoped_text(); }
std::string stored_text(const Subnet& subnet) {
  return sformat("{}/{}", subnet.address.scoped_text(), subnet.prefix);
}
std::string stored_text(const NcclVersion& nccl) { return nccl.text(); }
std::string stored_text(const Bytes& bytes) { return to_base64(bytes.content); }
std::string stored_text(double number) { return sformat("{}", number); }
std::string stored_text(const Signature* signature) { return signature->name; }

// A scalar as a number, or 0 for an empty string, list or map. Only such values are ever left out.
template <typename T>
std::optional<int64_t> as_number(const T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return static_cast<int64_t>(value);
  } else if constexpr (std::is_same_v<T, std::string> || kIs<T, std::vector> || kIs<T, std::map>) {
    if (value.empty()) return 0;
  }
  return std::nullopt;
}

// What a reader assumes for a value that is left out.
struct DefaultValue {
  std::optional<int64_t> number;
  std::vector<DefaultValue> members;  // in the order of `fields`
};

template <typename T>
DefaultValue default_value(T blank) {
  DefaultValue result{.number = as_number(blank)};
  if constexpr (StoredAsObject<T>) {
    auto visit = [&](const char* /*name*/, auto& field) { result.members.push_back(default_value(field)); };
    fields(visit, blank);
  }
  return result;
}

class JsonWriter {
 public:
  // `brief` leaves out defaults. A snapshot keeps them, because a later version may have other defaults. It
  // puts each host and experiment on its own line, for `head` and `diff`.
  enum class Form { whole, brief, snapshot };

  explicit JsonWriter(Form form) : form_(form) {}

  template <typename T>
  std::string text_of(const T& value) {
    // `fields` takes a mutable value, because the reader uses it too. Nothing here changes the value.
    write(const_cast<T&>(value));
    return json_.take();
  }

 private:
  template <typename T>
  void write(T& value, const DefaultValue* member_default = nullptr) {
    if constexpr (std::is_integral_v<T> || std::is_same_v<T, std::string>) {
      json_.value(value);
    } else if constexpr (std::is_enum_v<T>) {
      json_.value(enum_name(value));
    } else if constexpr (StoredAsText<T>) {
      json_.value(stored_text(value));
    } else if constexpr (kIs<T, std::optional>) {
      if (value) return write(*value);
      json_.value(nullptr);
    } else if constexpr (kIs<T, std::vector>) {
      json_.open('[');
      for (auto& item : value) write_item(item);
      json_.close(']');
    } else if constexpr (StoredAsPairs<T>) {
      PairsOf<T> pairs(value.begin(), value.end());
      write(pairs);
    } else if constexpr (kIs<T, std::map>) {
      json_.open('{');
      for (auto& [key, item] : value) {
        write_key(key);
        write(item);
      }
      json_.close('}');
    } else if constexpr (StoredAsList<T>) {
      json_.open('[');
      auto visit = [&](auto& column) { write_item(column); };
      columns(visit, value);
      json_.close(']');
    } else {
      static const DefaultValue kTypeDefault = default_value(T{});
      write_fields(value, member_default != nullptr ? *member_default : kTypeDefault);
    }
  }

  void write_item(auto& item) {
    if (form_ == Form::snapshot && json_.depth() <= 2) json_.new_line();
    write(item);
  }

  void write_fields(auto& value, const DefaultValue& defaults) {
    json_.open('{');
    auto next_default = defaults.members.begin();
    auto visit = [&]<typename Field>(const char* name, Field& field) {
      const DefaultValue& assumed = *next_default;
      ++next_default;
      if constexpr (kIs<Field, std::optional>) {
        if (!field) return;
      }
      if (form_ == Form::brief && assumed.number && as_number(field) == assumed.number) return;
      write_key(name);
      write(field, &assumed);
    };
    fields(visit, value);
    json_.close('}');
  }

  void write_key(std::string_view key) {
    if (form_ == Form::snapshot && json_.depth() == 1) json_.new_line();
    json_.key(key);
  }

  const Form form_;
  JsonText json_;
};

}  // namespace

std::string encode_snapshot(const Evidence& evidence) {
  std::string text = JsonWriter(JsonWriter::Form::snapshot).text_of(evidence);
  text.replace(0, 1,
               sformat(R"({{"format":{},"kind":"allclear snapshot",)",
                       evidence.logs || evidence.ranks ? kSnapshotFormat : 1));
  text += '\n';
  return text;
}

template <typename Message>
std::string encode_message(const Message& message) {
  return JsonWriter(JsonWriter::Form::brief).text_of(message);
}

#define INSTANTIATE(Message) template std::string encode_message(const Message&);
ALLCLEAR_WORKER_MESSAGES(INSTANTIATE)

std::string encode(const Request& request) { return encode_message(request); }
std::string encode(const Reply& reply) { return JsonWriter(JsonWriter::Form::whole).text_of(reply); }

std::string encode_answer(const Request& request, Reply reply) {
  if (!request.brief) return encode(reply);
  summarise(request, reply);
  return encode_message(reply);
}

}  // namespace allclear
