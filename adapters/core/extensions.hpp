// How to call an adapter without the UR loader, and what it offers beyond UR.
//
// Open the library, look up `urrGetFunction` with dlsym, and get everything else from it.
// A `Result` is a ur_result_t; after a failure, urAdapterGetLastError gives the reason.
#pragma once

#include <cstddef>
#include <cstdint>

namespace urr::adapters {

using Result = std::uint32_t;

/// "urrGetFunction". Returns the `ur*` function of that name with its oneAPI 2025.3 signature, or
/// one of the functions below. Returns null for a function that the adapter does not implement.
using GetFunction = void* (*)(const char* name);

/// "urrExplainNoDevice". Says why the adapter found no device, and what would help. The text is
/// empty if it found one, and lasts as long as the process.
using ExplainNoDevice = const char* (*)();

/// "urrProgramSetSubGroupSize". Makes a kernel of a SPIR-V program run with this sub-group size,
/// unless the kernel itself requires one. Call it before the program is built or linked.
/// Fails with UR_RESULT_ERROR_UNSUPPORTED_FEATURE, and sets no size, if a device of the program
/// lacks that size.
///
/// `by_row` holds for the whole program, even if the call fails. It says that each row of a
/// work-group starts a new sub-group, as on Intel's CPU device. Only translated kernels heed it.
using ProgramSetSubGroupSize = Result (*)(void* program, const char* kernel, std::uint32_t size,
                                          bool by_row);

/// "urrOfferTranslation". Offers a bundle that urr-translate made from the program which this
/// thread builds or links next. Of several, a device takes the one for the latest architecture
/// that it can run; with none, it translates. The bytes must last until null takes all offers back.
using OfferTranslation = void (*)(const void* bundle, std::size_t size);

struct AddressRange {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
};

/// "urrReserveAddresses". Keeps ranges free for PlaceNextAllocation until the process ends. They
/// may overlap, in any order. Call it before the first context is made, since a driver takes
/// addresses of its own then. `reserved`, which may be null, gets one answer per range.
/// Fails with UR_RESULT_ERROR_UNSUPPORTED_FEATURE on a backend that cannot choose addresses.
using ReserveAddresses = Result (*)(const AddressRange* ranges, std::size_t count, bool* reserved);

/// "urrPlaceNextAllocation". Asks that this thread's next USM allocation start at `address`;
/// zero takes the request back. Where that cannot be done the allocation lies elsewhere, so compare
/// the pointer. Shared memory that is placed stays in host memory, where kernels run far slower.
using PlaceNextAllocation = void (*)(std::uint64_t address);

}  // namespace urr::adapters
