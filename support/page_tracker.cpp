#include "support/page_tracker.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string_view>

#include "support/fast_paths.hpp"

namespace urr {
namespace {

// The kernel's interface, which the headers of the oldest supported systems lack.
constexpr int user_mode_only = 1;
constexpr std::uint64_t protect_unpopulated = 1U << 13;
constexpr std::uint64_t protect_asynchronously = 1U << 15;
constexpr std::uint64_t page_is_written = 1U << 1;
constexpr std::uint64_t protect_matching = 1U << 0;
constexpr std::uint64_t fail_if_untracked = 1U << 1;

struct PageRun {
  std::uint64_t begin, end, categories;
};
struct ScanRequest {
  std::uint64_t size, flags, begin, end, walk_end, runs, run_count, max_pages;
  std::uint64_t inverted_categories, required_categories, any_categories, returned_categories;
};
constexpr unsigned long scan_pages = _IOWR('f', 16, ScanRequest);

}  // namespace

bool PageTracker::is_wanted_for(std::uint64_t size) {
  // Less is compared faster than the kernel can be asked about it.
  constexpr std::uint64_t smallest = 256 << 10;
  if (size < page_size) return false;
  const char* variable = std::getenv("URR_PAGE_TRACKING");
  const std::string_view setting = variable != nullptr ? variable : "";
  if (setting == "off") return false;
  return setting == "all" || takes_fast_path(FastPath::pages, size >= smallest);
}

std::unique_ptr<PageTracker> PageTracker::create() {
  auto tracker = std::make_unique<PageTracker>();
  tracker->faults_ =
      Descriptor(static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | user_mode_only)));
  tracker->page_map_ = Descriptor(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  uffdio_api handshake{.api = UFFD_API, .features = protect_unpopulated | protect_asynchronously};
  if (!tracker->page_map_ || ioctl(tracker->faults_.get(), UFFDIO_API, &handshake) != 0) {
    return nullptr;
  }
  return tracker;
}

bool PageTracker::watch(Range pages) {
  uffdio_register registration{.range = {pages.begin, pages.size()},
                               .mode = UFFDIO_REGISTER_MODE_WP};
  if (ioctl(faults_.get(), UFFDIO_REGISTER, &registration) != 0) return false;
  uffdio_writeprotect protection{.range = registration.range, .mode = UFFDIO_WRITEPROTECT_MODE_WP};
  if (ioctl(faults_.get(), UFFDIO_WRITEPROTECT, &protection) == 0) return true;
  forget(pages);
  return false;
}

void PageTracker::forget(Range pages) {
  uffdio_range range{pages.begin, pages.size()};
  ioctl(faults_.get(), UFFDIO_UNREGISTER, &range);
}

std::optional<Ranges> PageTracker::take_written(Range pages) {
  Ranges written;
  std::array<PageRun, 256> runs;
  while (!pages.empty()) {
    ScanRequest request{.size = sizeof request,
                        .flags = protect_matching | fail_if_untracked,
                        .begin = pages.begin,
                        .end = pages.end,
                        .runs = address_of(runs.data()),
                        .run_count = runs.size(),
                        .required_categories = page_is_written,
                        .returned_categories = page_is_written};
    const int found = ioctl(page_map_.get(), scan_pages, &request);
    if (found < 0 || request.walk_end <= pages.begin) return std::nullopt;
    for (const PageRun& run : std::span(runs).first(found)) written.append({run.begin, run.end});
    pages.begin = request.walk_end;
  }
  return written;
}

}  // namespace urr
