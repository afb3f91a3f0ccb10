"""What stops the app, as the user is told it."""

AGAIN = "Open it again from the patient's chart."
RELOAD = "Reload the page."


class Problem(Exception):
    def __init__(self, status: int, title: str, advice: str) -> None:
        super().__init__(title)
        self.status = status
        self.title = title
        self.advice = advice


def expired() -> Problem:
    return Problem(401, "This session has expired", AGAIN)
