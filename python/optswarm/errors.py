"""Each message names the cause."""


class OptswarmError(Exception):
    """The base of all the others."""


class ServiceError(OptswarmError):
    """The service cannot be started or reached, or failed for a reason of its own."""


class BadRequestError(OptswarmError, ValueError):
    """A program does not load, or an action, observation or option does not exist."""


class NotFoundError(OptswarmError, LookupError):
    """The service has no such session, program or job."""


class LimitError(OptswarmError):
    """One of the service's stated limits was reached."""


class CompilerCrashError(OptswarmError):
    """A pass crashed, hung or ran out of memory. The session is as it was before the step."""


class ObservationError(OptswarmError):
    """One observation cannot be made. The session goes on."""
