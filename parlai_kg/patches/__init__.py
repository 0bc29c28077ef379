"""Every change that we make to ParlAI 1.7.2, each with its reason. `hook` applies them as ParlAI's modules load.

Any import of ParlAI imports this package, so its modules import nothing heavy until a patch runs.
"""

import warnings

from parlai_kg.patches import command, importing, launching, options, sharing, tasks, training, zoo
from parlai_kg.patches.options import PRESETS
from parlai_kg.patches.registry import CONTEXTS, PATCHES

__all__ = [
    "CONTEXTS",
    "PATCHES",
    "PRESETS",
    "command",
    "importing",
    "launching",
    "options",
    "sharing",
    "tasks",
    "training",
    "zoo",
]

# ParlAI prints the first at every command and the second with every table, and a user can do nothing about either.
warnings.filterwarnings("ignore", "pkg_resources is deprecated", module=r"parlai\.")
warnings.filterwarnings("ignore", "The previous implementation of stack", module=r"parlai\.")
