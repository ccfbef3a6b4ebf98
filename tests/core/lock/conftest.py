import pytest

WEATHER = '''
from toolcrib import tool

@tool(category="weather", read_only=True)
def forecast(city: str, days: int = 3) -> str:
    """Forecast for a city."""
    return f"sun in {city} for {days}"

@tool
def warn(region: str) -> str:
    """Issue a warning."""
    return f"warned {region}"
'''

CLOCK = '''
from toolcrib import tool

@tool
def now() -> str:
    """The time."""
    return "noon"
'''


@pytest.fixture
def site(project):
    """Two plugins that are on once installed, and `lock`, which must succeed."""
    project.install("weather", WEATHER)
    project.install("clock", CLOCK)
    project.write("tools.toml", "")

    def lock(toml=None, *arguments, **options):
        if toml is not None:
            project.write("tools.toml", toml)
        done = project.cli("lock", *arguments, **options)
        assert done.returncode == 0, done.stderr
        return project.folder / "tools.lock"

    def upgrade(old, new, **options):
        assert old in WEATHER
        project.install("weather", WEATHER.replace(old, new), **options)

    project.lock, project.upgrade = lock, upgrade
    return project
