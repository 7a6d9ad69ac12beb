"""Contexts, conversations and the language model."""

from django.core.exceptions import ImproperlyConfigured

from knowgate.settings.environment import env, json_object

CONTEXT_STAGES = env.list(
    "CONTEXT_STAGES",
    default=[
        "context.stages.intent.intent",
        "context.stages.instructions.instructions",
        "context.stages.history.history",
        "context.stages.memories.memories",
        "context.stages.project.project",
        "context.stages.policies.policies",
        "context.stages.knowledge.knowledge",
        "context.stages.tool_results.tool_results",
    ],
)
TOKENIZERS = env.dict("TOKENIZERS", default={})

SUMMARY_AFTER_MESSAGES = env.int("SUMMARY_AFTER_MESSAGES", 20)
SUMMARY_AFTER_TOKENS = env.int("SUMMARY_AFTER_TOKENS", 2000)
SUMMARY_KEEP_MESSAGES = env.int("SUMMARY_KEEP_MESSAGES", 6)
SUMMARY_TOKENS = env.int("SUMMARY_TOKENS", 400)

LLM_URL = env.str("LLM_URL", "")
LLM_MODEL = env.str("LLM_MODEL", "")
LLM_KEY = env.str("LLM_KEY", "")
LLM_MAX_SENSITIVITY = env.str("LLM_MAX_SENSITIVITY", "internal").strip().lower()
LLM_WINDOW = env.int("LLM_WINDOW", 8192)
LLM_PROMPT_PRICE = env.float("LLM_PROMPT_PRICE", 0)
LLM_COMPLETION_PRICE = env.float("LLM_COMPLETION_PRICE", 0)
LLM_TIMEOUT = env.float("LLM_TIMEOUT", 60)
LLM_RETRIES = env.int("LLM_RETRIES", 2)
LLM_EXTRA_BODY = json_object("LLM_EXTRA_BODY")
LLM_HEADERS = json_object("LLM_HEADERS", str)
LLM_TOKEN_FIELD = env.str("LLM_TOKEN_FIELD", "") or "auto"
LLM_THINKING_TOKENS = env.int("LLM_THINKING_TOKENS") if env.str("LLM_THINKING_TOKENS", "") else None
LLM_STARTS_THINKING = env.bool("LLM_STARTS_THINKING", False)

if LLM_MAX_SENSITIVITY not in ("public", "internal", "confidential", "restricted"):
    raise ImproperlyConfigured(
        "KNOWGATE_LLM_MAX_SENSITIVITY must be public, internal, confidential or restricted."
    )
if LLM_URL and not LLM_URL.startswith(("http://", "https://")):
    raise ImproperlyConfigured("KNOWGATE_LLM_URL must start with http:// or https://.")
if LLM_TOKEN_FIELD not in ("auto", "max_tokens", "max_completion_tokens"):
    raise ImproperlyConfigured("KNOWGATE_LLM_TOKEN_FIELD must be auto, max_tokens or max_completion_tokens.")
if (LLM_THINKING_TOKENS or 0) < 0:
    raise ImproperlyConfigured("KNOWGATE_LLM_THINKING_TOKENS must be 0 or more.")
if LLM_WINDOW < 1024:
    raise ImproperlyConfigured("KNOWGATE_LLM_WINDOW must be at least 1024.")
