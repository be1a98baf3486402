// The library's two ways in: the tables that the UR loader asks for, and urrGetFunction.

// Declared so, a UR function that no file defines has the address null.
#define UR_APIEXPORT __attribute__((weak, visibility("hidden")))

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <string_view>

#include "adapters/core/program.hpp"

#define URR_EXPORT extern "C" __attribute__((visibility("default")))

namespace urr::adapters {
namespace {

struct Entry {
  const char* name;
  void* function;
};

// The header that declares the tables is not shipped, but this list has their order.
const Entry entries[] = {
// NOLINTNEXTLINE(bugprone-reserved-identifier): the list is written in terms of this name.
#define _UR_API(name) {#name, reinterpret_cast<void*>(&(name))},
#include <ur_api_funcs.def>
#undef _UR_API
};
static_assert(std::size(entries) == 220, "the tables below are those of oneAPI 2025.3");

/// The tables in the order in which they lie, each with its number of slots.
// clang-format off
#define URR_TABLES(X)                                                                        \
  X(Adapter, 7) X(Platform, 6) X(Context, 7) X(Event, 8) X(Program, 14) X(ProgramExp, 3)     \
  X(Kernel, 17) X(Queue, 8) X(Sampler, 6) X(Mem, 10) X(PhysicalMem, 4) X(Enqueue, 26)        \
  X(EnqueueExp, 8) X(USM, 9) X(USMExp, 12) X(BindlessImagesExp, 23) X(CommandBufferExp, 22)  \
  X(MemoryExportExp, 3) X(UsmP2PExp, 3) X(VirtualMem, 7) X(Device, 9)
// clang-format on

struct Table {
  std::string_view name;
  std::size_t slots;
};
#define URR_DESCRIBE_TABLE(name, slots) Table{#name, slots},
constexpr std::array tables{URR_TABLES(URR_DESCRIBE_TABLE)};

constexpr std::size_t slot_count = [] {
  std::size_t count = 0;
  for (const Table& table : tables) count += table.slots;
  return count;
}();

// The caller removes the arguments on x86-64, so this stands in for any signature.
ur_result_t unimplemented() {
  return guarded([] {
    fail(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "urr's adapters do not implement this function");
  });
}

void fill_dispatch_tables() {
  void* const refusal = reinterpret_cast<void*>(&unimplemented);
  const Entry* entry = entries;
  for (std::size_t slot = 0; slot < slot_count; ++entry) {
    // EnqueueExp has a slot here that the list leaves out.
    if (std::string_view(entry->name) == "urEnqueueNativeCommandExp") {
      dispatch_tables[slot++] = refusal;
    }
    dispatch_tables[slot++] = entry->function ? entry->function : refusal;
  }
}

/// Releases with other tables have the same version number, so look at the loader's functions.
bool loader_has_our_tables() {
  const auto open = [](const char* name) { return dlopen(name, RTLD_LAZY | RTLD_NOLOAD); };
  // Those of the 2026 releases may have a loader inside, which shows no functions.
  bool same = !open("libsycl.so.9") && !open("libsycl-preview.so.9");
  if (void* loader = open("libur_loader.so.0")) {
    same =
        same && !dlsym(loader, "urEnqueueKernelLaunchWithArgsExp") &&
        std::ranges::all_of(entries, [&](const Entry& entry) { return dlsym(loader, entry.name); });
    dlclose(loader);
  }
  if (!same) {
    std::fputs("urr: this adapter is left out, since it needs the UR loader of oneAPI 2025.3\n",
               stderr);
  }
  return same;
}

ur_result_t copy_table(std::string_view name, ur_api_version_t version, void** result) {
  if (!result) return UR_RESULT_ERROR_INVALID_NULL_POINTER;
  static const bool usable = (fill_dispatch_tables(), loader_has_our_tables());
  if (version != UR_API_VERSION_CURRENT || !usable) return UR_RESULT_ERROR_UNSUPPORTED_VERSION;

  Adapter::instance().under_loader = true;
  void** slots = dispatch_tables;
  for (const Table& table : tables) {
    if (table.name == name) std::copy_n(slots, table.slots, result);
    slots += table.slots;
  }
  return UR_RESULT_SUCCESS;
}

const char* explain_no_device() {
  return Adapter::instance().why_no_device().c_str();
}

Result set_sub_group_size(void* handle, const char* kernel, std::uint32_t size, bool by_row) {
  return guarded([&] {
    Program& program = Program::from(static_cast<ur_program_handle_t>(handle));
    program.set_sub_group_size(not_null(kernel), size, by_row);
  });
}

void offer_translation(const void* bundle, std::size_t size) {
  auto& offers = backend::offered_translations();
  if (!bundle) return offers.clear();
  offers.emplace_back(static_cast<const std::byte*>(bundle), size);
}

Result reserve(const AddressRange* ranges, std::size_t count, bool* reserved) {
  return guarded([&] {
    if (count != 0) not_null(ranges);
    if (reserved) std::fill_n(reserved, count, false);
    const std::string& missing = Adapter::instance().why_no_device();
    if (!missing.empty()) throw Error(UR_RESULT_ERROR_DEVICE_NOT_FOUND, missing);
    const std::vector<bool> answers = backend::reserve_addresses({ranges, count});
    if (reserved) std::ranges::copy(answers, reserved);
  });
}

const Entry extensions[] = {
    {"urrExplainNoDevice", reinterpret_cast<void*>(ExplainNoDevice{explain_no_device})},
    {"urrProgramSetSubGroupSize",
     reinterpret_cast<void*>(ProgramSetSubGroupSize{set_sub_group_size})},
    {"urrOfferTranslation", reinterpret_cast<void*>(OfferTranslation{offer_translation})},
    {"urrReserveAddresses", reinterpret_cast<void*>(ReserveAddresses{reserve})},
    {"urrPlaceNextAllocation", reinterpret_cast<void*>(PlaceNextAllocation{place_next_allocation})},
};

}  // namespace

void* dispatch_tables[slot_count];

}  // namespace urr::adapters

#define URR_EXPORT_TABLE(name, slots)                                                         \
  URR_EXPORT ur_result_t urGet##name##ProcAddrTable(ur_api_version_t version, void** table) { \
    return urr::adapters::copy_table(#name, version, table);                                  \
  }
URR_TABLES(URR_EXPORT_TABLE)

// NOLINTNEXTLINE(readability-identifier-naming): named like the functions that it returns.
URR_EXPORT void* urrGetFunction(const char* name) {
  using namespace urr::adapters;
  for (const auto list : {std::span<const Entry>(entries), std::span<const Entry>(extensions)}) {
    for (const Entry& entry : list) {
      if (name && std::string_view(name) == entry.name) return entry.function;
    }
  }
  return nullptr;
}
