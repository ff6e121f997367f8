"""Tests the installed wheel, on the simulated GPU. `tests/wheel_test.sh` runs this."""

import ctypes.util
import json
import os
import subprocess
import sys
import tempfile
import threading
import unittest
import warnings
from importlib import resources
from pathlib import Path

import gpmu

PROGRAM = """
import gpmu, subprocess, sys

@gpmu.scope("step")
def step():
    subprocess.run([sys.executable, "-m", "gpmu", "sim", "run"], check=True)

assert gpmu.is_recording()
step()
step()
gpmu.mark("done")
"""

# A double cannot hold these times, and the second kernel has none.
KERNEL_TRACE = """\
Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp
KERNEL_DISPATCH,1,1,1,"=f(a, [b]),",1753615175350417001,1753615175350418002
KERNEL_DISPATCH,1,1,2,g,0,0
"""


class WheelTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def kernel_trace(self, text=KERNEL_TRACE):
        path = self.folder / "-kernel_trace.csv"
        path.write_text(text)
        return gpmu.open(path)

    def test_the_package_has_its_own_program_and_type_hints(self):
        version = subprocess.check_output([Path(sys.prefix, "bin/gpmu"), "--version"])

        self.assertTrue(version.startswith(b"gpmu "))
        self.assertTrue(Path(gpmu.__file__).is_relative_to(sys.prefix))
        self.assertTrue(resources.files("gpmu").joinpath("py.typed").is_file())

    def test_a_recorded_program_has_its_scopes_kernels_and_metrics(self):
        command = [sys.executable, "-c", PROGRAM]

        run = gpmu.record(command, self.folder / "a.gpmu", sim="gfx942", metric="waves")

        scopes = run.kernels(by="scope").to_pandas().set_index("name")
        self.assertEqual(scopes.loc["step", "calls"], 2)
        kernels = run.kernels().to_pandas()
        self.assertTrue(kernels["simulated"].all())
        self.assertEqual(kernels["total_ns"].sum(), run.breakdown()["compute_ns"][0])
        self.assertEqual(len(run.table("dispatches")), kernels["calls"].sum())
        self.assertGreater(run.metrics("waves", by="gpu").to_arrow()["total"][0].as_py(), 0)
        self.assertTrue(run.report()["summary"]["simulated"])

    def test_a_program_records_itself_on_several_threads(self):
        path = self.folder / "a.gpmu"
        name = 'a "b"\n\\ ü'

        def work():
            for _ in range(100):
                with gpmu.scope(name):
                    pass

        with gpmu.recording(path, sim="gfx1201"):
            threads = [threading.Thread(target=work) for _ in range(4)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            with self.assertRaises(KeyError), gpmu.scope("fails \ud800"):
                raise KeyError

        self.assertFalse(gpmu.is_recording())
        scopes = gpmu.open(path).table("scopes")
        self.assertEqual(scopes["name"].count(name), 400)
        self.assertEqual(scopes["name"].count("fails ?"), 1)

    @unittest.skipUnless(ctypes.util.find_library("amdhip64"), "needs HIP")
    def test_a_block_has_the_kernels_that_hip_launches_in_it(self):
        program = """if True:
            import ctypes, ctypes.util, gpmu, os, sys
            hip = ctypes.CDLL(ctypes.util.find_library("amdhip64"))
            before = dict(os.environ)
            for fills, path in enumerate(sys.argv[1:], 1):
                with gpmu.recording(path), gpmu.scope("fill"):
                    memory = ctypes.c_void_p()
                    assert hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(4096)) == 0
                    for _ in range(fills):
                        assert hip.hipMemset(memory, 0, ctypes.c_size_t(4096)) == 0
                    assert hip.hipDeviceSynchronize() == 0
            assert dict(os.environ) == before
        """
        paths = [self.folder / "first.gpmu", self.folder / "second.gpmu"]
        simulated = [sys.executable, "-m", "gpmu", "--sim", "gfx942", "sim", "exec", "--"]

        subprocess.run([*simulated, sys.executable, "-c", program, *paths], check=True, timeout=120)

        for fills, path in enumerate(paths, 1):
            scopes = gpmu.open(path).kernels(by="scope")
            self.assertEqual([scopes["name"], scopes["kernel_calls"]], [["fill"], [fills]])

    def test_a_block_runs_although_the_recorder_fails(self):
        path = self.folder / "a.gpmu"
        path.write_text("precious")
        has_run = False

        with self.assertWarns(RuntimeWarning), gpmu.recording(path, sim="gfx1201"):
            with gpmu.scope("step"):
                has_run = True

        self.assertTrue(has_run)
        self.assertEqual(path.read_text(), "precious")

    def test_scopes_do_not_disturb_a_program_whose_events_cannot_be_written(self):
        program = "import gpmu\nwith gpmu.scope('a'): gpmu.mark('b')"
        for path in ["/dev/full", str(self.folder / "absent")]:
            environment = {**os.environ, "GPMU_EVENTS": path}
            result = subprocess.run(
                [sys.executable, "-c", program], env=environment, capture_output=True
            )
            self.assertEqual((result.returncode, result.stderr), (0, b""))

    def test_times_and_names_stay_exact_where_a_value_is_missing(self):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", gpmu.InputWarning)
            dispatches = self.kernel_trace().table("dispatches")

        frame = dispatches.to_pandas().set_index("name")
        self.assertEqual(frame.loc["=f(a, [b]),", "start_ns"], 1753615175350417001)
        self.assertEqual(frame["duration_ns"].isna().sum(), 1)
        self.assertEqual(dispatches.to_arrow().to_pylist(), list(dispatches))

    def test_an_empty_table_converts(self):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", gpmu.InputWarning)
            copies = self.kernel_trace().table("copies")

        self.assertEqual(len(copies), 0)
        self.assertTrue(copies.to_pandas().empty)
        self.assertEqual(copies.to_arrow().num_rows, 0)

    def test_an_address_may_have_its_top_bit_set(self):
        table = gpmu.Table({"address": [2**64 - 4, None]})

        self.assertEqual(table.to_pandas()["address"][0], 2**64 - 4)
        self.assertEqual(table.to_arrow()["address"].to_pylist(), [2**64 - 4, None])

    def test_a_thread_trace_gives_each_event(self):
        path = self.folder / "trace"
        subprocess.run([sys.executable, "-m", "gpmu", "trace", "sample", path], check=True)
        trace = gpmu.open(path)

        events = trace.trace("events").to_pandas()
        stats = trace.trace("stats").to_pandas()

        self.assertEqual(len(events), stats["hits"].sum())
        self.assertEqual(events["stall"].sum(), stats["stall"].sum())
        self.assertGreater(len(trace.trace("counters")), 0)

    def test_the_programs_errors_and_warnings_reach_python(self):
        kernel = {"ph": "X", "cat": "kernel", "name": "a", "ts": 1, "dur": 2}
        path = self.folder / "cut.json"
        path.write_text(json.dumps({"traceEvents": [kernel, kernel]})[:-9])
        cut = gpmu.open(path)

        with self.assertWarnsRegex(gpmu.InputWarning, "cut short at line 1, byte"):
            self.assertEqual(cut.kernels()["calls"], [1])
        with self.assertRaisesRegex(gpmu.Error, "possible values"):
            cut.kernels(by="colour")
        with self.assertRaises(FileNotFoundError):
            gpmu.open(self.folder / "absent")
        with self.assertRaises(gpmu.Error):
            gpmu.record(["false"], self.folder / "a.gpmu", sim="gfx1201")


if __name__ == "__main__":
    unittest.main()
