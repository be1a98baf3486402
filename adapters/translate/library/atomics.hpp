// Atomic instructions. Each is a relaxed operation between the fences that its order asks for.
#pragma once

#include "adapters/translate/library/target.hpp"

namespace urr::device {

/// Puts the fences around the rest of a function.
class Ordering {
 public:
  Ordering(int scope, int semantics) : scope_(scope), semantics_(semantics) {
    if (semantics & any_order & ~acquire) target::fence(scope);
  }
  ~Ordering() {
    if (semantics_ & any_order & ~release) target::fence(scope_);
  }

 private:
  int scope_;
  int semantics_;
};

/// Returns the value that was there.
template <class U>
U compare_exchange(U* place, int scope, U expected, U desired) {
  if constexpr (sizeof(U) < 4) {
    // GPUs swap whole words only.
    const U32 offset = reinterpret_cast<U64>(place) & 3;
    U32* word = reinterpret_cast<U32*>(reinterpret_cast<char*>(place) - offset);
    const U32 shift = 8 * offset;
    U32 seen = *static_cast<volatile U32*>(word);
    while (U(seen >> shift) == expected) {
      const U32 found =
          compare_exchange(word, scope, seen, seen ^ U32(expected ^ desired) << shift);
      if (found == seen) break;
      seen = found;
    }
    return seen >> shift;
  } else if (!target::has_every_atomic(place, scope)) {
    return target::system_compare_exchange(place, expected, desired);
  } else {
    __atomic_compare_exchange_n(place, &expected, desired, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
    return expected;
  }
}

template <class T, class Change>
T update(T* place, int scope, Change change) {
  auto* bits = reinterpret_cast<Unsigned<T>*>(place);
  Unsigned<T> seen = *static_cast<volatile Unsigned<T>*>(bits);
  while (true) {
    const Unsigned<T> wanted = bits_of(T(change(from_bits<T>(seen))));
    // Most contenders for a minimum or a maximum change nothing, and need not queue to say so.
    if (wanted == seen) return from_bits<T>(seen);
    const Unsigned<T> found = compare_exchange(bits, scope, seen, wanted);
    if (found == seen) return from_bits<T>(seen);
    seen = found;
  }
}

template <class T>
T fetch_add(T* place, int scope, T value) {
  if constexpr (sizeof(T) < 4) {
    return update(place, scope, [&](T old) { return old + value; });
  } else if (!target::has_every_atomic(place, scope)) {
    return target::system_fetch_add(place, value);
  } else {
    return __atomic_fetch_add(place, value, __ATOMIC_RELAXED);
  }
}

}  // namespace urr::device

namespace urr::builtins {

// `instruction` is the hardware's form, and `result` the new value in terms of `old` and `value`.
#define URR_ATOMIC(name, T, instruction, result)                                 \
  static T name(T* place, int scope, int semantics, T value) {                   \
    const Ordering ordering(scope, semantics);                                   \
    if constexpr (sizeof(T) >= 4) {                                              \
      if (target::has_every_atomic(place, scope)) {                              \
        return instruction(place, value, __ATOMIC_RELAXED);                      \
      }                                                                          \
    }                                                                            \
    return update(place, scope, [&]([[maybe_unused]] T old) { return result; }); \
  }

template <class U>
struct IntegerAtomics {
  using S = Signed<U>;

  // On a GPU, a volatile access is a relaxed atomic one for the whole system.
  static U AtomicLoad(U* place, int scope, int semantics) {
    const Ordering ordering(scope, semantics);
    return *static_cast<volatile U*>(place);
  }
  static void AtomicStore(U* place, int scope, int semantics, U value) {
    const Ordering ordering(scope, semantics);
    *static_cast<volatile U*>(place) = value;
  }
  static U AtomicCompareExchange(U* place, int scope, int equal, int unequal, U value, U expected) {
    const Ordering ordering(scope, equal | unequal);
    return compare_exchange(place, scope, expected, value);
  }
  static U AtomicCompareExchangeWeak(U* place, int scope, int equal, int unequal, U value,
                                     U expected) {
    return AtomicCompareExchange(place, scope, equal, unequal, value, expected);
  }
  static U AtomicIAdd(U* place, int scope, int semantics, U value) {
    const Ordering ordering(scope, semantics);
    return fetch_add(place, scope, value);
  }
  static U AtomicISub(U* place, int scope, int semantics, U value) {
    return AtomicIAdd(place, scope, semantics, -value);
  }
  static U AtomicIIncrement(U* place, int scope, int semantics) {
    return AtomicIAdd(place, scope, semantics, 1);
  }
  static U AtomicIDecrement(U* place, int scope, int semantics) {
    return AtomicISub(place, scope, semantics, 1);
  }
  URR_ATOMIC(AtomicExchange, U, __atomic_exchange_n, value)
  URR_ATOMIC(AtomicAnd, U, __atomic_fetch_and, (old & value))
  URR_ATOMIC(AtomicOr, U, __atomic_fetch_or, (old | value))
  URR_ATOMIC(AtomicXor, U, __atomic_fetch_xor, (old ^ value))
  URR_ATOMIC(AtomicUMin, U, __atomic_fetch_min, lesser(old, value))
  URR_ATOMIC(AtomicUMax, U, __atomic_fetch_max, greater(old, value))
  URR_ATOMIC(AtomicSMin, S, __atomic_fetch_min, lesser(old, value))
  URR_ATOMIC(AtomicSMax, S, __atomic_fetch_max, greater(old, value))
};
#undef URR_ATOMIC

template struct IntegerAtomics<U8>;
template struct IntegerAtomics<U16>;
template struct IntegerAtomics<U32>;
template struct IntegerAtomics<U64>;

template <class T>
struct FloatAtomics {
  using U = Unsigned<T>;
  using Bits = IntegerAtomics<U>;

  static T AtomicLoad(U* place, int scope, int semantics) {
    return from_bits<T>(Bits::AtomicLoad(place, scope, semantics));
  }
  static void AtomicStore(U* place, int scope, int semantics, T value) {
    Bits::AtomicStore(place, scope, semantics, bits_of(value));
  }
  static T AtomicExchange(U* place, int scope, int semantics, T value) {
    return from_bits<T>(Bits::AtomicExchange(place, scope, semantics, bits_of(value)));
  }
  static T AtomicFAdd(T* place, int scope, int semantics, T value) {
    const Ordering ordering(scope, semantics);
    return fetch_add(place, scope, value);
  }
  static T AtomicFMin(T* place, int scope, int semantics, T value) {
    const Ordering ordering(scope, semantics);
    return update(place, scope, [&](T old) { return __builtin_elementwise_min(old, value); });
  }
  static T AtomicFMax(T* place, int scope, int semantics, T value) {
    const Ordering ordering(scope, semantics);
    return update(place, scope, [&](T old) { return __builtin_elementwise_max(old, value); });
  }
};

template struct FloatAtomics<Half>;
template struct FloatAtomics<float>;
template struct FloatAtomics<double>;

bool AtomicFlagTestAndSet(U32* flag, int scope, int semantics) {
  return IntegerAtomics<U32>::AtomicExchange(flag, scope, semantics, 1) != 0;
}
void AtomicFlagClear(U32* flag, int scope, int semantics) {
  IntegerAtomics<U32>::AtomicStore(flag, scope, semantics, 0);
}

}  // namespace urr::builtins
