"""The accelerators' tab, a card's page and the overview's table."""

import json
import re

import pytest

from support.accelerators import GIB, Server
from support.program import PATIENCE
from support.terminal import DOWN, END, ENTER, ESCAPE

CARD = r"^[│|] +(\d+) [^/\n]* \d+% [^/\n]*\d/64G"


@pytest.fixture
def server(build, cleanup):
    return cleanup(Server(build))


@pytest.fixture
def screen(hwtop, server):
    def start(*more, size=(80, 24), keys=""):
        terminal = hwtop.screen(*server.options, *more, size=size, env=server.env)
        terminal.wait("COMMAND")
        terminal.send(*keys)
        return terminal

    return start


def cards(terminal):
    return [int(index) for index in re.findall(CARD, terminal.text, re.MULTILINE)]


def add_cards(server, numbers):
    for card in numbers:
        server.c500(card, f"0000:{0x80 + card:02x}:00.0")


def test_eight_cards_fit_and_enter_leads_to_the_holders_process(server, screen):
    server.eight_c500()
    terminal = screen(keys="4")
    terminal.wait(r"6 ■+ +97%  ■+ 62.2/64G +80C 220/350W vllm-serve \(ada\) +16m39s")
    terminal.wait_until(lambda: cards(terminal) == list(range(8)))
    terminal.wait("Accelerators 8 +2 busy · 1 held.* · 5 free .* MetaX C500")
    assert "available" not in terminal.text and "STATE" not in terminal.text
    terminal.send(*[DOWN] * 6)
    terminal.wait("GPU 6 busy 97%.*Memory 62.2G.*Power 220W")
    terminal.send(ENTER)
    terminal.wait("Accelerators › GPU 6")
    terminal.wait(r"600 +ada +vllm-serve +61.4G +0\.0 +0 +16m39s .*vllm serve")
    terminal.wait_until(
        lambda: "Holders 1" in terminal.text and "firmware 1.13.4.0" in terminal.text
    )
    terminal.send(ENTER)
    terminal.wait(r"GPU 6 › 600 \(vllm\)")
    terminal.send(ESCAPE, ESCAPE, "f", END, ENTER)
    terminal.wait(r"Accelerators › 700 \(train\.py\)")


def test_a_cards_page_keeps_its_selection_among_its_own_holders(server, screen):
    server.eight_c500()
    server.say(7, processes=[400, GIB, -1, 700, GIB, -1])
    terminal = screen(keys="4")
    terminal.wait("220/350W")
    terminal.send(END, ENTER)
    terminal.wait("Holders 2")
    terminal.send(DOWN)
    server.say(7, processes=[400, GIB, -1, 600, GIB, -1, 700, GIB, -1])
    terminal.wait("Holders 3")
    terminal.send(ENTER)
    terminal.wait(r"GPU 7 › 700 \(train\.py\)")


def test_the_overview_names_the_free_cards_when_room_is_short(server, screen):
    server.eight_c500()
    terminal = screen()
    terminal.wait("free: 0 1 2 3 5")
    terminal.wait_until(lambda: cards(terminal) == [4, 6, 7] and "COMMAND" in terminal.text)
    for card in (0, 1, 2, 3, 5):
        server.say(card, processes=[700, GIB, -1])
    terminal.wait(r"│ +3 .*train-7b +7 .*41% .* train-7b")
    terminal.resize(160, 48)
    terminal.wait_until(lambda: cards(terminal) == list(range(8)))
    terminal.wait(r"600 +ada +vllm-serve .* 6 +61.4G .*vllm serve")


def test_an_overfull_overview_keeps_the_troubled_and_the_busy(server, screen):
    server.eight_c500()
    add_cards(server, range(8, 16))
    for card in range(16):
        server.say(card, processes=[700, GIB, -1])
    server.say(14, xcore=55)
    server.say(15, available=0)
    screen().wait(r"(?s)^(?=.*14 +55% [^\n]* train-7b)(?=.*15 [^\n]*unavailable).*\d+ more in the Acc")


def test_sixteen_scroll(server, screen):
    server.eight_c500()
    add_cards(server, range(8, 16))
    terminal = screen(keys="4")
    terminal.wait_until(lambda: cards(terminal) == list(range(8)))
    terminal.send(END)
    terminal.wait("9-16 of 16")
    terminal.wait_until(lambda: cards(terminal) == list(range(8, 16)))
    terminal.click("TEMP")
    terminal.wait_until(lambda: cards(terminal)[:2] == [6, 7])


def test_a_container_shows_its_cards_and_narrows_the_tab(server, screen):
    server.eight_c500()
    terminal = screen("--ascii", size=(180, 40), keys="3")
    terminal.wait(r"train-7b .* 7 +41.0 +61.4G")
    terminal.send("\\", "-7b", ENTER, ENTER)
    terminal.wait_until(lambda: cards(terminal) == [7])
    terminal.send("4")
    terminal.wait("Holders 1")
    terminal.wait_until(lambda: cards(terminal) == [7] and terminal.text.isascii())


def test_without_a_card_the_overview_has_no_panel_and_the_tab_says_why(screen):
    terminal = screen()
    assert "╭ Accelerators" not in terminal.text
    terminal.send("4", ENTER)
    terminal.wait("No GPU, NPU or other accelerator")


@pytest.mark.parametrize("count", [0, 1, 16])
def test_every_size_is_safe(server, screen, count):
    server.install("metax")
    add_cards(server, range(count))
    server.device("0000:02:00.0", "1a03:2000", "ast")
    if count:
        server.say(0, processes=[1, GIB, -1])
    terminal = screen()
    sizes = [(1, 1), (3, 30), (200, 2), (23, 9), (24, 12), (30, 16), (40, 17), (61, 20), (250, 70)]
    for keys in ("1", "4", ENTER):
        terminal.send(keys)
        for size in sizes:
            terminal.resize(*size)
            terminal.pump(0.015)
    terminal.resize(80, 24)
    terminal.wait(r"╭ MetaX C500 held[a-z ]* ─+╮" if count else "No GPU")


@pytest.mark.parametrize("narrowed", [[], ["--container", "vllm-serve"]])
def test_cards_are_replayed_where_there_are_none(hwtop, server, tmp_path, narrowed):
    server.eight_c500()
    log = tmp_path / "log"
    stream = hwtop.stream(*server.options, "-d", 0.1, "--record", log, *narrowed, env=server.env)
    server.say(6, available=0)
    printed = [stream.first]
    while not printed[-1]["events"]:
        printed.append(stream.next())
    stream.process.terminate()
    stream.process.wait(PATIENCE)

    replayed = hwtop.run("--replay", log, "--format", "json").stdout.splitlines()
    assert list(map(json.loads, replayed))[: len(printed)] == printed
    assert len(printed[0]["accelerators"]) == (1 if narrowed else 8)
    assert "vllm serve" in hwtop.print("--replay", log, "--tables", "accelerators")
    terminal = hwtop.screen("--replay", log)
    terminal.wait(r"│ cards +[▁-█].* \d+% +\d+% ")
    terminal.send("4", "LLL")
    terminal.wait(r"^ cards [\d:]+ .*[▁-█]")
    terminal.wait(r"6 +MetaX C500 +0000:40:00.0 +■+ +97% .* 62.2/64G +80C +220/350W")
    terminal.send("n")
    terminal.wait(r"× .*GPU 6 \(MetaX C500 at 0000:40:00.0\) reports a fault")
