"""CMU_DoG: `kg_cmu_dog` on the default partition, and `kg_cmu_dog:seen` and `:unseen` on the other."""

from collections.abc import Iterable
from typing import Any

from parlai_kg.checkpoint import stored_options
from parlai_kg.corpora import cmu_dog
from parlai_kg.corpora.partitions import partitions, require_clean
from parlai_kg.dialogue import Dialogue
from parlai_kg.tasks.downloads import corpus_folder
from parlai_kg.tasks.teacher import GroundedTeacher


class DefaultTeacher(GroundedTeacher):
    task = "kg_cmu_dog"
    variant = "default"

    def read(self, split: str) -> list[Dialogue]:
        if split != "train":
            trained = partitions(self.stored) | partitions(stored_options(self.opt.get("init_model")))
            if self.opt.get("evaltask"):  # The run's own training task, before any model is saved.
                trained |= partitions(self.opt.get("override", {}))
            require_clean(self.task, trained, self.opt.get("model_file"))
        return cmu_dog.read_cmu_dog(cmu_dog.split_file(corpus_folder(self.opt, "cmu_dog"), split, self.variant))

    def all_texts(self) -> Iterable[str]:
        return cmu_dog.all_texts(corpus_folder(self.opt, "cmu_dog"), self.variant)

    def defaults(self) -> dict[str, Any]:
        return {"knowledge": "select"}


class SeenTeacher(DefaultTeacher):
    task = "kg_cmu_dog:seen"
    variant = "seen"


class UnseenTeacher(DefaultTeacher):
    task = "kg_cmu_dog:unseen"
    variant = "unseen"
