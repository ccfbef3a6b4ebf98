import pytest

DEMO = '''
    import atexit, os, subprocess, sys
    from toolcrib import Image, ToolResult, tool

    def chatter():
        print("chatter")
        sys.__stdout__.write("chatter\\n")
        os.write(1, b"chatter\\n")

    chatter()
    atexit.register(chatter)

    @tool(category="text", read_only=True)
    def echo(text: str = "", times: int = 1):
        """Say it again."""
        chatter()
        subprocess.run(["echo", "chatter"])
        return text * times

    @tool
    def odd():
        return ToolResult("é\\ud800\\0", [1], (Image(b"abc"),), {"n": float("nan")})

    @tool
    def leave():
        sys.exit(0)

    @tool(visibility="hidden")
    def debug():
        return "inside"
'''


@pytest.fixture
def demo(project):
    """A project whose one plugin prints in every way that it can."""
    project.install("demo", DEMO)
    project.write("tools.toml", '[plugins.demo]\n[profiles.text]\ncategories = ["text"]\n')
    return project
