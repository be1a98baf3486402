"""The builtins that involve other work-items, and those of Intel's extensions and device library.

The lists follow SPIR-V's BuiltIn table, and its atomic, barrier and group instructions.
"""

from kernels import CODES, INTEGERS, POOL, Kernel, Module, Range, Slot, Type

INT, UINT, ULONG, FLOAT = Type("int"), Type("uint"), Type("ulong"), Type("float")
# Whole sub-groups, a short last one, rows that are no whole sub-groups, and a folded block.
SHAPES = [
    Range((128,), (64,)),
    Range((352,), (352,)),
    Range((150,), (75,)),
    Range((12, 10), (6, 5)),
]
SHAPES += [Range((32, 2, 2), (32, 2, 2)), Range((1, 1, 66), (1, 1, 66)), Range((3, 70), (3, 70))]
# The CPU device has no atomics on half.
HALF_ATOMICS = {"add": "{} + {}", "sub": "{} - {}", "min": "fmin({}, {})", "max": "fmax({}, {})"}
HALF_ATOMICS["exchange"] = "{1}"
SCANS = ["reduce", "scan_inclusive", "scan_exclusive"]


def sub_group_size(size: int) -> str:
    return f"__attribute__((intel_reqd_sub_group_size({size})))" if size else ""


def work_item_kernels() -> list[Kernel]:
    sized = ["global_id", "global_size", "global_offset", "local_id", "local_size", "group_id"]
    sized += ["enqueued_local_size", "num_groups"]
    slots = [Slot(f"get_{f}", ULONG, f"get_{f}({d})") for f in sized for d in range(3)]
    slots.append(Slot("get_global_id", ULONG, "get_global_id(i % 3)"))
    plain = ["work_dim", "global_linear_id", "local_linear_id"]
    slots += [Slot(f"get_{f}", ULONG, f"get_{f}()") for f in plain]
    ranges = [
        *SHAPES,
        Range((4, 6, 4), (2, 3, 2), (5, 1 << 33, 7)),
        Range((2, 1, 256), (1, 1, 128)),
    ]
    kernels = [Kernel("work_items", INT, slots, ranges)]
    large = [Range((2, 70001), (2, 1)), Range((1, 2, 70001), (1, 1, 1))]
    sample = "get_global_linear_id() % 1111 == 5 ? get_global_linear_id() / 1111 : 999"
    kernels.append(Kernel("large_grid", INT, slots, large, index=sample, items=128))
    count = "atomic_inc(slot + i % 4);"
    tally = [Slot("each work-item runs once", UINT, "", before=count)]
    kernels.append(Kernel("large_grid_count", INT, tally, large, items=4))

    queries = ["sub_group_size", "max_sub_group_size", "num_sub_groups", "sub_group_id"]
    queries += ["enqueued_num_sub_groups", "sub_group_local_id"]
    slots = [Slot(f"get_{f}", UINT, f"get_{f}()") for f in queries]
    rank, size = "get_sub_group_local_id()", "get_max_sub_group_size()"
    counts = {"eq": "1", "lt": rank, "le": f"{rank} + 1"}
    counts |= {"ge": f"{size} - {rank}", "gt": f"{size} - {rank} - 1"}
    for relation, count in counts.items():
        name = f"get_sub_group_{relation}_mask"
        slots.append(Slot(name, UINT, f"sub_group_ballot_bit_count({name}())", reference=count))
    for width in [0, 4, 16, 64]:
        kernels.append(Kernel(f"sub_groups_{width}", INT, slots, SHAPES, sub_group_size(width)))
    return kernels


