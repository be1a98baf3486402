// Turns OpenCL's printf into C's, which is what GPU drivers print: a vector conversion becomes
// one conversion for each component, and every argument is promoted and laid out in a buffer.

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Module.h>

#include "adapters/translate/compiler/builtins.hpp"
#include "adapters/translate/compiler/target.hpp"

namespace urr::translate {
namespace {

using llvm::StringRef;
using llvm::Value;

/// CUDA's printf ignores the arguments after these.
constexpr std::size_t max_arguments = 32;

class Printer {
 public:
  explicit Printer(const BuiltinCall& call) : call_(call), builder_(call.builder) {}

  void add_text(StringRef text) { format_ += text; }

  /// `prefix` is the flags, width and precision, with any `*` already given to add_argument.
  void add_conversion(StringRef prefix, StringRef length, char letter, Value* value) {
    llvm::Type* type = value->getType();
    std::string conversion = "%" + prefix.str();
    if (type->isIntegerTy() && StringRef("diouxX").contains(letter)) {
      const bool is_signed = letter == 'd' || letter == 'i';
      const unsigned asked = length == "hh"                     ? 8
                             : length == "h"                    ? 16
                             : length == "hl" || length.empty() ? 32
                                                                : 64;
      value = builder_.CreateIntCast(value, builder_.getIntNTy(asked), is_signed);
      value = builder_.CreateIntCast(value, builder_.getIntNTy(std::max(asked, 32U)), is_signed);
      if (asked == 64) conversion += "ll";
    }
    format_ += conversion + letter;
    add_argument(value);
    // Room is kept for a width and a precision, which must stay with their conversion.
    if (arguments_.size() + 3 > max_arguments) flush();
  }

  void add_argument(Value* value) {
    llvm::Type* type = value->getType();
    if (type->isFloatingPointTy()) {
      value = builder_.CreateFPCast(value, builder_.getDoubleTy());
    } else if (type->isIntegerTy() && type->getIntegerBitWidth() < 32) {
      value = builder_.CreateIntCast(value, builder_.getInt32Ty(), !type->isIntegerTy(1));
    }
    arguments_.push_back(value);
  }

  /// Prints what was added. Returns zero if all printing so far has worked.
  Value* flush() {
    if (format_.empty()) return status_;
    Value* text = builder_.CreateGlobalString(format_, "format", global_space);
    format_.clear();
    return print(builder_.CreateAddrSpaceCast(text, builder_.getPtrTy(flat_space)));
  }

  Value* print(Value* format) {
    Value* buffer = llvm::ConstantPointerNull::get(builder_.getPtrTy(flat_space));
    if (!arguments_.empty()) {
      llvm::SmallVector<llvm::Type*> types;
      for (const Value* argument : arguments_) types.push_back(argument->getType());
      auto* layout = llvm::StructType::get(builder_.getContext(), types);
      llvm::BasicBlock& start = builder_.GetInsertBlock()->getParent()->getEntryBlock();
      llvm::AllocaInst* slots = llvm::IRBuilder<>(&start, start.begin()).CreateAlloca(layout);
      slots->setAlignment(llvm::Align(8));
      for (unsigned i = 0; i < arguments_.size(); ++i) {
        builder_.CreateStore(arguments_[i], builder_.CreateStructGEP(layout, slots, i));
      }
      buffer = builder_.CreateAddrSpaceCast(slots, buffer->getType());
      arguments_.clear();
    }
    status_ = builder_.CreateOr(
        call_.library.call(builder_, "print", {format, buffer}, builder_.getInt32Ty()), status_);
    return status_;
  }

 private:
  const BuiltinCall& call_;
  llvm::IRBuilder<>& builder_;
  std::string format_;
  llvm::SmallVector<Value*> arguments_;
  Value* status_ = builder_.getInt32(0);
};

StringRef take_any_of(StringRef& text, StringRef characters) {
  const StringRef taken = text.take_front(text.find_first_not_of(characters));
  text = text.drop_front(taken.size());
  return taken;
}

}  // namespace

Value* lower_printf(BuiltinCall& call) {
  if (call.arguments.empty() || !call.result->isIntegerTy(32)) return nullptr;
  llvm::ArrayRef<Value*> values = llvm::ArrayRef(call.arguments).drop_front();
  Printer printer(call);
  StringRef format;
  if (!llvm::getConstantStringInfo(call.arguments[0]->stripPointerCasts(), format)) {
    // Unoptimised SYCL passes the format through a function. Scalars need no new format.
    if (values.size() > max_arguments) return nullptr;
    for (Value* value : values) {
      if (value->getType()->isVectorTy()) return nullptr;
      printer.add_argument(value);
    }
    return printer.print(call.arguments[0]);
  }

  while (!format.empty()) {
    const StringRef text = format.take_front(format.find('%'));
    printer.add_text(text);
    format = format.drop_front(text.size());
    if (format.consume_front("%%")) {
      printer.add_text("%%");
    } else if (format.consume_front("%")) {
      const StringRef prefix = take_any_of(format, "-+ #0123456789.*");
      if (format.consume_front("v")) take_any_of(format, "0123456789");
      const StringRef length = take_any_of(format, "hljzt");
      const std::size_t stars = prefix.count('*');
      // Too few arguments are undefined; the text so far is printed.
      if (format.empty() || values.size() <= stars) break;
      Value* value = values[stars];
      const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
      for (unsigned i = 0; i < (vector == nullptr ? 1 : vector->getNumElements()); ++i) {
        if (i > 0) printer.add_text(",");
        for (Value* star : values.take_front(stars)) printer.add_argument(star);
        printer.add_conversion(
            prefix, length, format.front(),
            vector == nullptr ? value : call.builder.CreateExtractElement(value, i));
      }
      values = values.drop_front(stars + 1);
      format = format.drop_front();
    }
  }
  return printer.flush();
}

}  // namespace urr::translate
