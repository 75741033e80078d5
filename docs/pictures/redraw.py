"""Draw the manual's pictures again: python docs/pictures/redraw.py

All but the de-noising contest and the explorer's screenshot come from the pages' own examples.
"""

import contextlib
import doctest
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

HERE = Path(__file__).resolve().parent


def network_sign():
    """The fuel gauge's graph above the project's name, black on white."""
    sign = Image.new("1", (360, 300), 1)
    pen = ImageDraw.Draw(sign)
    for x in (90, 270):
        pen.line((x, 55, 180, 140), 0, 9)
    for name, x, y in (("B", 90, 55), ("F", 270, 55), ("G", 180, 140)):
        pen.circle((x, y), 38, 0)
        pen.text((x, y), name, 1, ImageFont.load_default(52), "mm", stroke_width=1)
    pen.text((180, 235), "sepset", 0, ImageFont.load_default(100), "mm", stroke_width=2)
    return np.array(sign)


def draw_denoising():
    clean = network_sign()
    noisy = clean ^ (np.random.default_rng(0).random(clean.shape) < 0.1)
    Image.fromarray(clean).save("clean.png")
    Image.fromarray(noisy).save("noisy.png")
    options = ["--beta", "1", "--eta", "2.1", "--clean", "clean.png", "--compare", "denoising.png"]
    command = [sys.executable, "-m", "sepset", "denoise", "noisy.png", "out.png", *options]
    subprocess.run(command, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        draw_denoising()
        for page in HERE.parent.glob("*.md"):
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            doctest.testfile(str(page), module_relative=False, optionflags=flags)
            for name in re.findall(r"\(pictures/(.+?)\)", page.read_text()):
                if Path(name).exists():
                    shutil.copy(name, HERE)
