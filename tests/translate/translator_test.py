"""urr-translate as a program, with ptxas as the judge of its code."""

import os
import re
import subprocess
import unittest

from catalogue import value_modules
from compare import compare
from cooperation import cooperation_modules
from kernels import WIDTHS, Kernel, Module, Range, Slot, Type
from translating import GOOD_KERNEL, INTENDED_CAUSES, Translating


class Translator(Translating):
    def translate(self, *arguments, target="cuda:sm_90", architecture="sm_90"):
        """Returns PTX that ptxas accepts, and the causes of the unsupported kernels."""
        done = self.start("--code", "-", *arguments, target=target)
        causes = self.causes_in(done)
        code = self.folder / "module.ptx"
        code.write_text(done.stdout)
        ptxas = ["ptxas", "-O0", "--warning-as-error", f"-arch={architecture}", "-o", os.devnull]
        checked = subprocess.run([*ptxas, code], text=True, capture_output=True)
        self.assertEqual(checked.returncode, 0, checked.stderr)
        return done.stdout, causes

    def check_all_translate(self, modules, *options):
        for module in modules:
            with self.subTest(module.name):
                code, causes = self.translate(self.spirv(module.source()), *options)
                self.assertEqual(causes, {})
                self.assertEqual(code.count(".entry "), len(module.kernels))

    def test_every_builtin_resolves_for_each_type_and_width(self):
        for module in value_modules(WIDTHS):
            with self.subTest(module.name):
                done = self.start("--unresolved", self.spirv(module.source()))
                self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "", ""))

    def test_builtins_on_values_become_valid_ptx(self):
        modules = value_modules([1])
        modules += [m for m in value_modules([3]) if m.name in ("geometric", "memory")]
        self.check_all_translate(modules)

    def test_work_item_group_and_atomic_builtins_become_valid_ptx(self):
        self.check_all_translate(cooperation_modules([4, 32]), "--sub-groups-by-row")

    def test_the_kernels_of_every_sample_and_test_program_become_valid_ptx(self):
        entries = 0
        for module in self.modules_of_programs():
            code, causes = self.translate(module)
            entries += code.count(".entry ")
            for kernel, cause in causes.items():
                self.assertRegex(cause, INTENDED_CAUSES, kernel)
        self.assertGreater(entries, 50)

    def test_features_become_valid_ptx_for_old_and_new_architectures(self):
        features = self.features()
        for architecture, written in [("sm_75", "sm_75"), ("sm_120", "sm_90")]:
            code, _ = self.translate(
                features, target=f"cuda:{architecture}", architecture=architecture
            )
            self.assertIn(f".target {written}\n", code)
            self.assertIn("__assertfail", code)

    def test_an_unsupported_kernel_is_named_and_stops_no_other(self):
        source = """
            int __attribute__((overloadable)) __spirv_Unheard(int);
            void __attribute__((overloadable)) __spirv_ControlBarrier(int, int, int);
            int helper(int x) { return __spirv_Unheard(x); }
            int walk(int n) { return n < 2 ? get_global_id(0) : walk(n - 1) * walk(n - 2); }
            typedef struct { int words[9000]; } Huge;
            kernel void unknown(global int* out) { *out = helper(*out); }
            kernel void image(read_only image2d_t picture) {}
            kernel void root(global int* out) { __spirv_ControlBarrier(1, 1, 0x210); }
            kernel void recursive(global int* out) { *out = walk(*out); }
            kernel void huge(Huge value) {}
            kernel __attribute__((intel_reqd_sub_group_size(64)))
            void wide(global int* out) { *out = sub_group_reduce_add(*out); }
        """
        code, causes = self.translate(self.spirv(source + GOOD_KERNEL))
        expected = {
            "unknown": "builtin __spirv_Unheard",
            "image": "argument 0 of type spirv.Image",
            "root": "a barrier across work-groups",
            "recursive": "recursion",
            "huge": "36056 bytes of arguments",
            "wide": "wider than the device's warp",
        }
        self.assertEqual(causes.keys(), expected.keys())
        for kernel, cause in expected.items():
            self.assertIn(cause, causes[kernel])
        self.assertEqual(re.findall(r"\.entry (\w+)", code), ["urr_good"])
        listed = self.start("--unresolved", self.folder / "module.spv")
        self.assertEqual((listed.returncode, listed.stdout), (3, "builtin __spirv_Unheard\n"))

    def test_a_kernel_that_breaks_the_compiler_stops_no_other(self):
        source = """
            int __attribute__((overloadable)) __spirv_ocl_vloadn_Rint(float, float);
            kernel void malformed(global int* out) { *out = __spirv_ocl_vloadn_Rint(1.0F, 2.0F); }
        """
        code, causes = self.translate(self.spirv(GOOD_KERNEL + source))
        self.assertEqual(list(causes), ["malformed"])
        self.assertIn("LLVM cannot compile", causes["malformed"])
        self.assertIn(".entry urr_good", code)

    def test_specialisation_constants_are_folded_into_the_code(self):
        features = [self.features(), "--kernel=constants"]
        self.assertIn("1234567", self.translate(*features)[0])
        code, _ = self.translate(*features, "--spec-constant=1=39300000", "--spec-constant=9=00")
        self.assertNotIn("1234567", code)
        self.assertIn(" 12345;", code)

    def test_the_sub_group_size_is_the_required_one_then_the_recorded_one(self):
        body = "(global int* out) { *out = 1000 + get_max_sub_group_size(); }\n"
        source = f"kernel void plain{body} kernel void recorded{body}"
        source += f"kernel __attribute__((intel_reqd_sub_group_size(4))) void required{body}"
        sizes = ["--sub-group-size=recorded=8", "--sub-group-size=required=16"]
        code, _ = self.translate(self.spirv(source), *sizes)
        self.assertEqual(re.findall(r", (10\d\d);", code), ["1032", "1008", "1004"])

    def test_only_divergent_shuffles_depend_on_which_lanes_run_together(self):
        def asks_the_hardware(statement):
            source = f"""kernel void k(global int* out, int n) {{
                int i = get_global_id(0), x = out[i]; {statement} out[i] = x; }}"""
            source = source.replace("SHUFFLE", "x += sub_group_shuffle(x, 0);")
            return "activemask" in self.translate(self.spirv(source), "--sub-groups-by-row")[0]

        self.assertFalse(asks_the_hardware("while (atomic_inc(out) < i) {} SHUFFLE"))
        self.assertFalse(
            asks_the_hardware("for (int k = 0; k < n; ++k) { if (x) out[k]++; SHUFFLE }")
        )
        self.assertTrue(asks_the_hardware("if (i % 2) SHUFFLE"))
        self.assertTrue(asks_the_hardware("for (int k = 0; k < i; ++k) SHUFFLE"))
        self.assertTrue(asks_the_hardware("int k = 0; while (out[i + k]) ++k; if (k > 3) SHUFFLE"))

    def test_a_collective_waits_for_the_readers_of_an_earlier_one(self):
        def barriers(statement):
            source = f"""kernel void k(global int* out, int n) {{
                int x = out[get_global_id(0)]; {statement} out[get_global_id(0)] = x; }}"""
            source = source.replace("SHARE", "x += work_group_broadcast(x, 0);")
            return self.translate(self.spirv(source))[0].count("bar.sync")

        self.assertEqual(barriers("SHARE"), 1)
        self.assertEqual(barriers("SHARE SHARE"), 3)
        self.assertEqual(barriers('_Pragma("nounroll") for (int k = 0; k < n; ++k) SHARE'), 2)

    def test_sixteen_unaligned_bytes_are_not_loaded_as_aligned_words(self):
        source = "kernel void k(global char16* out, global char* in) { *out = vload16(0, in); }"
        self.assertNotIn("ld.global.v4", self.translate(self.spirv(source))[0])

    def test_large_arguments_and_awkward_names_become_valid_ptx(self):
        source = """
            typedef struct { int words[2000]; } Large;
            global int WARP_SZ;
            kernel void vprintf(global int* out, Large value) { *out = value.words[WARP_SZ]; }
            kernel void urr_start(global int* out) { printf("%d", *out); }
        """
        code, causes = self.translate(self.spirv(source))
        self.assertEqual((code.count(".entry "), causes), (2, {}))

    def test_damaged_spirv_ends_in_a_message_and_never_a_crash(self):
        whole = self.spirv(GOOD_KERNEL).read_bytes()
        variants = [whole[:size] for size in (0, 19, 20, 101, 200, len(whole) - 4)]
        variants += [whole[:n] + b"\xff" + whole[n + 1 :] for n in range(20, len(whole), 52)]
        refused = 0
        for variant in variants:
            (self.folder / "damaged.spv").write_bytes(variant)
            done = self.start(self.folder / "damaged.spv")
            self.assertIn(done.returncode, (0, 2, 3), done.stderr)
            self.assertEqual(done.returncode != 0, done.stderr != "")
            refused += done.returncode == 2
        self.assertGreater(refused, 6)

    def test_wrong_usage_exits_with_2_and_names_the_fault(self):
        module = self.spirv(GOOD_KERNEL)
        for arguments, message in [
            (["absent.spv"], "cannot read absent.spv"),
            ([module, "--kernel=absent"], 'no kernel "absent"'),
            ([module, "--spec-constant=1=xy"], '"1=xy" is malformed'),
            ([module, "--sub-group-size=good"], '"good" is malformed'),
            ([module, "-o", self.folder], "cannot write"),
        ]:
            done = self.start(*arguments)
            self.assertEqual(done.returncode, 2)
            self.assertIn(message, done.stderr)

    def test_the_gpu_comparison_catches_planted_faults(self):
        def failures(scalar, ulp, found):
            slot = Slot("f", Type(scalar), "a", ulp)
            module = Module("m", [Kernel("k", Type(scalar), [slot], [Range((1,), (1,))])])
            results = [n.to_bytes(128, "little") for n in (0x3F80_0000, found)]
            return next(compare(module, *results)).failures

        self.assertEqual(failures("float", 2, 0x3F80_0002), 0)
        self.assertEqual(failures("float", 2, 0x3F80_0003), 1)
        self.assertEqual(failures("float", None, 0x7FC0_0000), 1)
        self.assertEqual(failures("int", 2, 0x3F80_0001), 1)


if __name__ == "__main__":
    unittest.main()
