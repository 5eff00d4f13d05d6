"""What the doubles of GitLab and GitHub share.

- `scene.py` puts the real bot to work on a double, and `fixtures.py` hands that to tests.
- `world.py` is what either forge holds for a project, apart from its own rules.
- `runners.py` scripts how jobs end.
- `repos.py` is the project's git repository: a real one, or one in memory.
- `clone.py` is the bot's clone of the one in memory.
- `server.py` serves HTTP and real git on the loopback interface.
- `simulation.py` sends many requests through a scene, with faults and kills.
"""
