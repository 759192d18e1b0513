from tests.memory.conftest import cli  # noqa: F401
