"""Each section yields Markdown tables."""

import platform
import statistics
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from commands import REPLY_TOKENS, Bench, Speed, quoted
from workloads import BERT, Conversations, Workloads

from parlai_kg.chat import CHAT_MODEL
from parlai_kg.cli import COMMANDS
from parlai_kg.corpora.cmu_dog import read_cmu_dog, split_file
from parlai_kg.corpora.demo import demo_document
from parlai_kg.files import home
from parlai_kg.models.products import halves_serve
from parlai_kg.patches.registry import is_our_agent
from parlai_kg.patches.zoo import zoo_folder

AUTHORS_FP32 = 195e9
"""FLOP/s of the two cores on which the CNTF authors' code (a0adb25) gave the figures below."""
AUTHORS_TRAINING, AUTHORS_BATCHED, AUTHORS_SINGLE, AUTHORS_MEMORY = 3.6, 2.1, 2.5, 7.7e9
FLOP_A_TURN = 8e9
"""About what the matrix products of training kg/cntf_wow on speed-dialogues.jsonl come to."""

OUR_LIMIT = f"--beam-max-length {REPLY_TOKENS}"
STOCK_LIMIT = f"--label-truncate {REPLY_TOKENS}"
STOCK_INPUT = "--mutators kg_prepend --triples none --text-truncate 128"
STOCK_TRAINING = "--label-truncate 200 --optimizer adam --learningrate 5e-4 --dict-lower true"
SEQ2SEQ = "-m seq2seq --rnn-class gru --attention general --lookuptable enc_dec"
TRANSFORMER = "-m transformer/generator --n-heads 2 --n-positions 256"
SIZES = {
    ("small", 6000): {
        "cntf": "-o kg/cntf_small",
        "dual_wgan": "-o kg/dual_wgan_small",
        "seq2seq": f"{SEQ2SEQ} --embeddingsize 128 --hiddensize 128 --numlayers 1",
        "transformer/generator": f"{TRANSFORMER} --embedding-size 128 --ffn-size 256 --n-layers 1",
    },
    ("large", 30522): {
        "cntf": "-o kg/cntf_wow",
        "dual_wgan": f"-o kg/dual_wgan_wow --tokenizer {BERT}",
        "seq2seq": f"{SEQ2SEQ} --embeddingsize 300 --hiddensize 256 --numlayers 2",
        "transformer/generator": f"{TRANSFORMER} --embedding-size 256 --ffn-size 3072 --n-layers 2",
    },
}


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    return "\n".join([caption, "", lines[0], "|---" * len(header) + "|", *lines[1:]])


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.2f} GB"


def cmu_dog(data: Workloads, name: str, talks: Conversations) -> str:
    return f"-t kg_cmu_dog --selector tfidf --datapath {quoted(data.datapath_of(name, talks))}"


def count_turns(data: Workloads, name: str, talks: Conversations) -> list[int]:
    """Of each dialogue."""
    path = split_file(data.datapath_of(name, talks) / "cmu_dog", "train")
    return [len(dialogue.replies) for dialogue in read_cmu_dog(path)]


def machine(bench: Bench, data: Workloads) -> Iterator[str]:
    info = Path("/proc/cpuinfo").read_text().splitlines() if platform.system() == "Linux" else []
    name = next((line.partition(": ")[2] for line in info if line.startswith("model name")), platform.machine())
    rates = [f"{bench.matmul[kind] / 1e9:.0f} GFLOP/s" if kind in bench.matmul else "none" for kind in ("fp32", "bf16")]
    yield table(
        "The machine, and its rate at a 2048-square matrix product:",
        ["Processor", "Threads", "torch", "fp32", "bf16"],
        [[name, bench.threads, version("torch"), *rates]],
    )


