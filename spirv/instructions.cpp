#include "spirv/instructions.hpp"

namespace urr::spirv {

using Kind = Term::Kind;

std::optional<TermId> arithmetic(const Module& module, Terms& terms, const Instruction& in,
                                 const std::function<TermId(Id)>& term) {
  const auto number = [&](Id id, bool is_signed) {
    return terms.read_as(term(id), module.type_of(id).size, is_signed);
  };
  const auto binary = [&](Kind kind, bool is_signed, std::size_t first = 0) {
    return terms.make(kind, number(in[first], is_signed), number(in[first + 1], is_signed));
  };
  const auto less = [&](Kind kind, bool is_swapped) {
    return terms.make(kind, number(in[is_swapped ? 1 : 0], true),
                      number(in[is_swapped ? 0 : 1], true));
  };
  const auto power = [&] {
    const std::int64_t bits = terms[term(in[1])].value;
    const bool is_fixed = terms.is_constant(term(in[1])) && bits >= 0 && bits < 62;
    return is_fixed ? terms.constant(std::int64_t{1} << bits)
                    : terms.make(Kind::power_of_two, number(in[1], false));
  };
  switch (in.op) {
    case Op::u_convert:
    case Op::s_convert:
      if (module.type(in.type).size < module.type_of(in[0]).size) return term(in[0]);
      return number(in[0], in.op == Op::s_convert);
    case Op::s_negate: return terms.subtract(0, term(in[0]));
    case Op::i_add: return terms.add(term(in[0]), term(in[1]));
    case Op::i_sub: return terms.subtract(term(in[0]), term(in[1]));
    case Op::i_mul: return terms.multiply(term(in[0]), term(in[1]));
    case Op::u_div:
    case Op::s_div: return binary(Kind::divide, in.op == Op::s_div);
    case Op::u_mod:
    case Op::s_rem: return binary(Kind::remainder, in.op == Op::s_rem);
    case Op::shift_left: return terms.multiply(term(in[0]), power());
    case Op::shift_right_logical: return terms.make(Kind::divide, number(in[0], false), power());
    case Op::shift_right_arithmetic:
      return terms.make(Kind::divide, number(in[0], true), power(), 0, 1);
    case Op::bitwise_and: return terms.mask(term(in[0]), term(in[1]));
    case Op::bitwise_or: return terms.make(Kind::bitwise_or, term(in[0]), term(in[1]));
    case Op::bitwise_xor:
      if (term(in[1]) != terms.constant(-1)) return std::nullopt;
      [[fallthrough]];
    case Op::bitwise_not: return terms.subtract(terms.constant(-1), term(in[0]));
    case Op::logical_not: return terms.negate(term(in[0]));
    case Op::logical_not_equal:
      return terms.select(term(in[1]), terms.negate(term(in[0])), term(in[0]));
    case Op::logical_and: return terms.make(Kind::both, term(in[0]), term(in[1]));
    case Op::logical_or: return terms.make(Kind::either, term(in[0]), term(in[1]));
    case Op::ptr_equal:
    case Op::i_equal: return binary(Kind::equal, true);
    case Op::ptr_not_equal:
    case Op::i_not_equal: return terms.negate(binary(Kind::equal, true));
    case Op::u_less: return less(Kind::less_unsigned, false);
    case Op::s_less: return less(Kind::less, false);
    case Op::u_greater: return less(Kind::less_unsigned, true);
    case Op::s_greater: return less(Kind::less, true);
    case Op::u_less_equal: return terms.negate(less(Kind::less_unsigned, true));
    case Op::s_less_equal: return terms.negate(less(Kind::less, true));
    case Op::u_greater_equal: return terms.negate(less(Kind::less_unsigned, false));
    case Op::s_greater_equal: return terms.negate(less(Kind::less, false));
    case Op::ext_inst: break;
    default: return std::nullopt;
  }
  if (module.name(in[0]) != "OpenCL.std") return std::nullopt;
  const auto function = static_cast<OpenClOp>(in[1]);
  if (function < OpenClOp::s_max || function > OpenClOp::u_min) return std::nullopt;
  return binary(function < OpenClOp::s_min ? Kind::maximum : Kind::minimum,
                function == OpenClOp::s_max || function == OpenClOp::s_min, 2);
}

Use::Mode effect_of(const Instruction& in) {
  if (in.op == Op::image_write || in.op == Op::subgroup_block_write ||
      in.op == Op::cooperative_matrix_store || in.op == Op::joint_matrix_store) {
    return Use::Mode::write;
  }
  if (in.op == Op::ext_inst) {
    const auto function = static_cast<OpenClOp>(in[1]);
    const bool reads = function == OpenClOp::vloadn || function == OpenClOp::vload_half ||
                       function == OpenClOp::vload_halfn || function == OpenClOp::vloada_halfn ||
                       function == OpenClOp::printf;
    return reads ? Use::Mode::read : Use::Mode::write;
  }
  const bool reads = (in.op >= Op::image_sample_first && in.op <= Op::image_read) ||
                     in.op == Op::subgroup_block_read || in.op == Op::subgroup_image_block_read ||
                     in.op == Op::cooperative_matrix_load || in.op == Op::joint_matrix_load;
  return reads ? Use::Mode::read : Use::Mode::perhaps_write;
}

}  // namespace urr::spirv
