"""Keeping a reasoning model's thoughts out of its reply, where the server leaves them in the text."""

import re

_ENDS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_TAGS = [*_ENDS, *_ENDS.values()]
# After a backtick, a tag is being talked about.
_TAG = re.compile(rf"(?<!`)(?:{'|'.join(map(re.escape, _TAGS))})")
_LONGEST = max(map(len, _TAGS))
_BEGINNINGS = {tag[:length] for tag in _TAGS for length in range(1, len(tag))}


class ThinkingFilter:
    """Takes a reply in pieces, and passes on what is no thinking.

    Some chat templates open the block themselves, so that only its end is in the reply. With `starts_inside`,
    text is held back until that comes.
    """

    def __init__(self, *, starts_inside: bool = False) -> None:
        self.text = ""
        self.has_thought = False
        self.began_inside = False
        # What was passed on has turned out to be thinking.
        self.has_leaked = False
        self._holding, self._passed = starts_inside, 0
        self._pending = self._end = ""

    def feed(self, piece: str) -> str:
        self._pending += piece
        while self._take_tag():
            pass
        if self._end:
            self._pending = self._pending[-_LONGEST:]
        else:
            self._keep(self._unfinished())
        return self._release()

    def finish(self, *, is_cut: bool) -> str:
        if not self._end:
            self._keep(len(self._pending))
        if self._holding and is_cut:
            self.text, self.has_thought = "", True
        self._holding = False
        return self._release()

    def _take_tag(self) -> bool:
        if self._end:
            _, found, rest = self._pending.partition(self._end)
            if found:
                self._pending, self._end, self._holding = rest, "", False
            return bool(found)
        if not (tag := _TAG.search(self.text[-1:] + self._pending, len(self.text[-1:]))):
            return False
        self._keep(tag.start() - len(self.text[-1:]))
        self._pending, self._end = self._pending[len(tag[0]) :], _ENDS.get(tag[0], "")
        if not self._end and not self.has_thought:
            self.began_inside, self.has_leaked = True, self._passed > 0
            self.text, self._passed, self._holding = "", 0, False
        self.has_thought = True
        return True

    def _unfinished(self) -> int:
        """Where the end begins that the next piece could make a tag."""
        size = len(self._pending)
        return next(
            (at for at in range(max(size - _LONGEST, 0), size) if self._pending[at:] in _BEGINNINGS), size
        )

    def _keep(self, length: int) -> None:
        kept, self._pending = self._pending[:length], self._pending[length:]
        self.text += kept if self.text else kept.lstrip()

    def _release(self) -> str:
        if self._holding:
            return ""
        new, self._passed = self.text[self._passed :], len(self.text)
        return new


def without_thinking(text: str) -> str:
    thinking = ThinkingFilter()
    thinking.feed(text)
    thinking.finish(is_cut=False)
    return thinking.text
