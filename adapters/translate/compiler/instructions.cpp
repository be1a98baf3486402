// The builtins that become a few instructions: conversions, vector loads and stores, selections,
// shuffles and wide integer arithmetic. Malformed operands leave IR that the verifier refuses.

#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/Module.h>

#include "adapters/translate/compiler/builtins.hpp"

namespace urr::translate {
namespace {

using llvm::StringRef;
using llvm::Type;
using llvm::Value;

// SPIR-V's FPRoundingMode.
enum RoundingMode { to_nearest_even, toward_zero, toward_positive, toward_negative };

unsigned width_of(const Type* type) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return vector == nullptr ? 1 : vector->getNumElements();
}

llvm::Align component_alignment(const Type* type) {
  return llvm::Align(type->getScalarSizeInBits() / 8);
}

RoundingMode rounding_of(const BuiltinCall& call, RoundingMode otherwise) {
  return llvm::StringSwitch<RoundingMode>(call.modifiers)
      .EndsWith("rte", to_nearest_even)
      .EndsWith("rtz", toward_zero)
      .EndsWith("rtp", toward_positive)
      .EndsWith("rtn", toward_negative)
      .Default(otherwise);
}

/// Out of range, the plain conversion is undefined, so it may as well saturate too.
Value* float_to_integer(BuiltinCall& call) {
  Value* x = call.arguments[0];
  if (const RoundingMode mode = rounding_of(call, toward_zero); mode != toward_zero) {
    x = call.builder.CreateUnaryIntrinsic(mode == to_nearest_even   ? llvm::Intrinsic::rint
                                          : mode == toward_positive ? llvm::Intrinsic::ceil
                                                                    : llvm::Intrinsic::floor,
                                          x);
  }
  return call.builder.CreateIntrinsic(
      call.name == "ConvertFToS" ? llvm::Intrinsic::fptosi_sat : llvm::Intrinsic::fptoui_sat,
      {call.result, x->getType()}, {x});
}

Value* round_to(const BuiltinCall& call, StringRef function, Value* wide, Value* mode, Type* type) {
  return call.library.call(call.builder, function, {llvm::Constant::getNullValue(type), wide, mode},
                           type);
}

Value* narrow_float(const BuiltinCall& call, Value* x, Value* mode, Type* type) {
  auto& builder = call.builder;
  if (mode == builder.getInt32(to_nearest_even)) return builder.CreateFPCast(x, type);
  Value* wide = builder.CreateFPCast(x, x->getType()->getWithNewType(builder.getDoubleTy()));
  return round_to(call, "round_float", wide, mode, type);
}

Value* float_to_float(BuiltinCall& call) {
  return narrow_float(call, call.arguments[0],
                      call.builder.getInt32(rounding_of(call, to_nearest_even)), call.result);
}

Value* integer_to_float(BuiltinCall& call) {
  auto& builder = call.builder;
  const bool is_signed = call.name == "ConvertSToF";
  const RoundingMode mode = rounding_of(call, to_nearest_even);
  Value* x = call.arguments[0];
  if (mode == to_nearest_even) {
    return is_signed ? builder.CreateSIToFP(x, call.result) : builder.CreateUIToFP(x, call.result);
  }
  return round_to(call, is_signed ? "round_signed" : "round_unsigned",
                  builder.CreateIntCast(x, x->getType()->getWithNewBitWidth(64), is_signed),
                  builder.getInt32(mode), call.result);
}

Value* saturate(llvm::IRBuilder<>& builder, Value* x, bool from_signed, Type* to, bool to_signed) {
  const unsigned from_bits = x->getType()->getScalarSizeInBits();
  const unsigned to_bits = to->getScalarSizeInBits();
  const auto bound = [&](llvm::Intrinsic::ID id, const llvm::APInt& limit) {
    x = builder.CreateBinaryIntrinsic(id, x, llvm::ConstantInt::get(x->getType(), limit));
  };
  if (from_signed && !to_signed) {
    bound(llvm::Intrinsic::smax, llvm::APInt::getZero(from_bits));
  } else if (from_signed && to_bits < from_bits) {
    bound(llvm::Intrinsic::smax, llvm::APInt::getSignedMinValue(to_bits).sext(from_bits));
  }
  if (to_bits - to_signed < from_bits - from_signed) {
    bound(from_signed ? llvm::Intrinsic::smin : llvm::Intrinsic::umin,
          llvm::APInt::getLowBitsSet(from_bits, to_bits - to_signed));
  }
  return builder.CreateIntCast(x, to, from_signed);
}

Value* integer_to_integer(BuiltinCall& call) {
  const bool from_signed = call.name == "SConvert" || call.name == "SatConvertSToU";
  const bool to_signed = call.name == "SConvert" || call.name == "SatConvertUToS";
  if (!call.name.starts_with("Sat") && !call.modifiers.contains("sat")) {
    return call.builder.CreateIntCast(call.arguments[0], call.result, from_signed);
  }
  return saturate(call.builder, call.arguments[0], from_signed, call.result, to_signed);
}

/// Where vector number `index` lies. The aligned forms give 3 components the room of 4.
Value* vector_address(const BuiltinCall& call, Type* type, Value* index, Value* base) {
  const bool padded = call.name.contains("a_half") && width_of(type) == 3;
  Type* stride = llvm::ArrayType::get(type->getScalarType(), padded ? 4 : width_of(type));
  return call.builder.CreateGEP(stride, base, index);
}

Value* load_vector(BuiltinCall& call) {
  auto& builder = call.builder;
  Type* stored =
      call.name.contains("half") ? call.result->getWithNewType(builder.getHalfTy()) : call.result;
  Value* address = vector_address(call, stored, call.arguments[0], call.arguments[1]);
  Value* loaded = builder.CreateAlignedLoad(stored, address, component_alignment(stored));
  return stored == call.result ? loaded : builder.CreateFPExt(loaded, call.result);
}

Value* store_vector(BuiltinCall& call) {
  auto& builder = call.builder;
  Value* data = call.arguments[0];
  if (call.name.contains("half")) {
    Value* mode = call.arguments.size() > 3 ? call.arguments[3] : builder.getInt32(to_nearest_even);
    data = narrow_float(call, data, mode, data->getType()->getWithNewType(builder.getHalfTy()));
    if (data == nullptr) return nullptr;
  }
  Value* address = vector_address(call, data->getType(), call.arguments[1], call.arguments[2]);
  return builder.CreateAlignedStore(data, address, component_alignment(data->getType()));
}

/// Component i of each work-item's value lies in row i of a block that is a sub-group wide.
Value* block_address(const BuiltinCall& call, Type* component, unsigned i) {
  auto& builder = call.builder;
  Type* id = builder.getInt32Ty();
  Value* rank = call.library.call(builder, "BuiltInSubgroupLocalInvocationId", {}, id);
  Value* width = call.library.call(builder, "BuiltInSubgroupMaxSize", {}, id);
  return builder.CreateGEP(component, call.arguments[0],
                           builder.CreateAdd(rank, builder.CreateMul(width, builder.getInt32(i))));
}

Value* read_block(BuiltinCall& call) {
  Type* component = call.result->getScalarType();
  Value* result = llvm::PoisonValue::get(call.result);
  for (unsigned i = 0; i < width_of(call.result); ++i) {
    Value* part = call.builder.CreateLoad(component, block_address(call, component, i));
    result = call.result->isVectorTy() ? call.builder.CreateInsertElement(result, part, i) : part;
  }
  return result;
}

Value* write_block(BuiltinCall& call) {
  Value* data = call.arguments[1];
  for (unsigned i = 0; i < width_of(data->getType()); ++i) {
    Value* part = data->getType()->isVectorTy() ? call.builder.CreateExtractElement(data, i) : data;
    call.builder.CreateStore(part, block_address(call, part->getType(), i));
  }
  return data;
}

/// Pointers are untyped, so only the mangled name tells the element: iPU3AS3Dv4_f...
Value* copy_group(BuiltinCall& call) {
  StringRef type = call.mangled_parameters.split("PU3AS").second;
  const bool to_local = type.starts_with("3");
  type = type.substr(1).ltrim("VKr");
  unsigned width = 1;
  if (type.consume_front("Dv") && (type.consumeInteger(10, width) || !type.consume_front("_"))) {
    return nullptr;
  }
  const unsigned component = llvm::StringSwitch<unsigned>(type.take_front())
                                 .Cases("a", "b", "c", "h", 1)
                                 .Cases("s", "t", "D", 2)
                                 .Cases("i", "j", "f", 4)
                                 .Cases("l", "m", "d", 8)
                                 .Default(0);
  if (component == 0) return nullptr;
  auto& builder = call.builder;
  const auto& given = call.arguments;
  Value* size = builder.getInt64(component * llvm::PowerOf2Ceil(width));
  const Value* done = call.library.call(
      builder, "copy_elements",
      {given[0], given[1], given[2], given[3], given[4], size, builder.getInt1(to_local)},
      builder.getVoidTy());
  return done == nullptr ? nullptr : given[5];
}

Value* ignore_hint(BuiltinCall& call) {
  return call.arguments[0];
}

Value* select(BuiltinCall& call) {
  auto& builder = call.builder;
  Value* condition = call.arguments[2];
  Value* chosen = call.result->isVectorTy() ? builder.CreateIsNeg(condition)
                                            : builder.CreateIsNotNull(condition);
  return builder.CreateSelect(chosen, call.arguments[1], call.arguments[0]);
}

Value* select_bits(BuiltinCall& call) {
  auto& builder = call.builder;
  Type* bits = call.result->getWithNewType(builder.getIntNTy(call.result->getScalarSizeInBits()));
  Value* a = builder.CreateBitCast(call.arguments[0], bits);
  Value* b = builder.CreateBitCast(call.arguments[1], bits);
  Value* mask = builder.CreateBitCast(call.arguments[2], bits);
  return builder.CreateBitCast(
      builder.CreateXor(a, builder.CreateAnd(builder.CreateXor(a, b), mask)), call.result);
}

Value* shuffle(BuiltinCall& call) {
  auto& builder = call.builder;
  Value* source = call.arguments[0];
  if (call.name == "shuffle2") {
    const auto both = llvm::seq<int>(0, 2 * width_of(source->getType()));
    source = builder.CreateShuffleVector(source, call.arguments[1], llvm::to_vector(both));
  }
  Value* mask = builder.CreateAnd(call.arguments.back(), width_of(source->getType()) - 1);
  Value* result = llvm::PoisonValue::get(call.result);
  for (unsigned i = 0; i < width_of(call.result); ++i) {
    Value* index = builder.CreateExtractElement(mask, i);
    result = builder.CreateInsertElement(result, builder.CreateExtractElement(source, index), i);
  }
  return result;
}

Value* any_or_all(BuiltinCall& call) {
  auto& builder = call.builder;
  Value* truths = builder.CreateIsNotNull(call.arguments[0]);
  Value* answer = nullptr;
  for (unsigned i = 0; i < width_of(truths->getType()); ++i) {
    Value* part =
        truths->getType()->isVectorTy() ? builder.CreateExtractElement(truths, i) : truths;
    answer = i == 0               ? part
             : call.name == "Any" ? builder.CreateOr(answer, part)
                                  : builder.CreateAnd(answer, part);
  }
  return builder.CreateZExt(answer, call.result);
}

Value* all_equal(BuiltinCall& call) {
  Type* type = call.arguments[1]->getType();
  if (!type->isVectorTy()) return nullptr;
  Value* each = call.library.call(call.builder, call.name, call.arguments,
                                  type->getWithNewType(call.builder.getInt1Ty()));
  if (each == nullptr) return nullptr;
  call.arguments = {each};
  return any_or_all(call);
}

/// The instructions with a low and a high result, which come back in a struct.
Value* extended_arithmetic(BuiltinCall& call) {
  auto& builder = call.builder;
  Value* x = call.arguments.end()[-2];
  Value* y = call.arguments.back();
  Type* type = x->getType();
  Value* low = nullptr;
  Value* high = nullptr;
  if (call.name == "IAddCarry") {
    low = builder.CreateAdd(x, y);
    high = builder.CreateZExt(builder.CreateICmpULT(low, x), type);
  } else if (call.name == "ISubBorrow") {
    low = builder.CreateSub(x, y);
    high = builder.CreateZExt(builder.CreateICmpULT(x, y), type);
  } else {
    low = builder.CreateMul(x, y);
    high = call.library.call(builder, call.name[0] == 'S' ? "s_mul_hi" : "u_mul_hi", {x, y}, type);
    if (high == nullptr) return nullptr;
  }
  const bool through_pointer = call.result->isVoidTy();
  Value* pair =
      llvm::PoisonValue::get(through_pointer ? llvm::StructType::get(type, type) : call.result);
  pair = builder.CreateInsertValue(builder.CreateInsertValue(pair, low, 0), high, 1);
  return through_pointer ? builder.CreateStore(pair, call.arguments[0]) : pair;
}

Value* integer_dot(BuiltinCall& call) {
  auto& builder = call.builder;
  const bool is_signed = call.name.starts_with("S");
  const auto widen = [&](Value* operand, bool signed_operand) {
    if (!operand->getType()->isVectorTy()) {
      operand = builder.CreateBitCast(operand, llvm::FixedVectorType::get(builder.getInt8Ty(), 4));
    }
    return builder.CreateIntCast(operand, operand->getType()->getWithNewType(call.result),
                                 signed_operand);
  };
  Value* x = widen(call.arguments[0], is_signed);
  Value* y = widen(call.arguments[1], call.name.starts_with("SDot"));
  Value* sum = builder.CreateAddReduce(builder.CreateMul(x, y));
  if (!call.name.ends_with("AccSat")) return sum;
  return builder.CreateBinaryIntrinsic(
      is_signed ? llvm::Intrinsic::sadd_sat : llvm::Intrinsic::uadd_sat, sum, call.arguments[2]);
}

struct Lowering {
  Value* (*function)(BuiltinCall&) = nullptr;
  std::size_t least_arguments = 0;
};

}  // namespace

