"""How real endpoints behave, as their documentation and error messages say. Each is a `FakeLLM.vendor`."""

from inference.tokens import count_chat
from tests.context.fake_llm import Step, refusal

THOUGHT = "Let me ponder what the user wants."
# It looks like a credential, and must not be masked as one.
SIGNATURE = "AKIAIOSFODNN7EXAMPLE+CiQB0e2Kb7/4111111111111111=="
CALL = {"id": "call_1", "type": "function", "function": {"name": "balance", "arguments": '{"who": "ann"}'}}


def _calling(request):
    return [message for message in request["messages"] if message.get("tool_calls")]


def newer_openai(request):
    if "max_tokens" in request:
        return refusal(
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
    return None


def older_gemma(request):
    return refusal("System role not supported") if request["messages"][0]["role"] == "system" else None


def mistral(request):
    fields = {name for m in request["messages"] for part in (m, *m.get("tool_calls", ())) for name in part}
    unknown = fields - {"role", "content", "tool_calls", "tool_call_id", "id", "type", "function"}
    unknown |= request.keys() & {"stream_options", "max_completion_tokens"}
    return (
        refusal(f"extra_forbidden {sorted(unknown)}: Extra inputs are not permitted", 422)
        if unknown
        else None
    )


def reasoning(form, text="It is 25 days [1].", needs=500):
    """Thinks for `needs` tokens before it says anything."""

    def answer(request):
        is_cut = request["max_tokens"] < needs
        said, end = ("", "") if is_cut else (text, f"</think>\n\n{text}")
        return {
            "apart": Step(said, fields={"reasoning_content": THOUGHT}, is_cut=is_cut),
            "unseen": Step(said, is_cut=is_cut),
            "tagged": Step(f"<think>\n{THOUGHT}\n{end}", is_cut=is_cut),
            "opened by the template": Step(f"{THOUGHT}\n{end}", is_cut=is_cut),
        }[form]

    return answer


def deepseek(request):
    if not (calling := _calling(request)):
        return Step(None, tool_calls=[CALL], fields={"reasoning_content": THOUGHT})
    if any("reasoning_content" not in message for message in calling):
        return refusal("The `reasoning_content` in the thinking mode must be passed back to the API.")
    return None


def gemini(request):
    if not (calling := _calling(request)):
        return Step(None, tool_calls=[CALL | {"extra_content": {"google": {"thought_signature": SIGNATURE}}}])
    signature = (
        calling[-1]["tool_calls"][0].get("extra_content", {}).get("google", {}).get("thought_signature")
    )
    if signature is None:
        return refusal("Function call is missing a thought_signature in functionCall parts.")
    return None if signature in (SIGNATURE, "skip_thought_signature_validator") else refusal("Corrupted.")


def ollama(window, *, keeps=0.5):
    """Of a prompt that does not fit, newer releases keep half a window, and older ones a whole."""

    def answer(request):
        size = count_chat(request["messages"])
        read = size if size <= window else int(window * keeps)
        return Step("It is 25 days [1].", usage={"prompt_tokens": read, "completion_tokens": 7})

    return answer
