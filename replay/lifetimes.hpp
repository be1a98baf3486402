#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "schema/launch_forms.hpp"
#include "trace/records.hpp"

namespace urr::replay {

/// Which recorded objects still exist, so that a driver is never handed one that it has freed. An
/// object exists while the program holds it or one that was made in it: a query may hand out a
/// queue's context, or a kernel's program, again.
class Lifetimes {
 public:
  /// Throws Unsupported if the call uses an object that is gone. Otherwise notes what it does.
  void follow(const trace::Call& call);
  void require(schema::HandleType type, Handle recorded) const;

 private:
  struct Object {
    schema::HandleType type{};
    std::int64_t references = 1;
    std::int64_t children = 0;
    std::shared_ptr<Object> parent;
    CallId ended_by{};
    /// A kernel does not keep its buffers and samplers alive.
    std::map<std::uint64_t, std::shared_ptr<Object>> arguments;
  };
  using Pointer = std::shared_ptr<Object>;

  const Pointer& find(schema::HandleType type, Handle recorded) const;
  void require_inputs(const schema::Record& record) const;
  void add_outputs(const schema::Record& call);
  void set_argument(Object& kernel, const schema::ArgumentSetting& setting) const;
  void require_arguments(Handle kernel, const schema::Record& launch) const;
  static void require(const Object* object);
  static void release(Object* object, CallId call);

  std::array<std::unordered_map<Handle, Pointer>, schema::handle_type_count> objects_;
};

}  // namespace urr::replay
