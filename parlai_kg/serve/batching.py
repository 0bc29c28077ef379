"""The queue in front of the model. All that waits while one batch runs becomes the next batch."""

import asyncio
import logging
from collections import deque
from concurrent.futures import ThreadPoolExecutor

from parlai_kg.chat import Bot, Question, Reply
from parlai_kg.errors import KgError
from parlai_kg.serve.limits import Limits
from parlai_kg.serve.refusals import Refusal

GATHER_SECONDS = 0.01
"""An idle model waits this long for company, or the first of a burst would keep the rest waiting for a whole turn."""


class Batcher:
    """Used from the event loop alone, so it needs no lock. The model runs in one other thread."""

    def __init__(self, bot: Bot, limits: Limits) -> None:
        self.bot, self.limits = bot, limits
        self.waiting: deque[tuple[Question, asyncio.Future[Reply | Exception]]] = deque()
        self._thread = ThreadPoolExecutor(1, "model")
        self._work: asyncio.Task[None] | None = None

    async def ask(self, question: Question) -> Reply:
        if len(self.waiting) >= self.limits.max_queue:
            reason = f"The server is busy: its queue holds {self.limits.max_queue:,} at most. Try again in a moment."
            raise Refusal(429, "queue_full", reason)
        future = asyncio.get_running_loop().create_future()
        self.waiting.append((question, future))
        if not self._work or self._work.done():
            self._work = asyncio.create_task(self._drain())
        result = await asyncio.shield(future)  # The batch sets it, whether or not this request is still there.
        if isinstance(result, Refusal):
            raise result
        if isinstance(result, KgError):
            raise Refusal(400, "invalid_value", str(result))
        if isinstance(result, Exception):  # Its text may name files of this machine.
            logging.getLogger(__name__).error("The model could not reply.", exc_info=result)
            raise Refusal(500, "model_error", "The model could not reply to that. Try another message.")
        return result

    def stop(self) -> None:
        """Turn away all that wait, so that stopping takes one batch at most."""
        while self.waiting:
            self.waiting.popleft()[1].set_result(Refusal(503, "stopping", "The server is stopping."))

    async def _drain(self) -> None:
        await asyncio.sleep(GATHER_SECONDS)
        while self.waiting:
            batch = [self.waiting.popleft() for _ in range(min(len(self.waiting), self.limits.max_batch))]
            questions = [question for question, _ in batch]
            try:
                results = await asyncio.get_running_loop().run_in_executor(self._thread, self.bot.answer, questions)
            except Exception as error:  # Or they would wait for ever.
                results = [error] * len(batch)
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)
