"""The forge: the server that holds a project's repository, requests and pipelines.

- `values.py` has what a forge tells us, as frozen values of our own: `Request`, `Pipeline`, `Job`.
- `interface.py` has the two protocols, `Forge` and `Repository`, and the errors that they raise.
- `gitlab/` and `github/` implement `Forge`. `choose.py` picks one, and `server.py` checks its
  address.
- `clone.py` implements `Repository` for any forge, with a bare clone.
- `pipelines.py` judges a pipeline: it passed, the commit failed, or only machines did.
- `artifacts.py` reads the reports, bisections and explanations that jobs have uploaded.
- `fetch.py` downloads the report of a pipeline or a job for a command.

A forge's JSON, status words, access levels, ref names and addresses are known only in its own
folder, and only the command line has that folder picked. To add a forge, implement `Forge` beside
the two. A token goes only to the server that the user named, and never into an address, an
argument or a file. Whatever a job or a user wrote is untrusted.
"""
