"""Work that needs no study."""

from argparse import BooleanOptionalAction

from prefect_evo.cli.grammar.base import Command


def add(command: Command) -> None:
    summary = "solve one task from several angles at once"
    ultracode = command("ultracode", "ultracode:ultracode", summary, study=False, users_only=True)
    flag = ultracode.add_argument
    flag("task", metavar="TASK", help="what is to be done, in words; - reads it from stdin")
    flag("-b", "--breadth", metavar="N", type=int, help="how many solvers, up to 6 (default 3)")
    flag("-r", "--rounds", metavar="N", type=int, help="critiques of each; 0 skips the critic (default 1)")
    flag("-m", "--mode", metavar="chat|cowork|code", help="no tools; files; files, shell and gates (default)")
    flag("--cheap-fanout", action=BooleanOptionalAction, help="give the solvers llm.fast_model")
    flag("--solver-model", metavar="NAME", action="append", help="the solvers' model (repeatable: in turn)")
    flag("--synth-model", metavar="NAME", help="the synthesizer's model")
    flag("--gate", metavar="CMD", action="append", help="must pass (default: the study's, or your tests)")
    flag("--agent-timeout", metavar="TIME", help="for each agent run (default 20m)")
    flag("--confine", action="store_true", help="run commands and hosts under bubblewrap")

    chat = command("chat", "chat:chat", "talk to a model; /ultra fans out", study=False, users_only=True)
    for parser in (ultracode, chat):
        who = parser.add_mutually_exclusive_group().add_argument
        who("--model", metavar="PROVIDER:NAME", help="default: llm.model")
        who("--agent", metavar="SPEC", help="a host such as claude-code, in place of a model")
