"""Series, their frequencies, the files they come in, and how forecasts of them are scored."""
