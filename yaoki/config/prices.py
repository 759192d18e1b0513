"""The price of a model call: the user's own, or else the one in the genai-prices package."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, model_validator

_PER_MILLION = 1e-6

Dollars = Annotated[float, Field(ge=0, le=1e9)]


class Tokens(NamedTuple):
    """The counts of one call. No token is in two of the first four."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0


class Price(BaseModel):
    """One `[prices.MODEL]` table, in US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_not_split_at_a_dot(cls, table: object) -> object:
        if isinstance(table, dict) and any(isinstance(value, dict) for value in table.values()):
            raise ValueError('a name with a dot needs quotes, as in [prices."gpt-5.5"]')
        return table

    def of(self, call: Tokens) -> float:
        return _PER_MILLION * (
            self.input * call.input
            + (self.input if self.cache_read is None else self.cache_read) * call.cache_read
            + (self.input if self.cache_write is None else self.cache_write) * call.cache_write
            + self.output * call.output
        )


class PriceList:
    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = {model.strip().lower(): price for model, price in own.items()}

    def is_own(self, model: str) -> bool:
        return model.lower() in self._own

    def has(self, model: str) -> bool:
        return self.cost(model, Tokens(input=1)) is not None

    def cost(self, model: str, call: Tokens) -> float | None:
        """Return what the call cost in US dollars, or None if the model has no known price."""
        if own := self._own.get(model.lower()):
            return own.of(call)
        return _listed_cost(model, call) if model else None


def _listed_cost(model: str, call: Tokens) -> float | None:
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=call.input + call.cache_read + call.cache_write,
        cache_read_tokens=call.cache_read,
        cache_write_tokens=call.cache_write,
        cache_write_1h_tokens=min(call.cache_write_1h, call.cache_write),
        output_tokens=call.output,
    )
    provider, _, name = model.partition("/") if "/" in model else (None, "", model)
    try:
        return float(genai_prices.calc_price(usage, name, provider_id=provider).total_price)
    except LookupError:
        return None
