"""`pevo chat`, in a real terminal."""

import os
import sys
import threading
from pathlib import Path

import pexpect
from support.model import text_of

UP = "\x1b[A"


def start(project):
    terminal = pexpect.spawn(
        sys.executable, ["-m", "prefect_evo", "chat"], timeout=120, encoding="utf-8", dimensions=(40, 200)
    )
    terminal.expect_exact("> ")
    return terminal


def say(terminal, line, *expected):
    terminal.sendline(line)
    for text in (*expected, "> "):
        terminal.expect_exact(text)


def test_a_conversation_with_ultracode_and_history(project, model):
    project.write({"pevo.toml": '[llm]\nmodel = "openai:gpt-5"\n[ultracode]\nmode = "chat"\nbreadth = 1\n'})
    model.edit = lambda request: f"REPLY-{len(model.everything)} \x1b]0;title\x07"
    terminal = start(project)
    say(terminal, "My name is Zoë", "REPLY-1")
    assert "title" not in terminal.before
    say(terminal, "/ultra Greet me", "decompose", "synthesize", "Cost: 400 tokens")
    assert "Zoë" in text_of(model.everything[1])
    say(terminal, f"My key is {os.environ['OPENAI_API_KEY']}", "REPLY-6")
    said = [message["content"] for message in model.everything[-1]["messages"][1:]]
    assert [text.split()[0] for text in said] == ["My", "REPLY-1", "Greet", "THE-SYNTHESIS", "My"]
    assert "sk-dummy" not in said[-1]

    say(terminal, "/ultra", "Ultracode is on")
    say(terminal, "thanks", "REPLY-7")
    say(terminal, "A message that is long enough to be a task", "Cost: 400 tokens")
    say(terminal, "/ultra", "Ultracode is off")
    say(terminal, "/ultr", "There is no command /ultr")
    say(terminal, "/effort ultracode", "Ultracode is on")
    say(terminal, "short", "REPLY-12")
    assert [request.get("reasoning_effort") for request in model.everything[-2:]] == [None, "high"]
    terminal.sendeof()
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    assert "sk-dummy" not in Path(os.environ["PEVO_STATE_DIR"], "chat-history").read_text()

    terminal = start(project)
    assert "with ultracode on" in terminal.before
    say(terminal, UP, "REPLY-13")
    assert model.everything[-1]["messages"][-1]["content"] == "short"
    say(terminal, "/effort low", "Ultracode is off")
    asked, released = threading.Event(), threading.Event()
    model.edit = lambda request: (asked.set(), released.wait(60), "Too late")[-1]
    terminal.sendline("Think for a long time")
    assert asked.wait(60)
    terminal.sendintr()
    terminal.expect_exact("Stopped.")
    released.set()
    say(terminal, "/cost", "tokens for $0.16")  # The request that was cut off is charged in full.
    terminal.sendline("/exit")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
