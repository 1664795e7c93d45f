"""Print pip constraints that hold each dependency in pyproject.toml at its lower bound.

Packages named as arguments are left free. Only the standard library is used, since this runs
before anything is installed.
"""

import re
import sys
import tomllib
from pathlib import Path


def lowest(project, free=()):
    """The constraints for a `[project]` table. A dependency without `>=` gets none."""
    groups = [project["dependencies"], *project.get("optional-dependencies", {}).values()]
    constraints = set()
    for requirement in (requirement for group in groups for requirement in group):
        specifier, semicolon, marker = requirement.partition(";")
        name = re.match(r"[\w.-]+", specifier)[0]
        bound = re.search(r">=\s*([\w.]+)", specifier)
        if bound and name not in free:
            constraints.add(f"{name}=={bound[1]}{semicolon}{marker}")
    return sorted(constraints)


if __name__ == "__main__":
    pyproject = Path(__file__).parents[2] / "pyproject.toml"
    print(*lowest(tomllib.loads(pyproject.read_text("utf-8"))["project"], sys.argv[1:]), sep="\n")
