"""Counts the instructions, flash and RAM that models take on microcontrollers.

Each model is compiled with `graphcc -Os`, built by gcc, and run once on seeded inputs under the
unicorn emulator. Its outputs must be those of `graphcc run`. An instruction that an IT block skips
counts too. Flash is the whole program. RAM is the workspace, the arguments, the context and the
deepest stack.
"""

import argparse
import bisect
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const, riscv_const

GRAPHCC = Path(__file__).resolve().parent.parent / "build" / "graphcc"
ARM = "arm-none-eabi-gcc -mthumb --specs=nano.specs"
CORES = {
    "m0": f"{ARM} -mcpu=cortex-m0",
    "m3": f"{ARM} -mcpu=cortex-m3",
    "m4": f"{ARM} -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
    "rv32": "riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32 --specs=picolibc.specs",
}
FLASH, RAM, SPACE = 0x10000, 0x20000000, 0x8000000
STACK_BYTES, PAINT = 0x10000, b"\xa5"
LINKER_SCRIPT = f"""SECTIONS {{
    . = {FLASH}; .text : {{ *(.text*) *(.rodata*) *(.srodata*) *(.ARM.exidx*) }}
    . = {RAM + STACK_BYTES}; .data : {{ *(.data*) *(.sdata*) }} .bss : {{ *(.bss*) *(.sbss*) }}
}}"""


@dataclass
class Argument:
    name: str
    is_input: bool
    values: Any


@dataclass
class Cost:
    instructions: Counter[str]  # by function
    flash: int
    ram: int


def prepare(model: Path, options: list[str], work: Path) -> list[Argument]:
    """Writes the program's sources, and returns its inputs and its expected outputs."""
    subprocess.run([GRAPHCC, model, "-Os", *options, "-o", work / "model.c"], check=True)
    pattern = r'// (Input|Output) ".*": (\w+)\[([\d, ]*)\]'
    random = np.random.default_rng(0)
    arguments: list[Argument] = []
    command: list[Any] = [GRAPHCC, "run", model, "-Os", *options]
    for k, (role, dtype, sizes) in enumerate(re.findall(pattern, (work / "model.h").read_text())):
        shape = [int(size) for size in re.findall(r"\d+", sizes)]
        if np.issubdtype(dtype, np.integer):
            values = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
        else:
            values = random.uniform(-1, 1, shape).astype(dtype)
        arguments.append(Argument(f"argument{k}", role == "Input", values))
        np.save(work / f"argument{k}.npy", values)
        command.append(("" if role == "Input" else "-o") + str(work / f"argument{k}.npy"))
    subprocess.run(command, check=True)
    buffers = ""
    for argument in arguments:
        argument.values = np.load(work / f"{argument.name}.npy")
        buffers += f"_Alignas(8) char {argument.name}[{argument.values.nbytes}];\n"
    (work / "program.ld").write_text(LINKER_SCRIPT)
    (work / "main.c").write_text(f"""#include "model.h"
{buffers}static _Alignas(MODEL_WORKSPACE_ALIGN) char workspace[MODEL_WORKSPACE_BYTES];
static model_context context;
int infer(void) {{
    return model_init(&context, workspace) ||
           model_run(&context{"".join(f", (void *){a.name}" for a in arguments)});
}}
""")
    return arguments


def count_instructions(code: bytes, is_arm: bool) -> int:
    count = at = 0
    while at < len(code):
        is_long = code[at + 1] >= 0xE8 if is_arm else code[at] & 3 == 3
        at += 4 if is_long else 2
        count += 1
    return count


def new_machine(is_arm: bool, stop: int) -> tuple[Any, int]:
    """Returns a core that is ready for a call, and the register of that call's result."""
    if is_arm:
        machine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        machine.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        machine.reg_write(arm_const.UC_ARM_REG_SP, RAM + STACK_BYTES)
        machine.reg_write(arm_const.UC_ARM_REG_LR, stop | 1)
    else:
        machine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        machine.reg_write(riscv_const.UC_RISCV_REG_SP, RAM + STACK_BYTES)
        machine.reg_write(riscv_const.UC_RISCV_REG_RA, stop)
    machine.mem_map(0, SPACE)
    machine.mem_map(RAM, SPACE)
    machine.mem_write(RAM, PAINT * STACK_BYTES)
    return machine, arm_const.UC_ARM_REG_R0 if is_arm else riscv_const.UC_RISCV_REG_A0


