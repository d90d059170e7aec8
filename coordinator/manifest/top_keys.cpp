#include "coordinator/manifest/top_keys.h"

#include <algorithm>

#include "common/base/check.h"
#include "coordinator/manifest/other_keys.h"
#include "coordinator/manifest/reader.h"

namespace coord::manifest {
namespace {

template <class Owner, class Type>
using Fields = std::vector<std::pair<std::string_view, Type Owner::*>>;

// Has `read` turn each member of the map `key`, in every document, into a field of the result.
template <class Owner, class Type, class Read>
Owner read_fields(const Documents& documents, std::string_view key,
                  const Fields<Owner, Type>& fields, Context& context, Read read) {
  Names names;
  for (const auto& field : fields) names.push_back(field.first);
  COORD_CHECK(names == other_key_names(key), "the fields differ from the table of keys");
  Owner result;
  for (const Document& document : documents.list) {
    const Value* map = document.top->find(key);
    if (map == nullptr) continue;
    Reader outer(context, {}, key);
    for (const Member& member : outer.members(*map, names)) {
      Reader in = outer.for_key(member.key->text);
      const auto index = std::find(names.begin(), names.end(), in.key()) - names.begin();
      if (auto value = read(in, *member.value)) result.*fields[index].second = std::move(*value);
    }
  }
  return result;
}

// Old outputs are removed at the start of a run, so a wrong path would cost a user's files.
std::string_view unfit_for_output(const fs::path& path, const Documents& documents,
                                  const Context& context) {
  if (path.is_absolute() || *path.begin() == "..") return "is not under the root";
  const fs::path whole = context.root / path;
  if (!path.has_filename() || context.disk.type_of(whole) == Disk::Type::Folder) {
    return "is a folder";
  }
  const fs::path folder = context.disk.resolve(whole.parent_path());
  if (!lies_under(folder, context.root)) {
    return "leaves the root through a symbolic link";
  }
  if (*path.begin() == ".git") return "is among git's own files";
  for (const Document& document : documents.list) {
    if (document.path == folder / path.filename()) return "is a manifest";
  }
  return {};
}

std::optional<double> read_gate_percentage(Reader& in, const Value& value) {
  const auto text = in.word(value);
  if (!text) return std::nullopt;
  const auto number = parse_number<double>(
      std::string_view(*text).substr(0, text->size() - (text->ends_with('%') ? 1 : 0)));
  if (number && *number >= 0 && *number <= 100) return number;
  return in.refuse(value, fmt::format("{} is not a percentage", quote(*text)),
                   "give a number from 0 to 100, like 80");
}

}  // namespace

void read_vars(const Documents& documents, const std::map<std::string, std::string>& given,
               Context& context) {
  Position declared_at{&documents.sources.front(), 0};
  for (const Document& document : documents.list) {
    const Value* vars = document.top->find("vars");
    if (vars == nullptr || !Reader(context, {}, "vars").expect(*vars, Value::Type::Map)) continue;
    declared_at = vars->at;
    for (const auto& [key, value] : vars->members) {
      Reader in(context, {Level::Manifest}, key->text);
      if (key->text.empty() || key->text.find_first_of(" \t\n={}") != std::string::npos) {
        in.refuse(*key, fmt::format("{} can't name a variable", quote(key->text)),
                  "use letters, digits, _ and -");
      }
      context.vars[key->text] = in.text(*value).value_or("");
    }
  }
  Strings undeclared;
  std::string hint;
  for (const auto& [name, value] : given) {
    if (const auto declared = context.vars.find(name); declared != context.vars.end()) {
      declared->second = value;
      continue;
    }
    Names names;
    for (const auto& declared : context.vars) names.emplace_back(declared.first);
    if (undeclared.empty()) hint = suggest(name, names);
    undeclared.push_back(quote(name));
  }
  if (undeclared.empty()) return;
  context.errors.add(
      declared_at,
      fmt::format("--var sets {}, which \"vars\" doesn't declare", join(undeclared, ", ")),
      hint.empty() ? "declare it with a default, like vars: {NAME: value}" : hint);
}

Outputs read_outputs(const Documents& documents, Context& context) {
  const Fields<Outputs, std::string> fields{{"failed_files", &Outputs::failed_files},
                                            {"failure_logs", &Outputs::failure_logs},
                                            {"junit", &Outputs::junit},
                                            {"lcov", &Outputs::lcov},
                                            {"cobertura", &Outputs::cobertura},
                                            {"coverage_data", &Outputs::coverage_data}};
  std::map<std::string, std::string_view> key_of_path;
  const auto read = [&](Reader& in, const Value& value) -> std::optional<std::string> {
    const auto text = in.word(value);
    if (!text) return std::nullopt;
    const fs::path path = fs::path(*text).lexically_normal();
    if (const auto why = unfit_for_output(path, documents, context); !why.empty()) {
      return in.refuse(value, fmt::format("the output {} {}", quote(*text), why),
                       "name a file relative to the root, which each run may replace");
    }
    const std::string_view owner = key_of_path.emplace(path, in.key()).first->second;
    if (owner == in.key()) return path;
    return in.refuse(value, fmt::format("{} is also the file of {}", quote(*text), quote(owner)),
                     "give each output a file of its own");
  };
  return read_fields(documents, "outputs", fields, context, read);
}

ExitCodes read_exit_codes(const Documents& documents, Context& context) {
  const Fields<ExitCodes, int> fields{{"failed", &ExitCodes::failed},
                                      {"incomplete", &ExitCodes::incomplete},
                                      {"empty", &ExitCodes::empty}};
  const auto read = [](Reader& in, const Value& value) {
    constexpr int kLargestExitCode = 255;
    const bool may_be_green = in.key() == "empty";
    if (!may_be_green && value.text == "0") {
      in.refuse(value, fmt::format("exit code 0 would turn a run that is {} green", in.key()),
                "only \"empty\" may be 0; \"soft_fail\" lets one suite fail");
    }
    return in.integer(value, may_be_green ? 0 : 1, kLargestExitCode);
  };
  return read_fields(documents, "exit_codes", fields, context, read);
}

CoverageGate read_coverage_gate(const Documents& documents, Context& context) {
  const Fields<CoverageGate, std::optional<double>> fields{{"min", &CoverageGate::min},
                                                           {"min_diff", &CoverageGate::min_diff}};
  return read_fields(documents, "coverage_gate", fields, context, read_gate_percentage);
}

}  // namespace coord::manifest
