"""Two gloo ranks on loopback, through the real commands."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from parlai_kg import checkpoint
from parlai_kg.launch import launch
from parlai_kg.patches.launching import PRELOADED

import ranked
from support import parlai, write_dialogues

AGENTS = pytest.mark.parametrize("agent", ["ranked:Cntf", "ranked:DualWgan"])
QUICK = "-o kg/tiny --precision fp32 --skip-generation true --hidden-size 8 --embedding-size 8 --kg-metrics none"


@pytest.fixture
def task(tmp_path):
    """Thirteen one-turn dialogues in each split. Replies differ in length, and only some have knowledge or triples."""
    for split in ("train", "valid", "test"):
        grounds = [{"knowledge": ["Owls eat mice."], "triples": [["owl", "IsA", "bird"]]}, {"triples": []}]
        dialogues = [[f"Owl {n}?", {"content": f"It eats {n}{' mice' * n}.", **grounds[n % 2]}] for n in range(13)]
        write_dialogues(tmp_path / f"{split}.jsonl", dialogues)
    return f"-t kg_file --kg-file {tmp_path}"


def notes(model_file, name):
    paths = [Path(f"{model_file}.{name}{rank}") for rank in (0, 1)]
    return [path.read_text().splitlines() if path.exists() else [] for path in paths]


def weights(model_file):
    return checkpoint.load(model_file, "model")["model"]["weights"]


def assert_ranks_agree(model_file):
    for rank in (0, 1):
        torch.testing.assert_close(torch.load(f"{model_file}.weights{rank}"), weights(model_file), rtol=0, atol=0)


def scores(report):
    return {name: metric.value() for name, metric in report.items() if not metric.is_global}


@AGENTS
@pytest.mark.parametrize("flags", ["-bs 2 -tstep 3", "-bs 1 -tstep 3 --update-freq 2 --num-workers 1"])
def test_ranks_share_out_the_dialogues_and_end_with_equal_weights(agent, flags, task, tmp_path):
    """With no seed, so each rank draws other weights at first."""
    model = tmp_path / "m"
    valid, test = parlai(f"multiprocessing_train -m {agent} {QUICK} {task} -mf {model} {flags}")
    assert_ranks_agree(model)
    assert (valid["exs"], test["exs"], valid["total_train_updates"]) == (13, 13, 3)
    first, second = notes(model, "read")
    assert len(first) == len(second) == 6 and len({*first, *second}) == 12
    first, second = notes(model, "drew")
    assert len({*first, *second}) == 2 * len(first)
    assert notes(model, "saved") == [[str(model)], []]


@pytest.mark.parametrize("batches", [1, 2])
def test_an_update_is_that_of_one_process_with_the_doubled_batch(batches, task, tmp_path):
    """Plain SGD, since Adam would hide a gradient's wrong scale."""
    flags = f"-m cntf {QUICK} {task} --seed 1 --dropout 0 -opt sgd -lr 0.5 -clip 1 -tstep 3 --update-freq {batches}"
    alone, _ = parlai(f"train_model {flags} -mf {tmp_path}/alone -bs 2")
    together, _ = parlai(f"multiprocessing_train {flags} -mf {tmp_path}/together -bs 1")
    torch.testing.assert_close(weights(tmp_path / "together"), weights(tmp_path / "alone"), rtol=0, atol=1e-5)
    assert scores(together) == pytest.approx(scores(alone), rel=1e-5)


def test_gradients_are_weighted_and_a_parameter_that_no_rank_used_gets_none():
    assert launch(ranked.gradients, 2, gpus=0, preload=PRELOADED) == [([7, 7], [3, 3], None)] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ranks_divide_the_threads_and_bind_only_loopback(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 6)
    for threads, addresses in launch(ranked.surroundings, 2, gpus=0, preload=PRELOADED):
        assert threads == 3
        assert addresses and addresses <= {"0100007F", f"{'0' * 24}01000000"}