def authors(bench: Bench, data: Workloads) -> Iterator[str]:
    task = f"-t kg_file --kg-file {quoted(data.speed_dialogues)}"
    scale, precisions = bench.matmul["fp32"] / AUTHORS_FP32, sorted(bench.matmul)

    def against(speed: Speed, theirs: float) -> list[str]:
        return [f"{speed.rate:.3g}", f"{speed.rate / (theirs * scale):.3g}x"]

    def training(title: str, speed: Speed, target: str) -> list[str]:
        share = speed.rate * FLOP_A_TURN / bench.matmul[speed.precision]
        return [title, *against(speed, AUTHORS_TRAINING), target, f"{share:.1%}", gigabytes(speed.memory)]

    def train(name: str, flags: str, batch: int, steps: int) -> Speed:
        return bench.speeds(bench.training(name, f"-o kg/cntf_wow {task} {flags}", batch, steps))[0]

    trained = {kind: train(kind, f"--precision {kind}", 37, 9) for kind in precisions}
    plain = train("plain", "-m plain:PlainAgent --precision fp32", 1, 2)
    yield table(
        f"Training `kg/cntf_wow` ({trained['fp32'].parameters / 1e6:.0f}M parameters), 37 turns a batch with "
        f"{trained['fp32'].triples:.0f} triples each. The authors' rates are scaled to this machine by {scale:.2f}:",
        ["Code", "Turns/s", "Against the authors'", "Target", "Of the matrix-product limit", "Peak memory"],
        [
            ["The authors', fp32", f"{AUTHORS_TRAINING * scale:.3g}", "1x", "", "", f"{AUTHORS_MEMORY / 1e9} GB"],
            training("The plain transcription, fp32, one turn a batch", plain, ""),
            *(training(f"Ours, {kind}", trained[kind], {"bf16": "10x", "fp32": "5x"}[kind]) for kind in precisions),
        ],
    )
    # The authors' batch is 8. A dialogue has 4.5 turns, so these numbers of steps meet early and late turns alike.
    decodings = precisions if "bf16" in precisions or not halves_serve() else ["fp16-weights", "fp32"]
    cases = [(kind, 8, 13, AUTHORS_BATCHED, "12x") for kind in decodings]
    cases += [(decodings[0], 32, 5, AUTHORS_BATCHED, "12x")]
    cases += [(kind, 1, 54, AUTHORS_SINGLE, "6x") for kind in decodings]
    yield table(
        f"Decoding with the same model, beam 4, {REPLY_TOKENS} tokens:",
        ["Turns a batch", "Precision", "The authors' turns/s", "Ours", "Ratio", "Target", "Peak memory"],
        [
            [batch, kind, f"{theirs * scale:.3g}", *against(speed, theirs), target, gigabytes(speed.memory)]
            for kind, batch, steps, theirs, target in cases
            for speed in bench.speeds(bench.decoding("fp32", f"{task} --precision {kind} {OUR_LIMIT}", batch, steps))
        ],
    )


def agents(bench: Bench, data: Workloads) -> Iterator[str]:
    task, rows = cmu_dog(data, "tenth", data.sample(10)), []
    for (size, words), by_agent in SIZES.items():
        speeds = {}
        for agent, flags in by_agent.items():
            name, training, decoding = f"{size}-{agent.partition('/')[0]}", "", OUR_LIMIT
            if not is_our_agent(agent):
                training = f"{STOCK_INPUT} {STOCK_TRAINING} --dict-file {quoted(data.dictionary(words))}"
                decoding = f"{STOCK_INPUT} {STOCK_LIMIT}"
            speeds[agent] = bench.speeds(
                bench.training(name, f"{flags} {task} {training}", 32, 6),
                bench.decoding(name, f"{task} {decoding}", 8, 6),
            )
        for agent, pair in speeds.items():
            pairs = zip(pair, speeds["transformer/generator"], strict=True)
            rates = [cell for own, its in pairs for cell in (f"{own.rate:.0f}", f"{own.rate / its.rate:.1f}x")]
            about = [f"`{agent}`", size, f"{pair[0].parameters / 1e6:.1f}M", pair[0].precision]
            rows.append([*about, gigabytes(pair[0].memory), *rates])
    measures = ["Memory in training", "Training, turns/s", "Ratio", "Decoding, turns/s", "Ratio"]
    yield table(
        f"On CMU_DoG. Training has 32 turns a batch, and decoding 8, with beam 4 and {REPLY_TOKENS} tokens. "
        "Ratios are to `transformer/generator`:",
        ["Agent", "Size", "Parameters", "Precision", *measures],
        rows,
    )


