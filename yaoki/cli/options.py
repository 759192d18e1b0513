"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

ProjectOption = Annotated[
    Path, Parameter(name="--project", help="The project's folder.", show_default=False)
]
JsonFlag = Annotated[
    bool, Parameter(name="--json", help="Print only JSON on standard output, one object a line.")
]
Port = Annotated[int, Parameter(validator=validators.Number(gte=1, lte=65535))]
HERE = Path()
