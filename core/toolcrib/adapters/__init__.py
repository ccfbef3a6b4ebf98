"""Each module gives one kind of host an executor's tools in its own form."""
