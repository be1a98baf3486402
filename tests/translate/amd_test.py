"""The translator's code for AMD GPUs. None runs here: it is linked, and then read."""

import re
import unittest
from pathlib import Path

from catalogue import value_modules
from code_objects import Translation
from cooperation import cooperation_modules
from translating import GOOD_KERNEL, INTENDED_CAUSES, Translating

WAVES = {"gfx90a": 64, "gfx942": 64, "gfx1100": 32}
ATOMICS = """
    #define BUILTIN __attribute__((overloadable))
    enum { system, device, work_group };
    enum { relaxed = 0x200, acquire = 0x202, release = 0x204 };
    int BUILTIN __spirv_AtomicLoad(global int*, int, int);
    void BUILTIN __spirv_AtomicStore(global int*, int, int, int);
    float BUILTIN __spirv_AtomicFAddEXT(global float*, int, int, float);
"""


class Amd(Translating):
    def translate(
        self, module: Path, *options: str, processor: str = "gfx90a", causes: str = "^$"
    ) -> Translation:
        """Checks what must hold for the runtime to load the code and the adapter to launch it."""
        bundle = self.folder / "module.urrk"
        done = self.start(module, "-o", bundle, *options, target=f"hip:{processor}")
        for kernel, cause in self.causes_in(done).items():
            self.assertRegex(cause, causes, kernel)
        made = Translation(bundle)
        self.assertEqual(made.isa, f"amdgcn-amd-amdhsa--{processor}")
        self.assertEqual(made.metadata["amdhsa.version"], [1, 1])  # Code object version 4.

        symbols = made.dump("readelf", "--dyn-syms", "--relocations")
        self.assertNotRegex(symbols, r"UND \S|R_AMDGPU_(?!RELATIVE64)")
        for symbol in [*made.variables, *(f"{kernel}.kd" for kernel in made.plans)]:
            self.assertRegex(symbols, rf"OBJECT +GLOBAL .* {symbol}\n")
        self.assertEqual(made.kernels.keys(), made.plans.keys())
        for symbol, plan in made.plans.items():
            self.assertEqual(made.arguments(symbol), plan.arguments, symbol)
            wave = 64 if processor.startswith("gfx9") else 32
            self.assertEqual(made.kernels[symbol][".wavefront_size"], wave)
        return made

    def code(self, source: str, processor: str = "gfx90a") -> str:
        return self.translate(self.spirv(source), processor=processor).instructions("urr_k")

    def test_builtins_on_values_link(self):
        for module in value_modules([1]):
            spirv = self.spirv(module.source())
            for processor in ["gfx942", "gfx1100"]:
                with self.subTest(module.name, processor=processor):
                    made = self.translate(spirv, processor=processor)
                    self.assertEqual(len(made.kernels), len(module.kernels))

    def test_work_item_group_and_atomic_builtins_link_for_both_sizes_of_wave(self):
        for processor in ["gfx90a", "gfx1100"]:
            for module in cooperation_modules([WAVES[processor]]):
                with self.subTest(module.name, processor=processor):
                    spirv = self.spirv(module.source())
                    made = self.translate(spirv, "--sub-groups-by-row", processor=processor)
                    self.assertEqual(len(made.kernels), len(module.kernels))
                    # The collectives' scratch, and no private array that LLVM has moved there.
                    for kernel in made.kernels.values():
                        self.assertLessEqual(kernel[".group_segment_fixed_size"], 2048)

    def test_the_kernels_of_every_sample_and_test_program_link(self):
        entries = dict.fromkeys(WAVES, 0)
        for module in self.modules_of_programs():
            for processor in WAVES:
                made = self.translate(module, processor=processor, causes=INTENDED_CAUSES)
                entries[processor] += len(made.kernels)
        self.assertGreater(min(entries.values()), 50)

    def test_features_link_for_each_family_and_an_unknown_gpu_is_named(self):
        features = self.features()
        for processor in [*WAVES, "gfx900", "gfx908", "gfx1010", "gfx1030", "gfx1151", "gfx1201"]:
            made = self.translate(features, processor=processor, causes="function triple")
            self.assertEqual((len(made.kernels), made.variables), (6, ["urr_counter"]))
        refused = self.start(features, target="hip:gfx803")
        self.assertEqual(refused.returncode, 2)
        self.assertRegex(refused.stderr, '"hip:gfx803"; the targets are .* gfx90a .* gfx1201')

    def test_a_bundle_that_disagrees_with_its_metadata_is_noticed(self):
        made = self.translate(self.spirv(GOOD_KERNEL))
        bundle = self.folder / "module.urrk"
        pointer = b"\1" + bytes(4) + b"\x08\0\0\0" + b"\x08\0\0\0"
        self.assertEqual(bundle.read_bytes().count(pointer), 1)
        bundle.write_bytes(bundle.read_bytes().replace(pointer, pointer[:9] + b"\x10\0\0\0"))
        self.assertNotEqual(
            Translation(bundle).plans["urr_good"].arguments, made.arguments("urr_good")
        )

    def test_only_printf_and_assert_take_arguments_from_the_runtime(self):
        made = self.translate(self.features(), causes="function triple")
        for symbol in made.kernels:
            kinds = [kind for _, _, kind in made.arguments(symbol, implicit=True)]
            if symbol in ("urr_print", "urr_check"):
                # ROCm's device library reads the fourth of them, in version 4.
                self.assertEqual(kinds[3], "hidden_hostcall_buffer")
            else:
                self.assertEqual(kinds, [], symbol)
        self.assertIn("s_trap 2", made.dump("objdump", "--disassemble"))
        source = "kernel void k(global int* out) { *out = sub_group_reduce_add(*out); }"
        self.assertEqual(self.translate(self.spirv(source)).arguments("urr_k", implicit=True), [])

    def test_a_stack_is_reserved_for_recursion_alone(self):
        source = """
            typedef struct { int words[500]; } Large;
            int walk(Large large, int n) {
                return n < 2 ? large.words[n]++ : walk(large, n - 1) * walk(large, n - 2); }
            kernel void recursive(global int* out, Large large) { *out = walk(large, *out); }
            kernel void printing(int n) { printf("%d", n); }
            kernel void indexed(global int* out, Large large) {
                large.words[out[0]] = 1; out[2] = large.words[out[1]]; }
        """
        kernels = self.translate(self.spirv(source + GOOD_KERNEL)).kernels
        stack = {name: kernel[".private_segment_fixed_size"] for name, kernel in kernels.items()}
        self.assertEqual(stack["urr_good"], 0)
        self.assertLess(stack["urr_printing"], 256)
        self.assertIn(stack["urr_indexed"], range(2000, 2100))
        self.assertGreater(stack["urr_recursive"], 16384)

    def test_each_pointer_finds_its_address_space_and_local_arguments_follow_variables(self):
        source = """
            void move(int* to, const int* from) { *to = *from; }
            kernel void k(global int* out, local int* given) {
                local int own[25];
                const size_t i = get_local_id(0);
                move(own + i, out + i); move(given + i, out + 2 * i);
                barrier(CLK_LOCAL_MEM_FENCE);
                out[i] = own[24 - i] + given[24 - i]; }
        """
        made = self.translate(self.spirv(source))
        code = made.instructions("urr_k")
        self.assertRegex(code, r"(?s)global_load.*ds_write.*lgkmcnt\(0\)\ns_barrier.*ds_read")
        self.assertNotRegex(code, "flat_|buffer_|scratch_")
        # The launch aligns its offsets to as much, and the runtime puts them after this.
        self.assertEqual(made.kernels["urr_k"][".group_segment_fixed_size"], 128)

    def test_an_order_flushes_and_invalidates_the_caches_that_its_scope_spans(self):
        def code(scope: str, processor: str) -> str:
            body = f"""if (__spirv_AtomicLoad(flag, {scope}, acquire)) data[0] = data[1];
                __spirv_AtomicStore(flag, {scope}, release, 2);"""
            source = f"{ATOMICS} kernel void k(global int* flag, global int* data) {{ {body} }}"
            return self.code(source, processor)

        for processor, scope, load, acquire, release in [
            ("gfx90a", "system", "glc", "buffer_invl2", "buffer_wbl2"),
            ("gfx90a", "device", "glc", "buffer_wbinvl1_vol", r"vmcnt\(0\)"),
            ("gfx942", "system", "sc0 sc1", "buffer_inv sc0 sc1", "buffer_wbl2 sc0 sc1"),
            ("gfx942", "device", "sc0 sc1", "buffer_inv sc1", "buffer_wbl2 sc1"),
            ("gfx1100", "device", "glc", "buffer_gl1_inv", "s_waitcnt_vscnt"),
        ]:
            order = [f"_load[^\n]*{load}", acquire, "global_store", release, "_store"]
            self.assertRegex(code(scope, processor), "(?s)" + ".*".join(order))
        self.assertNotRegex(code("work_group", "gfx942"), "buffer_(inv|wb)")

    def test_global_memory_gets_only_the_atomics_that_cross_pcie(self):
        source = f"""{ATOMICS} kernel void k(global int* out, local int* near, global float* sum) {{
            const int i = get_local_id(0), x = out[99];
            atomic_max(out + i, x); atomic_or(out + i, x); atomic_sub(out + i, x);
            atomic_xor(near + i, x); __spirv_AtomicFAddEXT(sum + i, device, relaxed, x); }}"""
        for processor in ["gfx90a", "gfx1100", "gfx1201"]:
            code = self.code(source, processor)
            used = set(re.findall(r"(?:global|flat)_atomic_(\w+?)(?:_[bu]32)? ", code))
            self.assertEqual(used, {"add", "cmpswap"})
            self.assertIn("ds_xor", code)

    def test_sub_groups_are_as_wide_as_the_wave_and_no_wider(self):
        body = "(global int* out) { *out = sub_group_reduce_add(out[get_local_id(0)]); }\n"
        sizes = {"narrow": 16, "wide": 64}
        source = f"kernel void plain{body}" + "".join(
            f"kernel __attribute__((intel_reqd_sub_group_size({size}))) void {name}{body}"
            for name, size in sizes.items()
        )
        for processor, expected in [("gfx942", [64, 16, 64]), ("gfx1100", [32, 16])]:
            made = self.translate(self.spirv(source), processor=processor, causes="wider than")
            self.assertEqual([plan.sub_group_size for plan in made.plans.values()], expected)
            for symbol, size in zip(made.plans, expected, strict=True):
                # A scan doubles its step, and one more exchange spreads the sum.
                self.assertEqual(made.instructions(symbol).count("ds_bpermute"), size.bit_length())

    def test_division_is_exact_and_subnormals_are_kept(self):
        for scalar in ["half", "float"]:
            source = f"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
                kernel void k(global {scalar}* x) {{ x[0] = x[1] / x[2]; }}"""
            made = self.translate(self.spirv(source))
            self.assertIn("v_div_fmas_f32", made.instructions("urr_k"))
        descriptor = made.dump("objdump", "--disassemble-symbols=urr_k.kd", "-j", ".rodata")
        self.assertEqual(re.findall(r"float_denorm_mode_\w+ (\d)", descriptor), ["3", "3"])

    def test_a_kernel_that_the_gpu_cannot_hold_is_named_and_stops_no_other(self):
        source = """
            kernel void deep(global int* out) {
                volatile int words[100000]; words[out[0]] = 1; out[2] = words[out[1]]; }
        """
        made = self.translate(self.spirv(source + GOOD_KERNEL), causes="stack frame size")
        self.assertEqual(list(made.kernels), ["urr_good"])

    def test_a_missing_tool_is_named(self):
        module = self.spirv(GOOD_KERNEL)
        for variable in ["URR_LLD", "URR_OCML"]:
            done = self.start(module, target="hip:gfx90a", **{variable: "/absent"})
            self.assertEqual(done.returncode, 2)
            self.assertIn(f"{variable} names /absent", done.stderr)


if __name__ == "__main__":
    unittest.main()
