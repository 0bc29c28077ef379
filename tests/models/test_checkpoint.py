import gc
import resource
import weakref

import pytest
import torch

from parlai_kg import checkpoint
from parlai_kg.errors import KgError
from parlai_kg.files import atomic


def test_nested_values_come_back(tmp_path):
    contents = {"a": {"state": {0: {"step": torch.tensor(3.0)}}, "rates": [0.5, None]}, "b": torch.eye(2).T}
    checkpoint.save(tmp_path / "model", contents)
    assert checkpoint.load(tmp_path / "model", "a", "absent") == {"a": contents["a"]}
    assert checkpoint.load(tmp_path / "model", "b")["b"].equal(torch.eye(2))


def test_a_cut_a_pickled_and_a_newer_file_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "model"
    checkpoint.save(path, {"model": torch.ones(100)})
    path.write_bytes(path.read_bytes()[:-8])
    torch.save({"model": 1}, tmp_path / "pickled")
    for broken in (path, tmp_path / "pickled"):
        with pytest.raises(KgError, match="not a whole parlai-kg model file"):
            checkpoint.load(broken, "model")
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "VERSION", 99)
        checkpoint.save(path, {})
    with pytest.raises(KgError, match="format 99"):
        checkpoint.load(path, "model")


@pytest.mark.parametrize(("fault", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError(28, "Full"), KgError)])
def test_a_write_that_stops_leaves_the_old_file_and_nothing_else(tmp_path, fault, raised):
    (tmp_path / "model").write_text("old")
    with pytest.raises(raised), atomic(tmp_path / "model") as draft:
        draft.write_text("ne")
        raise fault
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model", "old")]


def test_a_full_disk_gives_one_line_and_leaves_the_old_model(tmp_path):
    checkpoint.save(tmp_path / "model", {"model": "old"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(KgError, match=r"^Cannot write .*model: .*\Z"):
            checkpoint.save(tmp_path / "model", {"model": torch.ones(10_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert checkpoint.load(tmp_path / "model", "model") == {"model": "old"}
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_saving_removes_the_draft_of_a_killed_run_and_of_no_other_file(tmp_path):
    with atomic(tmp_path / "m[1].2") as other:
        killed = atomic(tmp_path / "m[1]")
        left = killed.__enter__().parent
        checkpoint.save(tmp_path / "m[1]", {})
        assert not left.exists()
        other.write_text("Its folder is still there.")


def test_saving_holds_on_to_no_tensor(tmp_path):
    weights = torch.ones(3)
    storage = weakref.ref(weights.untyped_storage())
    gc.disable()
    try:
        checkpoint.save(tmp_path / "model", {"model": weights})
        del weights
        assert storage() is None
    finally:
        gc.enable()
