from support.scripted_fixtures import background, gateway  # noqa: F401