def atomic_slots(t: Type) -> list[Slot]:
    slots = []
    operations = ["add", "sub", "min", "max"] + ([] if t.is_float else ["and", "or", "xor"])
    first, second = ("rint(4 * x)", "rint(4 * y)") if t.is_float else ("a", "b")
    for space, scope, order in [
        ("global", "device", "relaxed"),
        ("global", "all_svm_devices", "seq_cst"),
        ("local", "work_group", "acq_rel"),
    ]:
        atomic = f"volatile {space} atomic_{t}*"
        own = "slot + i" if space == "global" else f"(local {t}*)shared + get_local_id(0)"
        where = f"memory_scope_{scope}"
        how = f"memory_order_{order}, {where}"
        start = f"{atomic} p = ({atomic})({own});"
        start += f"atomic_store_explicit(p, {first}, memory_order_release, {where});"
        now = f"atomic_load_explicit(p, memory_order_acquire, {where})"
        for name in [f"fetch_{operation}" for operation in operations] + ["exchange"]:
            change = f"{start} const {t} old = atomic_{name}_explicit(p, {second}, {how});"
            slots.append(Slot(f"atomic_{name}", t, f"({t})2 * old + {now}", before=change))
            if t.scalar == "half":
                result = HALF_ATOMICS[name.removeprefix("fetch_")].format(first, second)
                slots[-1].emulation = f"slot[i] = 2 * {first} + ({result});"
        if not t.is_float:
            swap = f"{start} {t} seen = i % 2 ? a : b; atomic_compare_exchange_strong_explicit("
            swap += f"p, &seen, c, memory_order_{order}, memory_order_relaxed, {where});"
            slots.append(Slot("atomic_compare_exchange", t, f"2 * seen + {now}", before=swap))
        for name in operations if space == "global" else []:
            value = f"({t})(i % 5)" if t.is_float else "a"
            race = f"atomic_fetch_{name}_explicit(({atomic})slot + i % 3, {value}, {how});"
            slots.append(Slot(f"atomic_fetch_{name}", t, "", before=race, any_zero=True))
            if t.scalar == "half":
                step = HALF_ATOMICS[name].format("slot[i]", "(half)(n % 5)")
                slots[
                    -1
                ].emulation = f"for (int n = i; i < 3 && n < {POOL}; n += 3) slot[i] = {step};"
    if t == UINT:
        flag = "volatile global atomic_flag* p = (volatile global atomic_flag*)(slot + i);"
        flag += "atomic_flag_test_and_set(p); if (i % 2) atomic_flag_clear(p);"
        slots += [
            Slot("atomic_inc", t, "", before="atomic_inc(slot + i % 3);"),
            Slot("atomic_dec", t, "", before="atomic_dec(slot + i % 3);"),
            Slot("atomic_flag", t, "atomic_flag_test_and_set(p)", before=flag),
        ]
    return slots


def group_slots(t: Type) -> list[Slot]:
    # Floats are small whole numbers, whose sums and products are exact in any order.
    value = "rint(2 * x) - 4" if t.is_float else "a"
    factor = f"({t})(i % 13 ? (x < 2 ? -1 : 1) : 2)" if t.is_float else f"({t})(a | 1)"
    slots = []
    for scan in SCANS:
        for operation in ["add", "min", "max"]:
            for group in ["sub_group"] + (["work_group"] if t.bits >= 32 else []):
                name = f"{group}_{scan}_{operation}"
                slots.append(Slot(name, t, f"{name}({value})", any_zero=True))
    for operation in ["add", "mul", "min", "max"] + ([] if t.is_float else ["and", "or", "xor"]):
        operand = factor if operation == "mul" else value
        for scan in SCANS:
            name = f"sub_group_non_uniform_{scan}_{operation}"
            slots.append(Slot(name, t, f"i % 5 != 1 ? {name}({operand}) : 0", any_zero=True))
        name = f"sub_group_clustered_reduce_{operation}"
        slots.append(Slot(name, t, f"{name}({operand}, 4)", any_zero=True))
    rank, size = "get_sub_group_local_id()", "get_sub_group_size()"
    for name, operands, defined in [
        ("sub_group_broadcast", f", {size} - 1", "1"),
        ("sub_group_non_uniform_broadcast", f", {size} / 2", "1"),
        ("sub_group_broadcast_first", "", "1"),
        ("sub_group_shuffle", f", i * 7 % {size}", "1"),
        ("sub_group_shuffle_xor", ", 3", f"({rank} ^ 3) < {size}"),
        ("sub_group_shuffle_up", ", 2", f"{rank} >= 2"),
        ("sub_group_shuffle_down", ", 2", f"{rank} + 2 < {size}"),
    ]:
        slots.append(Slot(name, t, f"{defined} ? r : 0", before=f"{t} r = {name}(a{operands});"))
    name = "sub_group_non_uniform_all_equal"
    slots.append(Slot(name, INT, f"{name}(({t})(i % 37 == 0)) != 0"))
    if t.bits >= 32:
        last = "get_local_size(0) - 1, get_local_size(1) / 2, get_local_size(2) - 1"
        source = "get_local_id(0) == get_local_size(0) - 1"
        source += "&& get_local_id(1) == get_local_size(1) / 2"
        source += "&& get_local_id(2) == get_local_size(2) - 1"
        copy = f"local {t}* here = (local {t}*)shared; if ({source}) *here = a;"
        copy += "barrier(CLK_LOCAL_MEM_FENCE); slot[i] = *here;"
        name = "work_group_broadcast"
        slots.append(Slot(name, t, f"{name}(a, {last})", emulation=copy))
    return slots


