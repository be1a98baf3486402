import shutil

from user import BUILD, SOURCE, URR, UserTest


class Doctor(UserTest):
    def failing(self, report):
        """Whether pages can be tracked is up to this machine's kernel."""
        for check in report["checks"].values():
            self.assertTrue(check["detail"])
            self.assertEqual(check["ok"], check["remedy"] is None)
        failed = {name for name, check in report["checks"].items() if not check["ok"]}
        return failed - {"page_tracking"}

    def test_a_whole_build_lacks_nothing(self):
        report = self.report(URR, "doctor")
        self.assertEqual(self.failing(report), set())
        self.assertTrue(report["ready"])
        self.assertEqual(report["devices"], self.report(URR, "devices")["devices"])
        models = {model.stem for model in SOURCE.glob("schema/releases/*.json")}
        self.assertEqual(set(report["releases"]), models)
        self.record()
        release = self.report(URR, "info", "run.urr")["release"]
        self.assertIn(f"oneAPI {release}", report["checks"]["runtime"]["detail"])

    def test_a_lone_program_names_every_part_and_its_package(self):
        (self.folder / "bin").mkdir()
        shutil.copy(URR, self.folder / "bin")
        report = self.report("bin/urr", "doctor", status=3)
        self.assertEqual(
            self.failing(report), {"layer", "translator_cuda", "translator_hip", "viewer"}
        )
        text = self.start("bin/urr", "doctor", status=3).stdout
        self.assertRegex(text, r"viewer +missing .*bin/urr-view.*\n +.*package urr-viewer")
        self.assertRegex(text, r"translator_hip +missing .*\n +.*package urr-translator")
        self.assertRegex(text, r"layer +missing .*liburr_layer.so")

    def test_each_thing_that_is_taken_away_is_named_alone(self):
        report = self.report(
            URR,
            "doctor",
            status=3,
            URR_OCML="/absent",
            URR_PAGE_TRACKING="off",
            OCL_ICD_VENDORS=str(self.folder),
            CUDA_VISIBLE_DEVICES="",
            HIP_VISIBLE_DEVICES="-1",
            ZE_ENABLE_ALT_DRIVERS="/absent",
            ONEAPI_DEVICE_SELECTOR="opencl:*",
        )
        self.assertEqual(self.failing(report), {"translator_hip", "devices"})
        self.assertIn("URR_OCML", report["checks"]["translator_hip"]["detail"])
        self.assertEqual(report["checks"]["page_tracking"]["detail"], "URR_PAGE_TRACKING is off")
        self.assertFalse(report["ready"])

    def test_a_runtime_and_a_driver_that_crash_do_not_take_it_down(self):
        for name in ["libur_loader.so.0", "libcuda.so.1"]:
            (self.folder / name).symlink_to(BUILD / "tests/libcrashing_driver.so")
        report = self.report(URR, "doctor", LD_LIBRARY_PATH=".")
        self.assertEqual(self.failing(report), {"runtime"})
        self.assertIn("SIGABRT", report["checks"]["runtime"]["detail"])
        crashed = [each["adapter"] for each in report["absent"] if "SIGABRT" in each["reason"]]
        self.assertEqual(crashed, ["system", "builtin cuda"])
        self.assertIn("builtin", [device["adapter"] for device in report["devices"]])
