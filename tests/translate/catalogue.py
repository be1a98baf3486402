"""The builtins that work on values: all of OpenCL.std, and SPIR-V's own of that kind.

The lists follow the sections of the OpenCL Extended Instruction Set specification. OpenCL C names
a few differently: clamp, min and max stand for their s_, u_ and f forms, and so on.

Where the CPU device lacks a builtin, or departs from the specification at its edges, it runs a
reference written from the specification instead. docs/translation.md lists those departures.
"""

from collections.abc import Callable

from kernels import CODES, FLOATS, INTEGERS, Kernel, Module, Slot, Type, pool_offset

# The error that the OpenCL specification allows one device, in ulp.
UNARY = {
    0: "ceil fabs floor logb rint round trunc sign",
    2: "cbrt log1p rsqrt degrees radians",
    3: "exp exp2 exp10 expm1 log log2 log10 sqrt",
    4: "acos acosh asin asinh cos cosh cospi sin sinh sinpi",
    5: "acospi asinpi atan atanh atanpi tan tanh",
    6: "tanpi",
    16: "erf erfc tgamma",
}
BINARY = {0: "copysign fdim fmod nextafter remainder", 4: "hypot", 6: "atan2 atan2pi"}
BINARY[16] = "pow powr"
QUICK_UNARY = "cos exp exp2 exp10 log log2 log10 recip rsqrt sin sqrt tan"
ROUNDINGS = ["", "_rte", "_rtz", "_rtp", "_rtn"]


def math_slots(t: Type) -> list[Slot]:
    slots = []
    for table, operands in [(UNARY, "a"), (BINARY, "a, b")]:
        for ulp, names in table.items():
            slots += [Slot(f, t, f"{f}({operands})", 2 * ulp) for f in names.split()]
    slots += [Slot(f, t, f"{f}(a, b)", any_zero=True) for f in ["fmax", "fmin", "maxmag", "minmag"]]
    n = t.of("int")
    small = f"({n})((int)(i * 7 % 41) - 20)"
    slots += [
        Slot("fma", t, "fma(a, b, c)"),
        Slot("step", t, "step(a, b)", reference=f"b < a ? ({t})0 : ({t})1"),
        Slot("mad", t, "mad(x, y, z)", 2),
        Slot("divide", t, "a / b", 5),
        Slot("ilogb", n, "ilogb(a)"),
        Slot("ldexp", t, f"ldexp(a, {small} * 9)"),
        Slot("pown", t, f"pown(a, {small})", 32),
        Slot("rootn", t, f"rootn(a, {small})", 32),
        Slot("nan", t, f"nan(as_{t.unsigned}(a))"),
        Slot("lgamma", t, "lgamma(x + y + 2)", None),
        Slot("clamp", t, "clamp(x, fmin(y, z), fmax(y, z))"),
        Slot("max", t, "max(x, y)"),
        Slot("min", t, "min(x, y)"),
        Slot("mix", t, "mix(x, y + 4, z / 4)", 4),
        Slot("smoothstep", t, "smoothstep(x / 8, y + 1, z)", 16),
    ]
    for name, operands, second, ulp in [
        ("fract", "a", t, 0),
        ("modf", "a", t, 0),
        ("sincos", "a", t, 8),
        ("frexp", "a", n, 0),
        ("remquo", "a, b", n, 0),
        ("lgamma_r", "-x - y", n, None),
    ]:
        before = f"{second} second; const {t} first = {name}({operands}, &second);"
        # Only the low 7 bits of remquo's quotient are specified.
        kept = "second % 128" if name == "remquo" else "second"
        slots.append(Slot(name, t, "first", ulp, before))
        slots.append(Slot(name + " (second result)", second, kept, ulp or 0, before))
    if t.scalar == "half":
        fract = f"fmin(convert_{t}(fract(convert_{t.of('float')}(a), &whole)), ({t})0x1.ffcp-1)"
        by_label = {slot.label: slot for slot in slots}
        by_label["fract"].emulation = f"{t.of('float')} whole; slot[i] = isnan(a) ? a : {fract};"
        sign = f"{n} sign; lgamma_r(convert_{t.of('float')}(-x - y), &sign);"
        pole = f"convert_{n}(-x - y == rint(-x - y))"
        by_label["lgamma_r (second result)"].emulation = f"{sign} slot[i] = {pole} ? 0 : sign;"
    if t.scalar == "float":
        for prefix in ["native_", "half_"]:
            slots += [Slot(prefix + f, t, f"{prefix}{f}(x)", None) for f in QUICK_UNARY.split()]
            slots += [Slot(prefix + f, t, f"{prefix}{f}(x, y)", None) for f in ["divide", "powr"]]
    return slots


