"""One launch: a single start of pytest, with xdist's controller and workers if it has any.

- `launch.py` starts pytest, follows its processes, and reports results and problems.
- `protocol.py` has the messages to and from the plugin, and the files that carry them.
- `blame.py` tracks what each process is doing, and so who is to blame when it dies.
- `timeouts.py` says which processes have run out of time.
- `wrappers.py` runs a process under compute-sanitizer.
- `leftovers.py` kills the processes that outlive a launch.
- `signals.py` catches Ctrl-C and SIGTERM, so that a launch can be ended in good order.

Everything that a process wrote is read before its death is judged. A test that goes down with
xdist's controller, or with a launch that we abandon, gets no result, so the executor runs it again.
`blame.py` and `timeouts.py` do no I/O and read no clock.
"""
