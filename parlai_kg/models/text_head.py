"""The copy head over a text. CNTF has two, and the dual-WGAN may have one."""

from torch import Tensor, nn

from parlai_kg.models.copying import Continuation, CopyHead, Gate
from parlai_kg.models.memory import Memory, MultiHopAttention
from parlai_kg.models.packing import Steps


class TextHead(nn.Module):
    """Attends to the dialogue or the knowledge, and offers its tokens for copying."""

    def __init__(self, size: int, hops: int, continuation: bool) -> None:
        super().__init__()
        self.attention = MultiHopAttention(size, hops)
        self.gate = Gate(size)  # Eq. 9 and 11.
        self.continuation = Continuation() if continuation else None

    def forward(self, states: Tensor, steps: Steps, memory: Memory, said: Tensor) -> tuple[Tensor, CopyHead, Memory]:
        bonus = None
        if self.continuation:
            matched = Continuation.matched(memory.tokens, said, states.shape[1])
            bonus = self.continuation.score_bonus(matched)
        (context, weights), memory = self.attention(states, steps, memory, bonus)
        gate = self.gate.logit(states, context)
        if self.continuation:
            gate = gate + self.continuation.gate_bonus(matched, weights)
        return context, CopyHead(memory.tokens[:, None], weights, gate), memory
