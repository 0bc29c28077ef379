"""Our shipped models, and fine-tuning."""

from importlib import import_module
from pathlib import Path
from typing import Any

from parlai_kg.errors import KgError
from parlai_kg.patches.registry import around, is_our_agent, patches


def zoo_folder() -> Path:
    return Path(import_module("parlai_kg.zoo").__path__[0])


@patches("parlai.core.build_data")
def shipped_models(module: Any) -> None:
    """ParlAI would download a `zoo:` model into its data folder. Ours are in the package."""

    @around(module, "modelzoo_path")
    def _(original: Any, datapath: str | None, path: str | None) -> str | None:
        if not str(path).startswith("zoo:kg/"):
            return original(datapath, path)
        known = {f"zoo:kg/{file.parent.name}/model": file for file in sorted(zoo_folder().glob("*/model"))}
        if path not in known:
            raise KgError(f"{path} is unknown. Choose from {', '.join(known)}.")
        return str(known[path])


@patches("parlai.scripts.train_model")
def read_only_zoo(module: Any) -> None:
    """Training under a shipped model's name would overwrite it."""

    @around(module.TrainLoop, "__init__")
    def _(original: Any, self: Any, opt: Any) -> None:
        path = Path(opt.get("model_file") or "").resolve()
        if path.name == "model" and path.parents[1:2] == (zoo_folder().resolve(),) and path.exists():
            name = f"zoo:kg/{path.parent.name}/model"
            raise KgError(f"-mf {name} would overwrite a shipped model. Use --init-model {name} -mf NEW.")
        original(self, opt)


@patches("parlai.core.params")
def agent_of_init_model(module: Any) -> None:
    """`--init-model` needs `-m` beside it, though each of our models can be opened by only one agent."""

    @around(module, "get_model_name")
    def name(original: Any, opt: Any) -> str | None:
        if (model := original(opt)) or not opt.get("init_model"):
            return model
        options = Path(f"{module.modelzoo_path(opt.get('datapath'), opt['init_model'])}.opt")
        model = module.Opt.load(str(options)).get("model") if options.exists() else None
        return model if is_our_agent(model) else None

    @around(module.ParlaiParser, "_process_args_to_opts")
    def _(original: Any, self: Any, *args: Any) -> None:
        original(self, *args)
        if self.opt.get("init_model") and not self.opt.get("model"):
            self.opt["model"] = module.get_model_name(self.opt)


@patches("parlai.core.agents")
def quiet_fine_tuning(module: Any) -> None:
    """ParlAI advises copying every flag of `--init-model`, its rate and its length too. Our files keep their sizes."""

    @around(module, "compare_init_model_opts")
    def _(original: Any, opt: Any, current: Any) -> None:
        if not is_our_agent(current.get("model")):
            original(opt, current)
        elif opt.get("init_model"):
            opt["init_model"] = module.modelzoo_path(opt["datapath"], opt["init_model"])
