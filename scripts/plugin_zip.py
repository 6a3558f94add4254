"""Build the ZIP that QGIS installs: ``make zip``.

The plugin repository also wants the project's address and a contact, which only its host can give::

    make zip REPOSITORY=<address> EMAIL=<address>
"""

import argparse
import configparser
import re
import zipfile
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[1]
CONTENTS = (
    "__init__.py",
    "LICENSE",
    "README.md",
    "CHANGELOG.md",
    "core/**/*.py",
    "core/__init__.pyi",
    "flowsim_qgis/**/*.py",
    "resources/**/*.*",
    "docs/**/*.*",
)
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>FlowSim manual</title>
<style>
body {{ font: 16px/1.55 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem; color: #1c2733 }}
table {{ border-collapse: collapse }} td, th {{ border: 1px solid #d5dbe1; padding: .3rem .6rem; text-align: left }}
pre {{ padding: .8rem; overflow: auto }} pre, code {{ background: #f3f5f7 }} img {{ max-width: 100% }}
</style>
<nav><a href="{home}">FlowSim manual</a></nav>
{body}</html>
"""


def anchor(heading: str) -> str:
    """The name by which a link reaches a heading."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def web_page(file: Path) -> str:
    """A page of the manual as HTML, for the dialogs' Help button: few computers can open Markdown."""
    reader = MarkdownIt().enable("table")
    tokens = reader.parse(file.read_text(encoding="utf-8"))
    for token, following in zip(tokens, tokens[1:]):
        if token.type == "heading_open":
            token.attrSet("id", anchor(following.content))
    body = re.sub(r'(href="[^":]*)\.md\b', r"\1.html", reader.renderer.render(tokens, reader.options, {}))
    return PAGE.format(home="docs/index.html" if file.parent == ROOT else "index.html", body=body)


def stamped_metadata(repository: str = "", email: str = "", tracker: str = "", homepage: str = "") -> str:
    """``metadata.txt`` with these addresses. The tracker and the home page follow from the repository by default."""
    if bool(repository) != bool(email):
        raise ValueError("Give both REPOSITORY and EMAIL, or neither.")
    repository = repository.removesuffix("/").removesuffix(".git")
    links = {"repository": repository, "tracker": tracker, "homepage": homepage or repository}
    if repository and not tracker:
        links["tracker"] = f"{repository}/issues"
    for name, link in links.items():
        if link and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", link):
            raise ValueError(f"{name.upper()} must be a web address that starts with https:// and has no password.")
    if email and not re.fullmatch(r"[^\s@]+@[^\s@]+\.\w+", email):
        raise ValueError(f"EMAIL is '{email}', which is no e-mail address.")
    values = links | {"email": email}
    text = (ROOT / "metadata.txt").read_text(encoding="utf-8")
    # A single % would start a substitution when the file is read.
    return re.sub(rf"(?m)^({'|'.join(values)})=$", lambda line: line[0] + values[line[1]].replace("%", "%%"), text)


def build(folder: Path, **addresses: str) -> Path:
    """Write the ZIP into ``folder``. ``addresses`` are those of ``stamped_metadata``."""
    text, metadata = stamped_metadata(**addresses), configparser.ConfigParser()
    metadata.read_string(text)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"flowsim-{metadata['general']['version']}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("flowsim/metadata.txt", text)
        for file in sorted(file for pattern in CONTENTS for file in ROOT.glob(pattern)):
            name = Path("flowsim", file.relative_to(ROOT))
            if not file.name.startswith("."):
                archive.write(file, name)
            if file.suffix == ".md":
                archive.writestr(name.with_suffix(".html").as_posix(), web_page(file))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name in ("repository", "email", "tracker", "homepage"):
        parser.add_argument(f"--{name}", default="")
    arguments = parser.parse_args()
    try:
        path = build(**vars(arguments))
    except ValueError as error:
        parser.error(str(error))
    print(f"Wrote {path}. In QGIS: Plugins > Manage and Install Plugins > Install from ZIP.")
    if not arguments.repository:
        print("For the plugin repository, give REPOSITORY and EMAIL too.")


if __name__ == "__main__":
    main()
