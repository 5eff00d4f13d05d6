"""`harness bench`: is any benchmark slower than on other pins or at another commit?

The comparison itself is the first step of `harness bisect --slower`, and lies in `bisect/slower/`.

- `compare.py` takes a request with two ends, and returns a `Bench`.
- `result.py` is that result, and the format of `bench.json`.
- `render.py` prints it, and writes its files.
- `suites.py` says which suites are meant when the user names none.

What must always hold: a comparison that has timed no benchmark on both sides does not exit with 0.
"""