def vote_slots() -> list[Slot]:
    slots = []
    for group in ["work_group", "sub_group", "sub_group_non_uniform"]:
        slots.append(Slot(f"{group}_any", INT, f"{group}_any(i % 97 == 9) != 0"))
        slots.append(Slot(f"{group}_all", INT, f"{group}_all(i % 97 != 9) != 0"))
    for operation in ["and", "or", "xor"]:
        for scan in SCANS:
            name = f"sub_group_non_uniform_{scan}_logical_{operation}"
            bitwise = name.replace("logical_", "") + "((int)(x > 1))"
            slots.append(Slot(name, INT, f"{name}(x > 1) != 0", reference=bitwise + " != 0"))
    ballot = "const uint4 votes = sub_group_ballot(x > 3 || get_sub_group_local_id() == 0);"
    slots.append(Slot("sub_group_ballot", Type("uint", 4), "votes", before=ballot))
    for name in ["bit_count", "inclusive_scan", "exclusive_scan", "find_lsb", "find_msb"]:
        call = f"sub_group_ballot_{name}(votes)"
        slots.append(Slot(f"sub_group_ballot_{name}", UINT, call, before=ballot))
    exchange = "local int* here = (local int*)shared; here[get_local_linear_id()] = a;"
    own = "get_local_linear_id()"
    # SYCL's ballot groups make the same call on both sides of a branch.
    total = "sub_group_non_uniform_reduce_add(y)"
    halves = "(sub_group_reduce_add(x > 3 ? y : 0) * (x > 3)"
    halves += "+ sub_group_reduce_add(x > 3 ? 0 : y) * (x <= 3))"
    # Work-items leave this loop one by one, and must be together again after it.
    contend = "local int* word = (local int*)shared + 1024; int seen;"
    contend += "do seen = *(volatile local int*)word;"
    contend += "while (atomic_cmpxchg(word, seen, seen + 1) != seen);"
    return [
        *slots,
        Slot("sub_group_inverse_ballot", INT, "sub_group_inverse_ballot(votes) != 0", 0, ballot),
        Slot("ballot_bit_extract", INT, "sub_group_ballot_bit_extract(votes, 0) != 0", 0, ballot),
        Slot("sub_group_ballot", UINT, "x > 2 ? sub_group_ballot(y > 2).x : 0"),
        Slot("sub_group_ballot", UINT, "sub_group_ballot(1).x", before=contend),
        Slot("sub_group_non_uniform_reduce_add", INT, f"x > 3 ? {total} : {total}", 0, "", halves),
        Slot("sub_group_elect", INT, "x > 2 ? sub_group_elect() != 0 : 2"),
        Slot(
            "sub_group_barrier",
            INT,
            f"here[{own} - get_sub_group_local_id()]",
            before=exchange + "sub_group_barrier(CLK_LOCAL_MEM_FENCE);",
        ),
        Slot("barrier", INT, f"here[{own} / 2]", 0, exchange + "barrier(CLK_LOCAL_MEM_FENCE);"),
    ]


