import io
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import parlai
import pytest
import torch
from parlai.core.loader import load_agent_module, load_teacher_module
from parlai.core.opt import Opt
from parlai.utils.logging import logger

from support import executable
from support import parlai as command


def python(code, **kwargs):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, **kwargs).stdout


def test_other_programs_load_only_the_hook(tmp_path):
    loaded = python(
        "import sys; print(*sorted(m for m in sys.modules if m.startswith(('parlai', 'torch'))))", cwd=tmp_path
    )
    assert loaded.split() == ["parlai_kg", "parlai_kg.hook"]


def test_the_library_does_not_import_parlai():
    modules = (
        "models.cntf.model models.dual_wgan.training decoding.search knowledge.grounding corpora.cmu_dog corpora.wow"
    )
    imports = "".join(f"import parlai_kg.{name}\n" for name in modules.split())
    assert python(f"{imports}import sys; print('parlai' in sys.modules)") == "False\n"


def test_short_names_give_our_classes_and_leave_the_stock_ones():
    assert load_agent_module("cntf").__module__ == "parlai_kg.agents.cntf.cntf"
    assert load_teacher_module("kg_wow:unseen").__module__ == "parlai_kg.tasks.kg_wow.agents"
    assert load_agent_module("repeat_label").__module__ == "parlai.agents.repeat_label.repeat_label"
    with pytest.raises(ModuleNotFoundError):
        load_agent_module("cntf/absent")


@pytest.mark.skipif(torch.cuda.is_available(), reason="with a GPU, a stock agent may need FSDP")
def test_agents_start_without_the_compiler_and_leave_fsdp_to_others():
    code = "import sys, parlai.agents.cntf.cntf; print('torch._dynamo' in sys.modules); import torch.distributed.fsdp"
    assert python(code) == "False\n"


@pytest.mark.parametrize(
    ("flags", "listed"),
    [
        ("interactive -m kg_baseline", False),
        ("self_chat -m kg_baseline --selfchat-max-turns 1 --outfile chat", False),
        ("interactive -m kg_baseline --loglevel debug", True),
        ("interactive -m repeat_query", True),
    ],
)
def test_a_chat_with_our_agents_lists_its_options_only_when_debugging(flags, listed, caplog, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "level", logger.level)  # To be put back.
    monkeypatch.setattr(logger, "_cache", {})  # ParlAI's logger remembers the levels of earlier commands.
    command(flags)
    assert ("interactive_mode: True" in caplog.text) == listed


def test_an_empty_line_is_not_answered(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n \nHello\n[EXIT]\n"))
    command("interactive -m kg_baseline --baseline constant --constant-text Quite.")
    printed = capsys.readouterr().out
    assert (printed.count("Enter Your Message"), printed.count("Quite.")) == (4, 1)


def test_a_wrong_flag_gets_two_lines(capsys):
    with pytest.raises(SystemExit):
        command("interactive --documents notes")
    printed = capsys.readouterr()
    assert "--documents notes" in printed.err and len((printed.out + printed.err).splitlines()) == 2


def test_an_old_pickled_opt_file_still_loads(tmp_path):
    (tmp_path / "old.opt").write_bytes(pickle.dumps(Opt(model="seq2seq")))
    assert Opt.load(str(tmp_path / "old.opt")) == {"model": "seq2seq"}


def test_parlai_from_a_clone(tmp_path):
    shutil.copytree(Path(parlai.__file__).parent, tmp_path / "parlai")
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert python("import parlai; print(parlai.__file__)", env=env).startswith(str(tmp_path))
    done = executable("parlai display_data -t kg_demo:unseen -o kg/cntf_dki -dt test -n 1", env=env, cwd=tmp_path)
    assert "walrus" in done.stdout, done.stderr
