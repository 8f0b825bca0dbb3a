"""Run all the speed benchmarks, each in its own process: python -m benchmarks"""

import subprocess
import sys

BENCHMARK_ARGUMENTS = {"fits": ["--all"], "interfaces": [], "peers": [], "stan": [], "cluster": []}

for name, arguments in BENCHMARK_ARGUMENTS.items():
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