def geometric_slots(t: Type) -> list[Slot]:
    if t.width > 4:
        return []
    scalar = Type(t.scalar)
    double = t.of("double")
    wide = f"convert_{double}"
    normalize = f"""{double} v = {wide}(a);
        if (length(v) != 0 && length(isinf(v) ? ({double})1 : ({double})0) > 0) {{
          v = isinf(v) ? copysign(({double})1, v) : 0 * v;
        }}
        slot[i] = length(v) == 0 ? a : convert_{t}(normalize(v));"""
    slots = [
        Slot("dot", scalar, "dot(x, y)", 8),
        Slot("length", scalar, "length(a)", 8, reference=f"length({wide}(a))"),
        Slot("distance", scalar, "distance(x, y)", 16, reference=f"distance({wide}(x), {wide}(y))"),
        Slot("normalize", t, "normalize(a)", 12, emulation=normalize),
    ]
    if t.width >= 3:
        slots.append(Slot("cross", t, "cross(rint(4 * x), rint(4 * y))", any_zero=True))
    if t.scalar == "float":
        slots += [
            Slot("fast_length", scalar, "fast_length(x)", None),
            Slot("fast_distance", scalar, "fast_distance(x, y)", None),
            Slot("fast_normalize", t, "fast_normalize(x)", None),
        ]
    return slots


def saturating_mad(t: Type) -> str:
    """Forms the sum in a high and a low half, and sees whether it fits the low one."""
    u = t.unsigned
    work = f"""const {u} low = as_{u}(a) * as_{u}(b) + as_{u}(c);
        {t} high = mul_hi(a, b) + (low < as_{u}(c) ? ({t})1 : ({t})0);"""
    if t.bits < 32:
        return ""
    if t == u:
        return work + f"slot[i] = high != 0 ? ~({t})0 : low;"
    top = f"as_{t}(~({u})0 >> 1)"
    work += f"high += c >> {t.bits - 1}; const {t} limit = high < 0 ? ~{top} : {top};"
    return work + f"slot[i] = high == as_{t}(low) >> {t.bits - 1} ? as_{t}(low) : limit;"


def integer_slots(t: Type) -> list[Slot]:
    slots = [Slot(f, t, f"{f}(a)") for f in ["clz", "ctz", "popcount", "bit_reverse"]]
    binary = ["add_sat", "sub_sat", "hadd", "rhadd", "max", "min", "mul_hi", "rotate"]
    slots += [Slot(f, t, f"{f}(a, b)") for f in binary]
    slots.append(Slot("mad_hi", t, "mad_hi(a, b, c)"))
    slots.append(Slot("mad_sat", t, "mad_sat(a, b, c)", emulation=saturating_mad(t)))
    field = f"const uint start = i % {t.bits}, count = i / 7 % ({t.bits} - start + 1);"
    slots += [
        Slot("abs", t.unsigned, "abs(a)"),
        Slot("abs_diff", t.unsigned, "abs_diff(a, b)"),
        Slot("clamp", t, "clamp(a, min(b, c), max(b, c))"),
        Slot("bitfield_insert", t, "bitfield_insert(a, b, start, count)", before=field),
    ]
    for kind, result in [("signed", t.signed), ("unsigned", t.unsigned)]:
        name = "bitfield_extract_" + kind
        slots.append(Slot(name, result, f"{name}(a, start, count)", before=field))
    if t.bits == 32:
        slots.append(Slot("mul24", t, "mul24(a >> 8, b >> 8)"))
        slots.append(Slot("mad24", t, "mad24(a >> 8, b >> 8, c)"))
    if t.bits < 64:
        wide = t.of(INTEGERS[INTEGERS.index(t.scalar) + 2])
        slots.append(Slot("upsample", wide, f"upsample(a, as_{t.unsigned}(b))"))
    return slots


