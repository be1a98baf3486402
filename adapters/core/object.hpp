// UR handles and their reference counts.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "adapters/core/error.hpp"

namespace urr::adapters {

/// All of the adapter's function tables, laid end to end.
extern void* dispatch_tables[];

/// A handle points here: the UR loader finds the adapter through a handle's first word.
struct Dispatch {
  void* const* tables = dispatch_tables;
};

/// Starts with one reference, and deletes itself with the last.
class Object : public Dispatch {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }
  std::uint32_t references() const { return references_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint32_t> references_ = 1;
};

template <class Self, class UrHandle>
class Handle : public Object {
 public:
  static Self& from(UrHandle handle) {
    require(handle != nullptr, UR_RESULT_ERROR_INVALID_NULL_HANDLE, "a required handle is null");
    return *static_cast<Self*>(reinterpret_cast<Dispatch*>(handle));
  }
  static ur_result_t retain_handle(UrHandle handle) {
    return guarded([&] { from(handle).retain(); });
  }
  static ur_result_t release_handle(UrHandle handle) {
    return guarded([&] { from(handle).release(); });
  }

  UrHandle handle() { return reinterpret_cast<UrHandle>(static_cast<Dispatch*>(this)); }

 private:
  Handle() = default;
  friend Self;
};

/// Owns one reference, or none.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(T* object) : object_(object) {
    if (object_) object_->retain();
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->release();
  }

  template <class... Arguments>
  static Ref make(Arguments&&... arguments) {
    Ref made;
    made.object_ = new T(std::forward<Arguments>(arguments)...);
    return made;
  }

  /// Passes the reference to the caller of a UR function.
  auto hand_over() { return std::exchange(object_, nullptr)->handle(); }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

}  // namespace urr::adapters
