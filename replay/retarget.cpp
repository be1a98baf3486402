#include "replay/retarget.hpp"

#include <bit>

#include "adapters/translate/client.hpp"
#include "adapters/translate/targets.hpp"
#include "replay/device_code.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"
#include "trace/copy.hpp"
#include "trace/cursor.hpp"

namespace urr::replay {
namespace {

using namespace schema;
using trace::Call;

/// Follows programs from their creation to their build, as the target's adapter would.
class Retargeter {
 public:
  Retargeter(trace::Reader& reader, std::string target, trace::Writer& writer)
      : reader_(&reader),
        writer_(&writer),
        target_(std::move(target)),
        data_end_(reader.data_size()),
        sub_groups_(reader.summary()) {}

  /// For a call that succeeded, before it is copied.
  void follow(const Call& call) {
    const Record& arguments = call.arguments;
    switch (call.function()) {
      case Function::urProgramCreateWithIL:
      case Function::urProgramCreateWithBinary: return create(call);
      case Function::urProgramSetSpecializationConstants: return set_constants(arguments);
      case Function::urProgramBuild:
      case Function::urProgramBuildExp:
        return build(call, programs_[arguments.get(Field::hProgram)]);
      case Function::urProgramLink:
      case Function::urProgramLinkExp: return link(call);
      case Function::urKernelCreate: return check_kernel(call);
      default: return;
    }
  }

  Retargeting result;

 private:
  struct Module {
    std::vector<Extent> spirv;
    std::map<std::uint32_t, std::vector<std::byte>> constants;
  };
  struct Program {
    /// Empty for a native binary.
    std::vector<Module> modules;
    /// The causes, by kernel.
    std::map<std::string, std::string> unsupported;
  };

  void add_obstacle(const Call& call, const std::string& cause) {
    result.obstacles.push_back(format("call {} {}: {}", call.id, name_of(call.function()), cause));
  }

  /// Whether another compiler's binary suits the architecture is for the driver to say.
  bool suits_target(Bytes binary) const try {
    const CodeFormat kind = format_of(binary);
    if (kind == CodeFormat::bundle) {
      return translate::fit(translate::parse_bundle(binary).target, target_) != 0;
    }
    const bool is_hip = !translate::hip_processor(target_).empty();
    return is_for_backend(kind, is_hip ? ur::backend::hip : ur::backend::cuda);
  } catch (const translate::InvalidBundle&) {
    return false;
  }

  void create(const Call& call) {
    Program& program = programs_[call.arguments.get(Field::phProgram)] = {};
    if (const auto spirv = call.arguments.array<Extent>(Field::pIL); !spirv.empty()) {
      program.modules.push_back({{spirv.begin(), spirv.end()}});
      return;
    }
    const auto fits = [&](Bytes code) { return suits_target(code); };
    if (std::ranges::all_of(code_of(*reader_, call.arguments), fits)) return;
    add_obstacle(call,
                 "a native binary cannot be translated; record a build that has SPIR-V, with "
                 "SYCL_CACHE_PERSISTENT unset");
  }

  void set_constants(const Record& call) {
    for (Module& module : programs_[call.get(Field::hProgram)].modules) {
      for (const Record& constant : call.children(Field::pSpecConstants)) {
        const auto value = constant.array<std::byte>(Field::pValue);
        module.constants[constant.get(Field::id)].assign(value.begin(), value.end());
      }
    }
  }

  void link(const Call& call) {
    Program linked;
    for (const Handle part : call.arguments.array(Field::phPrograms)) {
      std::ranges::copy(programs_[part].modules, std::back_inserter(linked.modules));
    }
    if (call.arguments.text(Field::pOptions).find("-create-library") == std::string_view::npos) {
      build(call, linked);
    }
    programs_[call.arguments.get(Field::phProgram)] = std::move(linked);
  }

  translate::Request request_for(const Program& program) const {
    translate::Request request{.target = target_};
    for (const Module& module : program.modules) {
      request.modules.push_back({reader_->read(module.spirv), module.constants});
      request.sub_group_sizes.merge(sub_groups_.sizes_in(request.modules.back().spirv));
    }
    std::erase_if(request.sub_group_sizes, [&](const auto& item) {
      return !std::has_single_bit(item.second) || item.second > translate::warp_size(target_);
    });
    if (sub_groups_.by_row()) request.sub_group_layout = translate::SubGroupLayout::by_row;
    return request;
  }

  void build(const Call& call, Program& program) try {
    program.unsupported.clear();
    if (program.modules.empty()) return;
    Progress::of_step(format("translating the program of call {}", call.id));
    const translate::Bundle bundle = translate::translate(request_for(program));
    for (const translate::Kernel& kernel : bundle.kernels) {
      if (!kernel.unsupported.empty()) program.unsupported[kernel.name] = kernel.unsupported;
    }
    const std::vector<std::byte> bytes = translate::serialize(bundle);
    writer_->add_data(bytes);
    const std::vector<fb::Extent> extents{{data_end_, bytes.size()}};
    data_end_ += bytes.size();
    flatbuffers::FlatBufferBuilder builder;
    writer_->add_note(trace::finish_note(
        builder, fb::CreateTranslationDirect(builder, target_.c_str(), &extents)));
    ++result.programs;
  } catch (const translate::TranslationError& error) {
    add_obstacle(call, format("the program cannot be translated: {}", error.what()));
  }

  /// A kernel that the program never made is no obstacle.
  void check_kernel(const Call& call) {
    auto& unsupported = programs_[call.arguments.get(Field::hProgram)].unsupported;
    if (const auto found =
            unsupported.extract(std::string(call.arguments.text(Field::pKernelName)))) {
      add_obstacle(call, format("kernel \"{}\" cannot be translated: {}", demangle(found.key()),
                                found.mapped()));
    }
  }

  trace::Reader* reader_;
  trace::Writer* writer_;
  std::string target_;
  std::uint64_t data_end_;
  SubGroups sub_groups_;
  std::unordered_map<Handle, Program> programs_;
};

void check_translator(const trace::Summary& summary) try {
  if (summary.function_calls[static_cast<int>(Function::urProgramCreateWithIL)] != 0) {
    translate::find_translator();
  }
} catch (const translate::TranslationError& error) {
  throw Unsupported("{}", error.what());
}

}  // namespace

void check_target(const std::string& target) {
  const std::string message = translate::why_no_target(target);
  if (message.empty()) return;
  if (translate::cuda_architecture(target) != 0 || !translate::hip_processor(target).empty()) {
    throw Unsupported("{}", message);
  }
  throw Error("{}", message);
}

Retargeting retarget(trace::Reader& reader, const std::string& target, trace::Writer& writer,
                     const std::function<void()>& step) {
  check_translator(reader.summary());
  trace::copy_data(reader, writer, step);
  Retargeter retargeter(reader, target, writer);
  trace::Cursor cursor(reader);
  while (cursor.next()) {
    step();
    if (const Call* call = cursor.call()) {
      if (!call->stamp.failed()) retargeter.follow(*call);
      writer.add_call(call->buffer, call->stamp);
    } else if (const fb::Translation* earlier = cursor.note()->body_as_Translation();
               earlier == nullptr || earlier->target()->string_view() != target) {
      writer.add_note(cursor.buffer());
    }
  }
  // A trace that is known to be cut is copied as far as it goes, and the copy ends early too.
  if (!cursor.damage().empty() && reader.is_complete()) throw trace::Damaged("{}", cursor.damage());
  writer.finish();
  return std::move(retargeter.result);
}

}  // namespace urr::replay