def relational_slots(t: Type) -> list[Slot]:
    slots = [
        Slot("select", t, f"select(a, b, as_{t.signed}(c))"),
        Slot("bitselect", t, "bitselect(a, b, c)"),
    ]
    if t.is_float:
        truth = Type("int") if t.width == 1 else t.signed
        unary = ["isfinite", "isinf", "isnan", "isnormal", "signbit"]
        binary = ["isequal", "isnotequal", "isgreater", "isgreaterequal", "isless", "islessequal"]
        binary += ["islessgreater", "isordered", "isunordered"]
        slots += [Slot(f, truth, f"{f}(a)") for f in unary]
        slots += [Slot(f, truth, f"{f}(a, b)") for f in binary]
    elif t == t.signed:
        slots += [Slot(f, Type("int"), f"{f}(a)") for f in ["any", "all"]]
    if t.width not in (1, 3):
        mask = f"const {t.unsigned} mask = as_{t.unsigned}(c); const {t} both[] = {{a, b}};"
        for name, sources, count in [("shuffle", "a", t.width), ("shuffle2", "a, b", 2 * t.width)]:
            picks = [f"(({t.scalar}*)both)[mask[{k}] % {count}]" for k in range(t.width)]
            reference = f"({t})({', '.join(picks)})"
            slots.append(Slot(name, t, f"{name}({sources}, mask)", 0, mask, reference))
    return slots


def conversion_slots(t: Type) -> list[Slot]:
    slots = []
    for scalar in CODES:
        to = t.of(scalar)
        if to.is_float:
            forms = [(mode, "a") for mode in ROUNDINGS]
        elif t.is_float:
            forms = [(mode, "x * y") for mode in ROUNDINGS]
            forms += [("_sat" + mode, "a") for mode in ROUNDINGS]
        else:
            forms = [("", "a"), ("_sat", "a")]
        for form, operand in forms if to != t else []:
            slots.append(Slot(f"convert_{scalar}{form}", to, f"convert_{to}{form}({operand})"))
            if t.is_float and scalar == "uint" and "sat" in form:
                slots[-1].reference = f"convert_{to}{form}(isnan(a) ? ({t})0 : a)"
    return slots


def memory_slots(t: Type) -> list[Slot]:
    def pool(scalar: str) -> str:
        return f"(global const {scalar}*)(in + {pool_offset(scalar, 'a')})"

    n = t.suffix
    slots = [Slot("prefetch", t, "a", before=f"prefetch((global const {t}*)in, 1);")]
    if t.width > 1:
        store = f"vstore{n}(a, i, (global {t.scalar}*)slot);"
        slots.append(Slot("vloadn", t, f"vload{n}(i, {pool(t.scalar)} + 1)"))
        slots.append(Slot("vstoren", t, "", before=store))
    for aligned in ["", "a"] if t.width > 1 else [""]:
        if t.scalar == "float":
            name = f"vload{aligned}_half"
            slots.append(Slot(name, t, f"{name}{n}(i, {pool('half')})"))
        for mode in ROUNDINGS if t.scalar in ("float", "double") else []:
            store = f"vstore{aligned}_half{n}{mode}(a, i, (global half*)slot);"
            slots.append(Slot(f"vstore{aligned}_half{mode}", t.of("half"), "", before=store))
    copy = f"local {t}* here = (local {t}*)shared; const size_t first = i - i % 32; event_t e;"
    wait = "wait_group_events(1, &e);"
    copy_in = f"e = async_work_group_strided_copy(here, (global {t}*){pool(t.scalar)}, 32, 2, 0);"
    copy_out = "e = async_work_group_copy(slot + first, here, 32, 0);"
    slots.append(Slot("async copies", t, "", before=copy + copy_in + wait + copy_out + wait))
    return slots


FAMILIES: list[tuple[str, list[str], Callable[[Type], list[Slot]]]] = [
    ("math", FLOATS, math_slots),
    ("geometric", FLOATS, geometric_slots),
    ("integer", INTEGERS, integer_slots),
    ("relational", list(CODES), relational_slots),
    ("conversion", list(CODES), conversion_slots),
    ("memory", list(CODES), memory_slots),
]


def value_modules(widths: list[int]) -> list[Module]:
    modules = []
    for family, scalars, make_slots in FAMILIES:
        types = [Type(scalar, width) for scalar in scalars for width in widths]
        kernels = [Kernel(f"{family}_{t}", t, make_slots(t)) for t in types]
        modules.append(Module(family, [kernel for kernel in kernels if kernel.slots]))
    return modules
