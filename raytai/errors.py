"""The errors that raytai raises on purpose. Each message names a cause and a remedy."""


class RaytaiError(Exception):
    """Base of every error that a user can fix."""


class DataError(RaytaiError, ValueError):
    """The data cannot be read, is ambiguous, or is too short or too large for the job."""


class ConfigError(RaytaiError, ValueError):
    """An option, config, space or ranker does not fit the job."""


class ModelError(RaytaiError):
    """A model is unknown, cannot be loaded, or broke its contract."""


class PoolError(RaytaiError):
    """The cluster cannot give a pool what it needs."""


class StorageError(RaytaiError):
    """A stored file cannot be written, is damaged, or was made from something else."""
