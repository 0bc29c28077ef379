"""Train the models of recipes.toml, score them by `parlai-kg report`, and put the tables in docs/results.md.

What is finished is skipped, and a stopped run goes on. Any other flag, such as --datapath, goes to every command.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
DOCS = HERE.parents[1] / "docs"
RECIPES = tomllib.loads((HERE / "recipes.toml").read_text("utf-8"))
METRICS = "ppl,word_ppl,f1,knowledge_f1,rare_word_f1,corpus_bleu_4"


def run(command: str, *arguments: object) -> None:
    program, *words = [*shlex.split(command), *map(str, arguments)]
    print("$", shlex.join([program, *words]), file=sys.stderr)
    if subprocess.run([Path(sys.executable).with_name(program), *words], check=False).returncode:
        sys.exit("That command failed. Run this one again to go on from there.")


def trained(name: str, runs: Path, flags: Sequence[str]) -> list[Path]:
    """The model's file for each of its seeds."""
    recipe = RECIPES["models"][name]
    files = {seed: runs / f"{name}-{seed}" / "model" for seed in range(1, recipe.get("seeds", 1) + 1)}
    for seed, file in files.items():
        if not (done := file.with_name("done")).exists():
            command = f"parlai train_model {RECIPES['every_model']} {recipe['flags']} --seed {seed}"
            run(command.format_map(RECIPES["common"]), "-mf", file, *flags)
            done.touch()
    return list(files.values())


def report(recipe: dict[str, Any], output: Path, runs: Path, flags: Sequence[str]) -> None:
    systems = []
    for row, source in recipe["systems"].items():
        files = [source] if source.startswith("zoo:") else trained(source, runs, flags)
        systems += [f"{row}={file}" for file in files]
    metrics = ",".join([METRICS, *recipe.get("more_metrics", ())])
    run(f"parlai-kg report {recipe['flags']} -bs 32 --kg-metrics {metrics}", *systems, "--output", output, *flags)


def tables(markdown: str) -> str:
    """A report's tables under their titles, without the notes and the paired tests."""
    found = re.findall(r"^### (.*)\n\n((?:\|.*\n)+)", markdown, re.MULTILINE)
    return "".join(f"**{title}**\n\n{table}\n" for title, table in found if not title.endswith("paired tests"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="make results RESULTS=...", description=__doc__)
    parser.add_argument("--reports", help=f"Any of {', '.join(RECIPES['reports'])}, with commas. By default, all.")
    parser.add_argument("--runs", type=Path, default=Path("models/results"), help="The folder for models and reports.")
    parser.add_argument("--publish", action="store_true", help="Also write the reports into docs/.")
    args, flags = parser.parse_known_args()
    names = args.reports.split(",") if args.reports else list(RECIPES["reports"])
    if unknown := set(names) - RECIPES["reports"].keys():
        parser.error(f"{min(unknown)} is no report. Choose from {', '.join(RECIPES['reports'])}.")
    args.runs.mkdir(parents=True, exist_ok=True)
    for name in names:
        report(RECIPES["reports"][name], output := args.runs / f"{name}.md", args.runs, flags)
        if args.publish:
            markdown, page = output.read_text("utf-8"), DOCS / "results.md"
            (DOCS / "results" / output.name).write_text(markdown, "utf-8")
            before, _, after = page.read_text("utf-8").split(mark := f"<!-- {name} -->\n")
            page.write_text(mark.join([before, tables(markdown), after]), "utf-8")


if __name__ == "__main__":
    main()
