"""Put a trained model in the zoo: python -m parlai_kg.zoo.shipping MODEL NAME"""

import argparse
import json
from pathlib import Path

from parlai_kg import checkpoint

OF_THE_RUN = frozenset(
    {
        *("datapath", "download_path", "parlai_home", "model_file", "dict_file", "init_model", "init_opt", "kg_file"),
        *("override", "starttime", "skip_generation", "task", "evaltask", "multitask_weights", "batchsize"),
        *("kg_metrics", "precision", "label_truncate", "selector"),
    }
)
"""Options that name the trainer's files, or that a user of the model would not want to inherit."""


def ship(source: Path, target: Path) -> None:
    """Weights are halved to fp16, and the training state is left behind."""
    parts = checkpoint.load(source, "model", "trained")
    weights = parts["model"]["weights"]
    weights.update({name: weight.half() for name, weight in weights.items() if weight.is_floating_point()})
    settings = parts["trained"]["kg_settings"].items()
    # Chat takes the first task's flags, and those of a task with gold knowledge leave it the learned selector.
    parts["trained"]["kg_settings"] = dict(sorted(settings, key=lambda item: item[1]["knowledge"] != "gold"))
    checkpoint.save(target, parts)
    options = json.loads(Path(f"{source}.opt").read_bytes())
    kept = {name: value for name, value in sorted(options.items()) if name not in OF_THE_RUN and value is not None}
    Path(f"{target}.opt").write_text(json.dumps(kept, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("name", help="It will load as zoo:kg/NAME/model.")
    args = parser.parse_args()
    ship(args.model, Path(__file__).parent / args.name / "model")


if __name__ == "__main__":
    main()
