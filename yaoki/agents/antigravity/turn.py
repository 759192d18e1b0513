"""What the adapter tells the program, on its standard input."""

from pydantic import BaseModel

from yaoki.config.settings import Job


class Turn(BaseModel):
    job: Job
    message: str
    session_id: str