def emulate(program: Path, arguments: list[Argument]) -> Cost:
    with program.open("rb") as file:
        elf = ELFFile(file)
        is_arm, stop = elf["e_machine"] == "EM_ARM", FLASH - 4
        machine, status = new_machine(is_arm, stop)
        flash = ram = 0
        for section in elf.iter_sections():
            if section["sh_flags"] & 2:  # it is in memory
                machine.mem_write(section["sh_addr"], section.data())
                flash += section["sh_size"] * (section["sh_type"] != "SHT_NOBITS")
                ram += section["sh_size"] * (section["sh_addr"] >= RAM)
        symbols = list(next(elf.iter_sections("SHT_SYMTAB")).iter_symbols())  # type: ignore
    places = {symbol.name: symbol["st_value"] for symbol in symbols}
    functions = sorted(
        (s["st_value"] & ~1, s.name) for s in symbols if s["st_info"]["type"] == "STT_FUNC"
    )
    for argument in arguments:
        if argument.is_input:
            machine.mem_write(places[argument.name], argument.values.tobytes())

    visits: Counter[tuple[int, int]] = Counter()

    def visit(_machine: Any, address: int, size: int, _data: None) -> None:
        visits[address, size] += 1

    machine.hook_add(unicorn.UC_HOOK_BLOCK, visit)
    machine.emu_start(places["infer"], stop)
    if machine.reg_read(status):
        sys.exit(f"{program.name}: the model returned an error")
    for argument in arguments:
        wanted = argument.values
        found = np.frombuffer(machine.mem_read(places[argument.name], wanted.nbytes), wanted.dtype)
        slack = 0 if np.issubdtype(wanted.dtype, np.integer) else 1e-4 * np.abs(wanted).max()
        if not np.allclose(found, wanted.ravel(), rtol=0, atol=slack):
            sys.exit(f"{program.name}: the results are not those of graphcc run")

    instructions: Counter[str] = Counter()
    for (address, size), times in visits.items():
        name = functions[bisect.bisect(functions, (address + 1, "")) - 1][1]
        instructions[name] += times * count_instructions(machine.mem_read(address, size), is_arm)
    stack = len(bytes(machine.mem_read(RAM, STACK_BYTES)).lstrip(PAINT))
    return Cost(instructions, flash, ram + stack)


def find_models(paths: list[Path]) -> list[Path]:
    models: list[Path] = []
    for path in paths:
        models += sorted([*path.rglob("*.tflite"), *path.rglob("*.onnx")]) or [path]
    return models


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="models, or folders to search")
    parser.add_argument("--cores", default="m4,m3", help=f"some of {','.join(CORES)}")
    parser.add_argument("--levels", default="Os,O2", help="gcc's optimization levels")
    parser.add_argument("--options", default="", help="for graphcc, as in --options=--quantized-io")
    parser.add_argument("--profile", action="store_true", help="also count by function")
    options = parser.parse_args()
    print("| Model | Core | gcc | Instructions | Flash, bytes | RAM, bytes |")
    print("|---|---|---|--:|--:|--:|")
    for model in find_models(options.models):
        name = model.parent.name if model.stem == "model" else model.stem
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            arguments = prepare(model, options.options.split(), work)
            for core in options.cores.split(","):
                for level in options.levels.split(","):
                    program = work / f"{name}-{core}-{level}.elf"
                    flags = "-ffunction-sections -fdata-sections -Wl,--gc-sections -nostartfiles"
                    command = f"{CORES[core]} -{level} {flags} -Wl,-e,infer,--no-warn-rwx-segments"
                    sources: list[Any] = [
                        "-T",
                        work / "program.ld",
                        work / "main.c",
                        work / "model.c",
                    ]
                    subprocess.run([*command.split(), *sources, "-lm", "-o", program], check=True)
                    cost = emulate(program, arguments)
                    figures = f"{cost.instructions.total():,} | {cost.flash:,} | {cost.ram:,}"
                    print(f"| {name} | {core} | `-{level}` | {figures} |", flush=True)
                    for function, count in cost.instructions.most_common(12 * options.profile):
                        print(f"{count:14,} {function}")


if __name__ == "__main__":
    main()
