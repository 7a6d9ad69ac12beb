"""Whether a language model answers, keeps its thinking apart, and reads as much as its window says."""

from dataclasses import replace

from inference.chat import ChatModel, ChatUnavailable, PromptCut, Usage
from knowgate.operations.doctor.finding import Finding

_PART = "Language model"
# A longer test would cost real money, and servers that cut do so below this.
_MOST_TOKENS = 40_000
_FILLED = 0.85
# Any tokenizer makes one token of each of these words.
_FILLER = "one day the old man went to the sea and "
_CODE = "4827"


def _window(model: ChatModel) -> Finding:
    size = int(_FILLED * min(model.window, _MOST_TOKENS))
    prompt = f"The code is {_CODE}.\n{_FILLER * (size // len(_FILLER.split()))}\nReply with only the code."
    spent: list[Usage] = []
    try:
        reply = replace(model, meter=spent.append).complete(
            [{"role": "user", "content": prompt}], max_tokens=20
        )
    except PromptCut as error:
        remedy = (
            "Raise the server's window (for Ollama, OLLAMA_CONTEXT_LENGTH), or lower KNOWGATE_LLM_WINDOW."
        )
        return Finding(_PART, f"{error} It had {size:,}.", remedy)
    except ChatUnavailable as error:
        remedy = "Lower KNOWGATE_LLM_WINDOW to the server's, or raise KNOWGATE_LLM_TIMEOUT if it is slow."
        return Finding(_PART, f"With a prompt of {size:,} tokens: {error}", remedy)
    if spent[-1].estimated and _CODE not in reply.text:
        return Finding(
            _PART, f"{model.name} answers. It reports no usage, so a cut prompt would go unnoticed."
        )
    return Finding(_PART, f"{model.name} answers, and read all of a prompt of {size:,} tokens.")


def examine_chat_model(model: ChatModel) -> Finding:
    model = replace(model, retries=0)
    try:
        model.complete([{"role": "user", "content": "Say OK."}], max_tokens=500)
    except ChatUnavailable as error:
        remedy = "Check KNOWGATE_LLM_URL, which usually ends in /v1, KNOWGATE_LLM_MODEL and KNOWGATE_LLM_KEY."
        return Finding(_PART, str(error), remedy)
    if model.habits.starts_thinking and not model.starts_thinking:
        remedy = "Turn on the server's reasoning parser, or set KNOWGATE_LLM_STARTS_THINKING=true."
        return Finding(
            _PART, f"{model.name} begins its replies with thinking that has no opening tag.", remedy
        )
    return _window(model)