def test_a_resumed_run_ends_where_an_unbroken_one_does(task, tmp_path):
    flags = f"multiprocessing_train -m dual_wgan {QUICK} {task} -bs 2 -sval true --seed 1"
    parlai(f"{flags} -mf {tmp_path}/whole -tstep 5")
    for steps in (2, 5):
        parlai(f"{flags} -mf {tmp_path}/parts -tstep {steps}")
    torch.testing.assert_close(weights(tmp_path / "parts"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_ranks_can_load_the_compiled_kernels(task, tmp_path):
    flags = f"-m cntf {QUICK} --hidden-size 64 {task} -mf {tmp_path}/m -tstep 1 -bs 4 --distributed-world-size 2"
    assert parlai(f"multiprocessing_train {flags}")[0]["exs"] == 13


def test_triples_are_built_once(tmp_path):
    for split in ("train", "valid", "test"):
        write_dialogues(tmp_path / f"{split}.jsonl", [[f"Do {n} {split} otters swim?", "Yes."] for n in range(3)])
    task = f"-t kg_file --kg-file {tmp_path} --graph demo"
    parlai(f"multiprocessing_train -m ranked:Cntf {QUICK} {task} -mf {tmp_path}/m -bs 1 -tstep 1")
    assert notes(tmp_path / "m", "built") == [["3", "3", "3"], []]


@pytest.mark.parametrize(
    ("agent", "flags"), [("cntf", "-bs 1"), ("cntf", "-bs 4 -dynb full --truncate 50"), ("dual_wgan", "-bs 4")]
)
def test_evaluation_counts_each_example_once(agent, flags, tmp_path):
    """Shards differ in dialogues and in turns, and the second task leaves a rank with none."""
    talks = [[f"Owl {n}?", {"content": f"It eats {n} mice at night.", "triples": []}] * (n + 1) for n in range(5)]
    write_dialogues(tmp_path / "d.jsonl", talks)
    (tmp_path / "one.txt").write_text("text:Bat?\tlabels:It eats moths.\tepisode_done:True\n")
    task = f"-t kg_file,fromfile --kg-file {tmp_path}/d.jsonl --fromfile-datapath {tmp_path}/one.txt --triples none"
    parlai(f"train_model -m {agent} {QUICK} {task} -mf {tmp_path}/m -bs 4 -tstep 6 -lr 0.05 --seed 1")
    command = f"-mf {tmp_path}/m {task} {flags} --kg-metrics overlap,habits,corpus_bleu_4 --beam-max-length 8"
    alone = scores(parlai(f"eval_model {command}"))
    together = parlai(f"multiprocessing_eval {command} -rf {tmp_path}/report.json")
    assert together == pytest.approx({**together, **alone}, rel=1e-4)
    assert together["exs"] == 16 and together["corpus_bleu_1"] > 0 and 0 < together["distinct_1"] < 1
    assert json.loads((tmp_path / "report.json").read_text())["opt"]["rank"] == 0


def test_a_limit_on_examples_is_for_all_ranks_together(task):
    assert parlai(f"multiprocessing_eval -m repeat_label {task} --kg-metrics none -ne 5")["exs"] == 5


@pytest.mark.parametrize("datatype", ["train", "train:stream"])
def test_our_agent_on_a_stock_teacher(datatype, tmp_path):
    task = f"-t integration_tests:nocandidate -dt {datatype} --triples none --seed 1"
    sizes = QUICK.removesuffix("--kg-metrics none")
    valid, _ = parlai(f"multiprocessing_train -m ranked:Cntf {sizes} {task} -mf {tmp_path}/m -bs 4 -tstep 2")
    assert_ranks_agree(tmp_path / "m")
    assert valid["exs"] == 100
    first, second = notes(tmp_path / "m", "read")
    assert not set(first) & set(second)


def test_a_stock_agent_on_cpus(task, tmp_path):
    flags = f"-m seq2seq -hs 8 -esz 8 {task} -bs 2 -tstep 3 --skip-generation true --kg-metrics none"
    valid, _ = parlai(f"multiprocessing_train {flags} -mf {tmp_path}/m")
    assert valid["exs"] == 13
    again = parlai(f"eval_model -mf {tmp_path}/m {task} --kg-metrics none")
    assert again["loss"].value() == pytest.approx(valid["loss"].value(), rel=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-m ranked:Killed", "Rank 1 was killed by SIGKILL"),
        ("-m ranked:Mistaken", "Only one rank knows."),
        ("-m cntf --hops 0", "--hops must be at least 1"),
        ("-m cntf --kg-file missing.jsonl", "Cannot read missing.jsonl"),
        ("-m cntf --distributed-world-size 0", "--distributed-world-size must be from 1 to"),
        ("-m cntf --ddp-backend zero2", "--ddp-backend zero2"),
        ("-m cntf -dt train:ordered", "the same batches"),
    ],
)
def test_a_failure_ends_the_run_with_one_line(flags, message, task, tmp_path):
    with pytest.raises(SystemExit, match=rf"^parlai: .*{message}.*\Z"):
        parlai(f"multiprocessing_train {QUICK} {task} -mf {tmp_path}/m -bs 2 --no-cuda {flags}")


# torchrun's first node would listen on every interface, but takes over a store that its process already has.
FIRST_NODE = """
import sys, torch.distributed.run as run
listener, port, *arguments = sys.argv[1:]
given = {"master_listen_fd": int(listener), "multi_tenant": True}
store = run.torch.distributed.TCPStore("127.0.0.1", int(port), None, True, **given)
run.main(arguments)
"""


def test_torchrun_on_two_nodes(task, tmp_path):
    environment = {
        **os.environ,
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
        "PYTHONPATH": str(Path(ranked.__file__).parent),
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        command = (
            f"--nnodes 2 --nproc-per-node 1 --master-addr 127.0.0.1 --master-port {port} -m parlai "
            f"multiprocessing_train -m ranked:DualWgan {QUICK} {task} -mf {tmp_path}/m -bs 2 -tstep 2 --no-cuda"
        )
        starts = [["-c", FIRST_NODE, str(listener.fileno()), str(port)], ["-m", "torch.distributed.run"]]
        nodes = [
            subprocess.Popen(
                [sys.executable, *start, f"--node-rank={rank}", *command.split()],
                env=environment,
                pass_fds=[listener.fileno()],
            )
            for rank, start in enumerate(starts)
        ]
    try:
        assert [node.wait(300) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    assert_ranks_agree(tmp_path / "m")
    assert len({line for lines in notes(tmp_path / "m", "read") for line in lines}) == 8
