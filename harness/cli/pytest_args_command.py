"""A kind of command that has an optional argument of its own, and takes pytest's after `--`."""

import click


class WithPytestArgs(click.Command):
    """A command that hands the words after `--` on as `args`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep the words after `--` from click, which would take the first for its own argument."""
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["args"] = tuple(args[split + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PYTEST ARGS]"]
