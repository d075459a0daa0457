"""The tuning database through the command line, in the current folder."""

import subprocess
import unittest
from pathlib import Path

PROBLEM = "-t f16 -out_datatype f16 -transA false -transB false -g 1 -m 16 -n 16 -k 64"
TUNER = ["rocmlir-tuning-driver", "--device=sim", "--tuning-space=quick"]
OLD = "v3:32,32,4,16,16,8,1,1,2,1,1"


def run(*command, text=None, status=0):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done


def generate(flags):
    return run("rocmlir-gen", "-arch", "gfx942", *flags.split()).stdout


def rows(path):
    return [line.split("\t") for line in Path(path).read_text().splitlines() if line[0] != "#"]


KERNEL = generate("-operation gemm -t f16 -m 16 -n 16 -k 64")


class Database(unittest.TestCase):
    def apply(self, text, kernel=KERNEL, status=0):
        Path("given.tsv").write_text(text)
        return run(*TUNER, "--apply", "--database=given.tsv", text=kernel, status=status)

    def test_the_fastest_is_stored_and_reaches_the_compiler(self):
        Path("list.txt").write_text(f"# BERT\r\n\r\n{PROBLEM}  # twice\r\n{PROBLEM}\r\n", "utf-16")
        done = run(*TUNER, "--problems=list.txt", "--arch=gfx942", "--database=a.tsv")
        times = dict(line.split("\t") for line in done.stdout.splitlines() if line[0] != "#")
        (row,) = rows("a.tsv")
        self.assertEqual(
            row[1:4] + row[6:7] + row[10:], ["304", "8", PROBLEM, "quick", "estimated"]
        )
        self.assertEqual(int(times[row[4]]), min(map(int, times.values())))
        self.assertAlmostEqual(float(row[5]), 2 * 16 * 16 * 64 / int(times[row[4]]) / 1000, 2)
        self.assertIn("already tuned", done.stderr)
        tuned = run(*TUNER, "--apply", "--database=a.tsv", text=KERNEL).stdout
        self.assertIn(f'perf_config = "{row[4]}"', tuned)
        run("rocmlir-run", "--verify", "--device=sim", text=tuned)

    def test_a_killed_run_goes_on_where_it_stopped(self):
        Path("k.mlir").write_text(KERNEL)
        command = [*TUNER, "k.mlir", "--database=b.tsv", "--num-compile-threads=1"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tuner:
            before = [tuner.stdout.readline() for _ in range(3)]
            tuner.kill()
        self.assertEqual(rows("b.tsv"), [])
        (journal,) = Path().glob("b.tsv.*.partial")
        with journal.open("a") as file:
            file.write("\n" + before[0].split()[0] + "\t1")
        resumed = run(*command)
        self.assertRegex(resumed.stderr, r"took ([3-9]|\d\d) times from an earlier run")
        self.assertTrue(resumed.stdout.startswith("".join(before)))
        self.assertEqual((len(rows("b.tsv")), journal.exists()), (1, False))

    def test_every_older_form_applies(self):
        for text in [
            f"# arch\ttestVector\tperfConfig (full)\ngfx942\t{PROBLEM}\t{OLD}\n",
            f"gfx942:sramecc+:xnack-\t304\t{PROBLEM}\t{OLD}\t1.5",
            f'amdgcn-amd-amdhsa:gfx942\t304\t8\t{PROBLEM}\t"{OLD}"\t1\tfull\tabc\t2025\t3\r\n',
        ]:
            self.assertIn(OLD, self.apply(text).stdout)

    def test_rows_that_do_not_fit_are_passed_over(self):
        huge = "v5:256,256,512,64,64,16,1,2,0,0,0"
        done = self.apply(f"gfx942\t{PROBLEM}\t{OLD}\ngfx942\t{PROBLEM}\t{huge}\n")
        self.assertIn(OLD, done.stdout)
        self.assertRegex(done.stderr, "warning: passing over .* bytes of LDS")
        done = self.apply(f"gfx90a\t{PROBLEM}\t{OLD}\ngfx942\t228\t{PROBLEM}\t{OLD}\n")
        self.assertNotIn(OLD, done.stdout)
        self.assertIn("no kernel took", done.stderr)

    def test_each_kernel_of_a_module_gets_its_own_row(self):
        other = generate("-operation gemm -t f16 -m 16 -n 16 -k 128")
        tuned = self.apply(
            f"gfx942\t{PROBLEM}\t{OLD}\n", f"module {{\n{bare(other)}{bare(KERNEL)}}}"
        )
        products = [line for line in tuned.stdout.splitlines() if "rock.gemm" in line]
        self.assertEqual([OLD in line for line in products], [False, True])

    def test_a_key_in_a_list_stands_for_its_kernel(self):
        for flags in [
            "-m 16 -n 16 -k 64 -epilogue=gelu",
            "-g 2 -seq_len 32 -head_dim 16 -current_seq_len=9,20 -sliding_window_size=4",
        ]:
            key = generate(f"-t f16 {flags} --emit-tuning-key").strip()
            Path("keys.tsv").write_text(f"{key}\t{OLD}\t1\tquick\n")
            done = run(*TUNER, "--problems=-", "--database=keys.tsv", text=key)
            self.assertIn(f"already tuned: {OLD}", done.stderr)

    def test_rows_from_a_data_frame_or_a_web_page(self):
        for counts, problem in [
            ("304.0\t8.0", PROBLEM),
            ("304.0\t", PROBLEM),
            ("304\t8", PROBLEM.replace(" ", "\xa0")),
        ]:
            self.assertIn(OLD, self.apply(f"gfx942\t{counts}\t{problem}\t{OLD}\n").stdout)
        self.assertNotIn(OLD, self.apply(f"gfx942\t228.0\t\t{PROBLEM}\t{OLD}\n").stdout)

    def test_a_nested_kernel_keeps_its_globals_and_its_modules_attributes(self):
        a, b, c = (f"memref<{shape}xf16>" for shape in ("16x64", "64x16", "16x16"))
        kernel = f"""module attributes {{rock.arch = "gfx942"}} {{
          module attributes {{rock.num_cu = 228}} {{
            memref.global constant @w : {b} = dense<2.0>
            func.func @k(%a: {a}, %c: {c}) attributes {{rock.kernel}} {{
              %w = memref.get_global @w : {b}
              rock.gemm %c = %a * %w storeMethod = set : {c} = {a} * {b}
              return
        }}}}}}"""
        for units in 228, 304:
            tuned = self.apply(f"gfx942\t{units}\t{PROBLEM}\t{OLD}\n", kernel).stdout
            self.assertEqual(OLD in tuned, units == 228)

    def test_a_file_that_does_not_read_is_left_alone(self):
        for text, error in [
            ("# rocmlir tuning database 2\n", "version 2, and this release reads up to 1"),
            ("#\nshopping list\n", "given.tsv:2: expected an arch and a problem"),
            (f"gfx942;304;{PROBLEM};{OLD}\n", "the line has no tab"),
            (f"gfx942\t3o4\t{PROBLEM}\t{OLD}\n", "'3o4' stands where the problem's flags belong"),
        ]:
            self.assertIn(error, self.apply(text, status=1).stderr)
            done = run(*TUNER, "--database=given.tsv", text=KERNEL, status=1)
            self.assertEqual((done.stdout, Path("given.tsv").read_text()), ("", text))
        done = run(*TUNER, "--database=absent/c.tsv", text=KERNEL, status=1)
        self.assertIn("cannot write 'absent/c.tsv'", done.stderr)


def bare(kernel):
    """Without aliases, which only the top of a file may define."""
    return run("rocmlir-driver", "--mlir-print-local-scope", text=kernel).stdout + "\n"


unittest.main()
