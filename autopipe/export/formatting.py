"""Lay out exported code with ruff."""

import subprocess

from ruff import find_ruff_bin


def formatted(code: str) -> str:
    """Drop the imports that are not used, sort the others, and format it all."""
    for command in (["check", "--select", "F401,I001,UP034", "--fix-only"], ["format"]):
        arguments = [find_ruff_bin(), *command, "--isolated", "--no-cache", "--quiet", "-"]
        code = subprocess.run(arguments, input=code.encode(), capture_output=True, check=True).stdout.decode()
    return code
