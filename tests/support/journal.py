"""Real servers that share one state directory, with the stand-in as their CLI."""

from contextlib import ExitStack

from tests.support.server import Server
from tests.support.standin import standin_env


class SharedJournal(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.state = folder / "state"
        self.file = self.state / "journal.sqlite3"
        self.work = folder / "work"
        self.work.mkdir()
        standin_env(folder)

    def env(self, **settings):
        return standin_env(self.folder, **{"STATE_DIR": self.state, "TOOLSETS": "team"} | settings)

    def serve(self, **settings):
        return self.enter_context(Server(self.env(**settings)))

    def task(self, prompt="pass", **arguments):
        return {"provider": "claude", "cwd": str(self.work), "prompt": prompt, **arguments}


def crash(server):
    server.process.kill()
    server.process.wait()


def all_runs(server):
    runs, cursor = [], None
    while True:
        page = server.call("list_agents", limit=100, cursor=cursor)
        runs += page["agents"]
        if not (cursor := page.get("next_cursor")):
            return runs


def all_messages(server, mailbox, cursor="0"):
    messages = []
    while (page := server.call("read_messages", mailbox=mailbox, cursor=cursor))["messages"]:
        messages += page["messages"]
        cursor = page["next_cursor"]
    return messages
