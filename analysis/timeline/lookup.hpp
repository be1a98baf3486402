// What a timeline leaves in the file: arguments, the histories of objects, and memory contents.
#pragma once

#include "analysis/timeline/timeline.hpp"

namespace urr::timeline {

class Batch;

/// A UR object or a USM allocation, under the name that "urr dump" gives it.
struct Object {
  /// Nothing for an allocation.
  std::optional<schema::HandleType> type;
  std::uint64_t number = 0;

  std::string name() const;
  /// Takes a name such as "queue#2" or "usm#3".
  static std::optional<Object> parse(std::string_view name);
  bool operator==(const Object&) const = default;
};

/// Plain text, parts of which name objects.
struct Text {
  struct Piece {
    std::string text;
    std::optional<Object> object;
  };
  std::vector<Piece> pieces;

  std::string plain() const;
};

struct Argument {
  std::string name;
  Text value;
};

struct Description {
  std::vector<Argument> arguments;
  /// "never returned", or the name of a ur_result_t.
  std::string result;
  /// For a launch: "1024 x 768, in groups of 16 x 16".
  std::string ranges;
};

/// A stretch of memory of which some or all bytes were recorded.
struct Payload {
  struct Page {
    std::vector<std::byte> bytes;
    std::vector<bool> is_known;
  };

  std::string title;
  /// Offsets in the allocation or buffer, or from the first byte of ordinary host memory.
  Range range;
  /// The length of a row in bytes, or else in elements, if the call suggests one.
  std::uint64_t pitch = 0;
  std::uint64_t row_elements = 0;
  /// Reads a part of `range`. Throws Error.
  std::function<Page(Range)> read;
};

/// Reads single calls again. It and its payloads serve one thread. Every method throws
/// trace::Damaged if the file has changed since it was loaded.
class Lookup {
 public:
  explicit Lookup(std::shared_ptr<const Timeline> timeline);
  Lookup(const Lookup&) = delete;
  Lookup& operator=(const Lookup&) = delete;
  ~Lookup();

  Description describe(CallId call);
  /// What the arguments of a launch's kernel were set to.
  std::vector<Argument> kernel_arguments(CallId launch);
  /// The binary that a call loads, the host memory that it reads, and the results recorded for it.
  std::vector<Payload> payloads(CallId call);

 private:
  const Batch& batch(std::size_t index);
  Bytes buffer_of(CallId call);

  std::shared_ptr<const Timeline> timeline_;
  /// The last used comes first.
  std::vector<std::unique_ptr<Batch>> cache_;
};

/// The call that made an object or first named it; none if the trace has no such object.
CallId birth_of(const Timeline& timeline, Object object);

/// A command must finish before another starts, or before a wait on the host returns.
struct Dependency {
  std::uint32_t before;
  std::uint32_t after : 31;
  /// Otherwise it follows from the queue's order, or from a barrier.
  std::uint32_t is_by_event : 1;
};

/// All direct dependencies, in the order of `after`. It reads the file, on any thread. This would
/// be a third of the time of loading, and the first picture does not need it.
std::vector<Dependency> find_dependencies(const Timeline& timeline,
                                          const std::stop_token& stop = {});
/// Those of them that lead to or from one call.
std::vector<Dependency> dependencies_of(std::span<const Dependency> all, CallId call);

/// These two read the file, on any thread, and return the numbers of calls. A history has the calls
/// that name the object, and the launches that have it for an argument.
std::vector<std::uint32_t> history_of(const Timeline& timeline, Object object,
                                      const std::stop_token& stop = {});
std::vector<std::uint32_t> search_arguments(const Timeline& timeline, std::string_view text,
                                            const std::stop_token& stop = {});

}  // namespace urr::timeline
