#!/usr/bin/python3
"""Renders what a tmux pane shows as a PNG.

screenshot.py [--light] SOCKET OUT.png
"""

import argparse
import subprocess
from pathlib import Path

import pyte
from PIL import Image, ImageDraw, ImageFont

FONTS = Path("/usr/share/fonts/truetype/dejavu")
WIDTH, HEIGHT, MARGIN, SIZE = 9, 19, 12, 15
NAMED = {
    "black": "1d1f21",
    "red": "cc6666",
    "green": "8abe68",
    "brown": "e0b060",
    "blue": "6f9fd8",
    "magenta": "b294bb",
    "cyan": "6abeb7",
    "white": "d5d8d6",
}
# Which edges of its cell each box-drawing character reaches. Fonts leave gaps between them.
LINES = {"─": "lr", "│": "ud", "├": "udr", "└": "ur", "┃": "ud"}
CORNERS = {"╭": (1, 1, 180), "╮": (-1, 1, 270), "╯": (-1, -1, 0), "╰": (1, -1, 90)}
BRAILLE_BITS = [(0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80)]


def tmux(socket: str, *arguments: str) -> str:
    return subprocess.check_output(["tmux", "-S", socket, *arguments], text=True)


def capture(socket: str) -> pyte.Screen:
    columns, lines = map(int, tmux(socket, "display", "-p", "#{pane_width} #{pane_height}").split())
    screen = pyte.Screen(columns, lines)
    text = tmux(socket, "capture-pane", "-e", "-p", "-N")
    pyte.Stream(screen).feed(text.rstrip("\n").replace("\n", "\r\n"))
    return screen


def draw_shape(draw: ImageDraw.ImageDraw, x: int, y: int, char: str, color: str) -> bool:
    mid_x, mid_y = x + WIDTH // 2, y + HEIGHT // 2
    if char in LINES:
        ends = {"l": (x, mid_y), "r": (x + WIDTH, mid_y), "u": (mid_x, y), "d": (mid_x, y + HEIGHT)}
        for edge in LINES[char]:
            draw.line([(mid_x, mid_y), ends[edge]], color, 3 if char == "┃" else 1)
    elif char in CORNERS:
        right, down, angle = CORNERS[char]
        cx, cy = mid_x + 4 * right, mid_y + 4 * down
        draw.arc((cx - 4, cy - 4, cx + 4, cy + 4), angle, angle + 90, color)
        draw.line([(mid_x, cy), (mid_x, mid_y + down * (HEIGHT // 2))], color)
    elif "\u2800" <= char <= "\u28ff":
        for row, bits in enumerate(BRAILLE_BITS):
            for column, bit in enumerate(bits):
                left, top = x + 1 + column * 4.5, y + 1 + row * 4.75
                if ord(char) & bit:
                    draw.rectangle((left, top, left + 2, top + 2), color)
    elif "▁" <= char <= "█":
        top = y + HEIGHT - round(HEIGHT * (ord(char) - ord("▁") + 1) / 8)
        draw.rectangle((x, top, x + WIDTH - 1, y + HEIGHT - 1), color)
    else:
        return char == " "
    return True


def render(screen: pyte.Screen, light: bool = False) -> Image.Image:
    ink, paper = ("24292f", "ffffff") if light else ("d7dae0", "14161b")
    fonts = [
        ImageFont.truetype(str(FONTS / name), SIZE)
        for name in ("DejaVuSansMono.ttf", "DejaVuSansMono-Bold.ttf")
    ]
    size = (screen.columns * WIDTH + 2 * MARGIN, screen.lines * HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, "#" + paper)
    draw = ImageDraw.Draw(image)
    for line in range(screen.lines):
        for column in range(screen.columns):
            cell = screen.buffer[line][column]
            fore = "#" + (ink if cell.fg == "default" else NAMED.get(cell.fg, cell.fg))
            back = "#" + (paper if cell.bg == "default" else NAMED.get(cell.bg, cell.bg))
            if cell.reverse:
                fore, back = back, fore
            x, y = MARGIN + column * WIDTH, MARGIN + line * HEIGHT
            draw.rectangle((x, y, x + WIDTH - 1, y + HEIGHT - 1), back)
            if not draw_shape(draw, x, y, cell.data, fore):
                draw.text((x, y), cell.data, fore, fonts[cell.bold])
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--light", action="store_true")
    parser.add_argument("socket")
    parser.add_argument("out")
    arguments = parser.parse_args()
    render(capture(arguments.socket), arguments.light).save(arguments.out, optimize=True)


if __name__ == "__main__":
    main()
