"""The package installs from its folder, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from servers import ROOT, Server


def run(*words: str | Path, **environment: str) -> str:
    return subprocess.check_output(words, text=True, env=os.environ | environment)


@pytest.mark.parametrize("origin", ["folder", "wheel", "git"])
def test_installing(origin: str, tmp_path: Path, server: Server) -> None:
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    # The dependencies and the build backend are this environment's, so no network is needed.
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    clone, site = tmp_path / "clone", tmp_path / "site"
    shutil.copytree(
        ROOT / "python", clone / "python", ignore=shutil.ignore_patterns(".*", "__pyc*")
    )
    source = str(clone / "python")
    if origin == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, source)
        source = str(next(tmp_path.glob("bitmill-*-py3-none-any.whl")))
    elif origin == "git":
        git = ["git", "-C", str(clone), "-c", "user.name=test", "-c", "user.email=test@invalid"]
        for words in ("init -q", "add .", "commit -q --no-gpg-sign --no-verify -m package"):
            run(*git, *words.split())
        source = f"git+{clone.as_uri()}#subdirectory=python"
    run(*pip, "install", *offline, "--no-compile", "--target", site, source)

    def files(package: Path) -> set[Path]:
        return {path.relative_to(package) for path in package.rglob("*") if path.is_file()}

    assert files(site / "bitmill") == files(clone / "python/src/bitmill") > {Path("py.typed")}
    command = [str(site / "bin/bitmill"), "--url", server.url]
    assert run(*command, "count", "ids(1, 5)", PYTHONPATH=str(site)) == "5\n"


def test_it_has_the_modules_version() -> None:
    package = tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]
    assert f'\nversion = "{package["version"]}"\n' in (ROOT / "Cargo.toml").read_text()
