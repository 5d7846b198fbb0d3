"""`viewfuse methods`."""

from json import dumps

from viewfuse.cli.cluster import DEFAULT_METHOD
from viewfuse.cli.flags import Json
from viewfuse.cli.terminal import aligned
from viewfuse.methods import METHODS


def methods(*, json: Json = False) -> None:
    """List the clustering methods, and when to choose each.

    Give a name from the first column to --method. Example:

        viewfuse methods --json
    """
    if json:
        listed = [
            {"name": name, "class": method.class_name, "summary": method.summary}
            for name, method in METHODS.items()
        ]
        print(dumps(listed, indent=2))
        return
    rows = [(name, method.class_name, method.summary) for name, method in METHODS.items()]
    print("\n".join(aligned([("--method", "In Python", "When to choose it"), *rows])))
    print(f"\nThe default is {DEFAULT_METHOD}.")
