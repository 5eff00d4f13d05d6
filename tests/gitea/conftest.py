#: This test needs the program `gitea`, so it runs only when it is named, as `nox -s gitea` does.
collect_ignore = ["test_bot.py"]