def block_suffix(t: Type) -> str:
    return {8: "_uc", 16: "_us", 32: "", 64: "_ul"}[t.bits] + t.suffix


def intel_declarations(t: Type) -> str:
    return f"""
{t} GROUP intel_sub_group_block_read{block_suffix(t)}(const global {t.scalar}*);
void GROUP intel_sub_group_block_write{block_suffix(t)}(global {t.scalar}*, {t});
{t} GROUP intel_sub_group_shuffle({t}, uint);
{t} GROUP intel_sub_group_shuffle_xor({t}, uint);
{t} GROUP intel_sub_group_shuffle_up({t}, {t}, uint);
{t} GROUP intel_sub_group_shuffle_down({t}, {t}, uint);
""".replace("GROUP", "BUILTIN __attribute__((convergent))")


def intel_group_slots(t: Type) -> list[Slot]:
    """For whole sub-groups, in one dimension."""
    name = block_suffix(t)
    first = f"(i - get_sub_group_local_id()) * {t.width}"
    write = f"intel_sub_group_block_write{name}((global {t.scalar}*)slot + {first}, a);"
    read = f"intel_sub_group_block_read{name}((global const {t.scalar}*)in + {first})"
    slots = [
        Slot("intel_sub_group_block_read", t, read),
        Slot("intel_sub_group_block_write", t, "", before=write),
    ]
    for kind, operands in [("", "a"), ("_xor", "a"), ("_up", "a, b"), ("_down", "a, b")]:
        shuffle = "intel_sub_group_shuffle" + kind
        if t.bits < 64 or t.width == 1:
            slots.append(Slot(shuffle, t, f"{shuffle}({operands}, (uint)i * 5 % 4)"))
    if t.width == 1:
        rank = "get_sub_group_local_id()"
        for label, call, source in [
            ("sub_group_rotate", "(a, 3)", f"({rank} + 3) % get_sub_group_size()"),
            ("sub_group_clustered_rotate", "(a, 3, 4)", f"{rank} / 4 * 4 + ({rank} + 3) % 4"),
        ]:
            slots.append(Slot(label, t, label + call, reference=f"sub_group_shuffle(a, {source})"))
    return slots


EXTENSION_DECLARATIONS = """
ushort BUILTIN __spirv_ConvertFToBF16INTEL(float);
float BUILTIN __spirv_ConvertBF16ToFINTEL(ushort);
float BUILTIN __spirv_RoundFToTF32INTEL(float);
void BUILTIN __spirv_ControlBarrierArriveINTEL(int, int, int);
void BUILTIN __spirv_ControlBarrierWaitINTEL(int, int, int);
int BUILTIN __spirv_GroupIMulKHR(int, int, int);
int BUILTIN __spirv_GroupBitwiseAndKHR(int, int, int);
int BUILTIN __spirv_GroupBitwiseOrKHR(int, int, int);
int BUILTIN __spirv_GroupBitwiseXorKHR(int, int, int);
float BUILTIN __spirv_GroupFMulKHR(int, int, float);
bool BUILTIN __spirv_GroupLogicalXorKHR(int, int, bool);
int3 BUILTIN __spirv_GroupIAdd(int, int, int3);
ulong BUILTIN __spirv_ReadClockKHR_Rulong(int);
int BUILTIN __spirv_BitwiseFunctionINTEL(int, int, int, int);
typedef struct { uint low, high; } Pair;
Pair BUILTIN __spirv_IAddCarry(uint, uint);
Pair BUILTIN __spirv_ISubBorrow(uint, uint);
Pair BUILTIN __spirv_UMulExtended(uint, uint);
Pair BUILTIN __spirv_SMulExtended(uint, uint);
Pair __devicelib_div(int, int);
ushort __devicelib_ConvertFToBF16INTEL(const float*);
void __devicelib_ConvertBF16ToFINTELVec2(const ushort*, float*);
int __devicelib_abs(int);
long __devicelib_labs(long);
void* __devicelib_memcpy(void*, const void*, size_t);
void* __devicelib_memset(void*, int, size_t);
int __devicelib_memcmp(const void*, const void*, size_t);
float __devicelib_scalblnf(float, long);
float __devicelib_frexpf(float, int*);
uint round_off(uint bits, int dropped) {
  return (bits + (1U << dropped - 1) - 1 + (bits >> dropped & 1)) >> dropped;
}
"""
# The rest of <cmath>, which icpx imports under the names of C.
CMATH_UNARY = """acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc exp exp10 exp2
expm1 fabs floor lgamma log log10 log1p log2 logb round rsqrt sin sinh sinpi sqrt tan tanh tgamma
trunc"""
CMATH_BINARY = "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder"


