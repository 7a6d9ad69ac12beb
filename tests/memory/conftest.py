from tests.context.conftest import ann, build, handbook, llm

__all__ = ["ann", "build", "handbook", "llm"]