def scaling(bench: Bench, data: Workloads) -> Iterator[str]:
    apart, joined = data.chains(2, 2 if bench.tiny else 10)
    cases = [
        ("20 conversations", "apart", apart, 4, 100),
        ("The same, joined in tens", "joined", joined, 4, 100),
        ("A fiftieth of the training set", "fiftieth", data.sample(50), 16, 30),
        ("A fifth of it", "fifth", data.sample(10 if bench.tiny else 5), 16, 30),
    ]
    rows = []
    for title, name, talks, batch, steps in cases:
        (speed,) = bench.speeds(bench.training(name, f"-o kg/cntf_small {cmu_dog(data, name, talks)}", batch, steps))
        turns = count_turns(data, name, talks)
        sizes = [f"{sum(turns):,}", f"{statistics.mean(turns):.0f}", f"{speed.triples:.0f}", batch]
        rows.append([title, *sizes, f"{1000 / speed.rate:.1f} ms", f"{speed.start:.1f} s", gigabytes(speed.memory)])
    yield table(
        "Training `kg/cntf_small` on CMU_DoG, at ten times the dialogue length and ten times the corpus:",
        ["Data", "Turns", "A dialogue", "Triples a turn", "Batch", "Time a turn", "First step done", "Peak memory"],
        rows,
    )


def triples(bench: Bench, data: Workloads) -> Iterator[str]:
    talks, empty = data.sample(1000 if bench.tiny else 17), bench.folder / "home"
    empty.mkdir()
    for shared in (*home().glob("conceptnet*"), home() / "spacy"):
        (empty / shared.name).symlink_to(shared)
    command = f"parlai display_data {cmu_dog(data, 'triples', talks)} -dt train -n 1"
    cold, warm = (bench.run(command, environment={"PARLAI_KG_HOME": str(empty)}).seconds for _ in range(2))
    turns = sum(count_turns(data, "triples", talks))
    yield table(
        f"Building the triples of {len(talks)} CMU_DoG conversations ({turns:,} turns), by `parlai display_data`:",
        ["With an empty cache", "With a full one", "Turns built a second"],
        [[f"{cold:.1f} s", f"{warm:.1f} s", f"{turns / (cold - warm):.0f}"]],
    )


def startup(bench: Bench, data: Workloads) -> Iterator[str]:
    helps = {name: bench.run(f"parlai-kg {name} --help").seconds for name in COMMANDS}
    slowest = max(helps, key=helps.__getitem__)
    rows = [
        ["`parlai-kg --help`", "The end", statistics.median(bench.run("parlai-kg --help").seconds for _ in range(5))],
        [f"`parlai-kg {slowest} --help`, the slowest of its kind", "The end", helps[slowest]],
    ]
    bench.run(f"parlai {bench.training('demo', '-m cntf -o kg/tiny -t kg_demo', 2, 1)}")
    chats = {"a tiny CNTF": bench.model_file("demo")}
    if (zoo_folder() / "chat" / "model").exists() and not bench.tiny:
        chats[f"`{CHAT_MODEL}`"] = CHAT_MODEL
    (notes := bench.folder / "notes.md").write_text(demo_document())
    for title, model in chats.items():
        chat = bench.run(f"parlai interactive -mf {model} --documents {quoted(notes)}", stdin="What do otters eat?\n")
        rows += [[f"`parlai interactive --documents`, with {title}", "The prompt", chat.prompts[0]]]
        rows += [["", "The first reply", chat.prompts[1]]]
    yield table("Start-up:", ["Command", "Until", "Seconds"], [[*row[:2], f"{row[2]:.2f}"] for row in rows])


SECTIONS = {section.__name__: section for section in (machine, authors, agents, scaling, triples, startup)}
