"""Build the ZIP that QGIS installs: ``python3 scripts/plugin_zip.py dist``."""

import configparser
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONTENTS = (
    "__init__.py",
    "metadata.txt",
    "LICENSE",
    "README.md",
    "CHANGELOG.md",
    "core/**/*.py",
    "flowsim_qgis/**/*.py",
    "resources/**/*.*",
    "docs/**/*.*",
)


def build(folder: Path) -> Path:
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "metadata.txt", encoding="utf-8")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"flowsim-{metadata['general']['version']}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(file for pattern in CONTENTS for file in ROOT.glob(pattern)):
            if not file.name.startswith("."):
                archive.write(file, Path("flowsim", file.relative_to(ROOT)))
    return path


if __name__ == "__main__":
    print(f"Wrote {build(Path(sys.argv[1]))}. In QGIS: Plugins > Manage and Install Plugins > Install from ZIP.")
