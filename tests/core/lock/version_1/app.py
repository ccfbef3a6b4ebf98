from toolcrib import hookimpl, tool

UNITS = []


@tool(category="weather", read_only=True, metadata={"cost": 1})
def forecast(city: str, days: int = 3) -> list[str | int]:
    """Forecast for a city.

    Args:
        city: Its name.
    """
    return [city, days, *UNITS]


@tool(visibility="hidden")
def reset():
    """Forget everything."""


@hookimpl
def toolcrib_tools(settings):
    UNITS.append(settings["units"])
    return [forecast, reset]
