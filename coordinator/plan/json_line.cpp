#include "coordinator/plan/json_line.h"

#include <nlohmann/json.hpp>

#include "coordinator/manifest/limits.h"

namespace coord::manifest {
namespace {

using Json = nlohmann::json;

// Events, since a parsed object would hide a key that comes twice, and the zero of 3.10.
class JsonEvents final : public nlohmann::json_sax<Json> {
 public:
  JsonEvents(TreeBuilder& tree, Position at) : tree_(tree), at_(at) {}

  bool null() override {
    tree_.add_empty(at_);
    return true;
  }
  bool boolean(bool value) override { return add(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return add(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return add(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return add(text); }
  bool string(string_t& text) override { return add(utf8_to_bytes(text)); }
  bool key(string_t& text) override { return string(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Value::Type::Map); }
  bool start_array(std::size_t /*size*/) override { return open(Value::Type::List); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    tree_.close();
    return true;
  }
  bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  bool add(std::string text) {
    tree_.add_text(at_, std::move(text));
    return true;
  }
  bool open(Value::Type type) {
    tree_.open(type, at_);
    return tree_.depth() <= kMaxDepth;
  }

  TreeBuilder& tree_;
  Position at_;
};

}  // namespace

const Value* parse_json_line(const Source& source, std::size_t number, Values& values,
                             Diagnostics& diagnostics) {
  const Position at{&source, source.line_start(number)};
  // A file's name need not be UTF-8.
  const std::string line = bytes_to_utf8(source.line_text(number));
  TreeBuilder tree(values, diagnostics);
  JsonEvents events(tree, at);
  // The parser takes a NUL for the end of its input.
  if (line.find('\0') == std::string::npos && Json::sax_parse(line, &events) &&
      tree.root()->is(Value::Type::Map)) {
    return tree.root();
  }
  diagnostics.add(at, "this line is not a JSON object",
                  "print one object on each line, like {\"name\": \"resnet\"}, and all else to "
                  "standard error");
  return nullptr;
}

}  // namespace coord::manifest
