"""The keys that `tools.toml` may have, from the tables by which it is read."""

from toolcrib._config.keys import FILE, Table, Tables


def every_key(name_for, shape=FILE, path=()):
    """Each path, with its reader or table. `name_for("plugins")` names a table among those."""
    if isinstance(shape, Tables):
        inner = {name_for(path[-1]): shape.each}
    else:
        inner = shape.keys if isinstance(shape, Table) else {}
    for key, each in inner.items():
        yield (*path, key), each
        yield from every_key(name_for, each, (*path, key))