def extension_module() -> Module:
    declarations = EXTENSION_DECLARATIONS
    kernels = []
    for t, letter in [(FLOAT, "f"), (Type("double"), "")]:
        slots = []
        for names, operands in [(CMATH_UNARY, ["x / 8"]), (CMATH_BINARY, ["x", "y"])]:
            for name in names.split():
                imported = f"__devicelib_{name}{letter}"
                declarations += f"{t} {imported}({', '.join([str(t)] * len(operands))});\n"
                call = f"({', '.join(operands)})"
                slots.append(Slot("__devicelib_" + name, t, imported + call, 32, "", name + call))
        kernels.append(Kernel(f"cmath_{t}", t, slots))

    def checked(t: Type, call: str, reference: str, before: str = "") -> Slot:
        return Slot(call.split("(")[0], t, call, 0, before, reference)

    ushort = Type("ushort")
    to_bf16, to_tf32 = "round_off(as_uint(x), 16)", "round_off(as_uint(x), 13) << 13"
    pair = "ushort2 h = as_ushort2(x); float2 f;"
    widen = "(__devicelib_ConvertBF16ToFINTELVec2((ushort*)&h, (float*)&f), f.y)"
    slots = [
        checked(ushort, "__spirv_ConvertFToBF16INTEL(x)", to_bf16),
        checked(ushort, "__devicelib_ConvertFToBF16INTEL(&x)", to_bf16),
        checked(
            FLOAT, "__spirv_ConvertBF16ToFINTEL((ushort)(i * 9))", "as_float((int)i * 9 << 16)"
        ),
        Slot("__devicelib_ConvertBF16ToF", FLOAT, widen, 0, pair, "as_float((uint)h.y << 16)"),
        checked(FLOAT, "__spirv_RoundFToTF32INTEL(x)", f"as_float({to_tf32})"),
        checked(FLOAT, "__devicelib_scalblnf(a, i % 9)", "ldexp(a, (int)(i % 9))"),
        checked(FLOAT, "__devicelib_frexpf(x, &e) + e", "frexp(x, &e) + e", "int e;"),
    ]
    kernels.append(Kernel("narrow_floats", FLOAT, slots))

    split = "(__spirv_ControlBarrierArriveINTEL(2, 2, 0x104), "
    split += "__spirv_ControlBarrierWaitINTEL(2, 2, 0x102), here[0])"
    fill = "local int* here = (local int*)shared; here[get_local_id(0)] = a;"
    slots = [
        checked(INT, "__devicelib_abs(a / 2)", "abs(a / 2)"),
        checked(Type("long"), "__devicelib_labs(a)", "abs((long)a)"),
        checked(INT, "__devicelib_memcmp(&x, &y, 4) < 0", "x < y"),
        Slot("__devicelib_memcpy", INT, "*(int*)__devicelib_memcpy(&r, &a, 4)", 0, "int r;", "a"),
        Slot(
            "__devicelib_memset", INT, "*(int*)__devicelib_memset(&r, x, 1)", 0, "int r = 0;", "x"
        ),
        Slot("split barrier", INT, split, 0, fill, "(barrier(CLK_LOCAL_MEM_FENCE), here[0])"),
        checked(INT, "dot(as_char4(a), as_char4(b))", ""),
        checked(INT, "dot(as_uchar4(a), as_char4(b))", ""),
        checked(UINT, "dot_4x8packed_uu_uint(a, b)", ""),
        checked(INT, "dot_acc_sat(as_char4(a), as_char4(b), c)", ""),
        checked(UINT, "dot_acc_sat_4x8packed_uu_uint(a, b, c)", ""),
        checked(INT, "dot_acc_sat_4x8packed_su_int(a, b, c)", ""),
    ]
    for name, operation in [("IMul", "mul"), *[(f"Bitwise{o}", o) for o in ["And", "Or", "Xor"]]]:
        reference = f"sub_group_non_uniform_scan_inclusive_{operation.lower()}(a | 1)"
        slots.append(checked(INT, f"__spirv_Group{name}KHR(3, 1, a | 1)", reference))
    for call, low, high in [
        ("__spirv_IAddCarry(u, v)", "u + v", "u + v < u"),
        ("__spirv_ISubBorrow(u, v)", "u - v", "u < v"),
        ("__spirv_UMulExtended(u, v)", "u * v", "mul_hi(u, v)"),
        ("__spirv_SMulExtended(u, v)", "u * v", "mul_hi(a, b)"),
        ("__devicelib_div(a, x + 1)", "a / (x + 1)", "a % (x + 1)"),
    ]:
        for part, reference in [("low", low), ("high", high)]:
            slots.append(checked(UINT, f"{call}.{part}", reference, "const uint u = a, v = b;"))
    signs = "x % 2 ? -1.0F : 2.0F"
    fence = "atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE,"
    fence += "memory_order_seq_cst, memory_scope_device);"
    clock = "__spirv_ReadClockKHR_Rulong"
    slots += [
        checked(
            FLOAT,
            f"__spirv_GroupFMulKHR(3, 0, {signs})",
            f"sub_group_non_uniform_reduce_mul({signs})",
        ),
        checked(INT, "__spirv_GroupLogicalXorKHR(2, 0, x > 2)", "work_group_reduce_add(x > 2) % 2"),
        checked(
            INT, "__spirv_GroupIAdd(2, 1, (int3)(x, y, z)).z", "work_group_scan_inclusive_add(z)"
        ),
        checked(INT, f"{clock}(1) != 0 && {clock}(2) != 0", "1"),
        checked(INT, "__spirv_BitwiseFunctionINTEL(a, b, c, 0xca)", "c & b | ~c & a"),
        Slot("atomic_work_item_fence", INT, "a", before=fence),
    ]
    choice = "int own = 0; int* p = x % 3 ? (x % 3 == 1 ? (int*)shared : (int*)slot) : &own;"
    for number, space in enumerate(["private", "local", "global"]):
        cast = f"to_{space}(p) != 0"
        slots.append(checked(INT, cast, f"x % 3 == {number}", choice))
    slots.append(checked(INT, "get_fence(p)", "x % 3 ? 1 << (x % 3 - 1) : 0", choice))
    kernels.append(Kernel("integer_extensions", INT, slots, attributes=sub_group_size(8)))
    return Module("extensions", kernels, declarations)


def cooperation_modules(sizes: list[int]) -> list[Module]:
    """`sizes` are the sub-group sizes to require. Each type also runs with none required."""
    atomic_types = [Type(name) for name in ["int", "uint", "long", "ulong", "half", "float"]]
    atomics = [Kernel(f"atomics_{t}", t, atomic_slots(t)) for t in [*atomic_types, Type("double")]]
    groups = [Kernel(f"groups_{t}", t, group_slots(t), SHAPES) for t in map(Type, CODES)]
    sized = []
    for size in sizes:
        for name, t, slots in [("groups", INT, group_slots(INT)), ("votes", INT, vote_slots())]:
            sized.append(Kernel(f"{name}_by_{size}", t, slots, SHAPES, sub_group_size(size)))
    blocks = [Type(name, width) for name in INTEGERS[1::2] for width in [1, 2, 8]]
    intel = [Kernel(f"intel_{t}", t, intel_group_slots(t), [], sub_group_size(8)) for t in blocks]
    return [
        Module("work_items", work_item_kernels()),
        Module("atomics", atomics),
        Module("groups", groups),
        Module("sized_groups", sized),
        Module("intel_groups", intel, "".join(map(intel_declarations, blocks))),
        extension_module(),
    ]
