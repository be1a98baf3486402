// urr-translate: SPIR-V in, a bundle or its code out.

#include <CLI/CLI.hpp>

#include <charconv>
#include <csignal>
#include <fstream>
#include <iostream>
#include <iterator>

#include "adapters/translate/compiler/compile.hpp"

namespace urr::translate {
namespace {

constexpr int exit_unreadable = 2;
constexpr int exit_unsupported = 3;

std::vector<std::byte> read_all(std::istream& stream) {
  std::ostringstream contents;
  contents << stream.rdbuf();
  const auto bytes = std::as_bytes(std::span(contents.view()));
  return {bytes.begin(), bytes.end()};
}

void write_all(const std::string& path, std::span<const std::byte> bytes) {
  std::ofstream file;
  if (path != "-") file.open(path, std::ios::binary);
  std::ostream& stream = path == "-" ? std::cout : file;
  if (!stream.write(reinterpret_cast<const char*>(bytes.data()), bytes.size()).flush()) {
    throw TranslationError("cannot write " + path);
  }
}

template <class Number>
Number parse_number(std::string_view text, int base, const std::string& option) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw TranslationError("\"" + option + "\" is malformed; see urr-translate --help");
  }
  return number;
}

std::pair<std::string, std::string> split_assignment(const std::string& option) {
  const std::size_t sign = option.rfind('=');
  if (sign == std::string::npos) return {option, ""};
  return {option.substr(0, sign), option.substr(sign + 1)};
}

struct Options {
  Request request;
  std::vector<std::string> inputs;
  std::vector<std::string> spec_constants;
  std::vector<std::string> sub_group_sizes;
  bool by_row = false;
  bool unresolved = false;
  std::string bundle_path;
  std::string code_path;
};

int translate_files(Options& options) {
  Request& request = options.request;
  SourceModule specialised;
  for (const std::string& option : options.spec_constants) {
    const auto [id, digits] = split_assignment(option);
    auto& value = specialised.spec_constants[parse_number<std::uint32_t>(id, 10, option)];
    value.clear();
    for (std::size_t i = 0; i == 0 || i < digits.size(); i += 2) {
      value.push_back(std::byte{parse_number<std::uint8_t>(digits.substr(i, 2), 16, option)});
    }
  }
  for (const std::string& option : options.sub_group_sizes) {
    const auto [kernel, size] = split_assignment(option);
    request.sub_group_sizes[kernel] = parse_number<std::uint32_t>(size, 10, option);
  }
  if (options.by_row) request.sub_group_layout = SubGroupLayout::by_row;
  for (const std::string& path : options.inputs) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw TranslationError("cannot read " + path);
    request.modules.emplace_back(specialised).spirv = read_all(file);
  }

  if (options.unresolved) {
    const std::set<std::string> causes = list_unresolved(request);
    for (const std::string& cause : causes) std::cout << cause << '\n';
    return causes.empty() ? 0 : exit_unsupported;
  }
  const Bundle bundle = compile(request);
  for (const std::string& name : request.kernels) {
    if (bundle.find_kernel(name) == nullptr)
      throw TranslationError("there is no kernel \"" + name + "\"");
  }
  if (!options.bundle_path.empty()) write_all(options.bundle_path, serialize(bundle));
  if (!options.code_path.empty())
    write_all(options.code_path, std::as_bytes(std::span(bundle.code)));
  int status = 0;
  for (const Kernel& kernel : bundle.kernels) {
    if (kernel.unsupported.empty()) continue;
    std::cerr << "kernel \"" << kernel.name << "\": unsupported: " << kernel.unsupported << '\n';
    status = exit_unsupported;
  }
  return status;
}

int run(int count, char** words) {
  // The other side of translate() in client.hpp.
  if (count == 2 && std::string_view(words[1]) == "--serve") {
    write_all("-", serialize(compile(parse_request(read_all(std::cin)))));
    return 0;
  }

  Options options;
  CLI::App app("Translates SPIR-V kernels for a GPU. Exits with 3 if some kernel is unsupported.",
               "urr-translate");
  const auto add_list = [&](const char* name, std::vector<std::string>& values, const char* form,
                            const char* help) {
    app.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
  };
  app.add_option("modules", options.inputs, "SPIR-V files, which are linked")->required();
  app.add_option("--for", options.request.target, "The target, such as cuda:sm_90 or hip:gfx90a")
      ->required();
  app.add_option("-o,--output", options.bundle_path, "Write the bundle to this file");
  app.add_option("--code", options.code_path,
                 "Write the PTX or the code object to this file, or to - for stdout");
  add_list("--kernel", options.request.kernels, "NAME", "Translate only this kernel");
  add_list("--spec-constant", options.spec_constants, "ID=HEX",
           "Set a specialisation constant to these bytes, lowest first");
  add_list("--sub-group-size", options.sub_group_sizes, "KERNEL=N", "Emulate this sub-group size");
  app.add_flag("--sub-groups-by-row", options.by_row,
               "Start a sub-group at each row of a work-group, as Intel's CPU device does");
  app.add_flag("--unresolved", options.unresolved,
               "Only list the builtins and functions that are called and that nothing defines");
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_unreadable;
  }
  return translate_files(options);
}

}  // namespace
}  // namespace urr::translate

int main(int count, char** words) {
  // A parent that ignores this signal passes that on, and then no child's status could be read.
  std::signal(SIGCHLD, SIG_DFL);
  try {
    return urr::translate::run(count, words);
  } catch (const std::exception& error) {
    std::cerr << "urr-translate: " << error.what() << '\n';
    return urr::translate::exit_unreadable;
  }
}