Value* lower_to_instructions(BuiltinCall& call) {
  const Lowering lowering =
      llvm::StringSwitch<Lowering>(call.name)
          .Cases("ConvertFToS", "ConvertFToU", {float_to_integer, 1})
          .Cases("ConvertSToF", "ConvertUToF", {integer_to_float, 1})
          .Case("FConvert", {float_to_float, 1})
          .Cases("SConvert", "UConvert", "SatConvertSToU", "SatConvertUToS",
                 {integer_to_integer, 1})
          .Cases("vloadn", "vload_half", "vload_halfn", "vloada_halfn", {load_vector, 2})
          .Cases("vstoren", "vstore_half", "vstore_halfn", "vstorea_halfn", {store_vector, 3})
          .Cases("vstore_half_r", "vstore_halfn_r", "vstorea_halfn_r", {store_vector, 4})
          .Case("SubgroupBlockRead", {read_block, 1})
          .Case("SubgroupBlockWrite", {write_block, 2})
          .Case("GroupAsyncCopy", {copy_group, 6})
          .Cases("prefetch", "SubgroupBlockPrefetch", {ignore_hint, 1})
          .Case("select", {select, 3})
          .Case("bitselect", {select_bits, 3})
          .Case("shuffle", {shuffle, 2})
          .Case("shuffle2", {shuffle, 3})
          .Cases("Any", "All", {any_or_all, 1})
          .Case("GroupNonUniformAllEqual", {all_equal, 2})
          .Cases("IAddCarry", "ISubBorrow", "UMulExtended", "SMulExtended",
                 {extended_arithmetic, 2})
          .Cases("SDot", "UDot", "SUDot", {integer_dot, 2})
          .Cases("SDotAccSat", "UDotAccSat", "SUDotAccSat", {integer_dot, 3})
          .Default({});
  if (lowering.function == nullptr || call.arguments.size() < lowering.least_arguments) {
    return nullptr;
  }
  return lowering.function(call);
}

}  // namespace urr::translate
